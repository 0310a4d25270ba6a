"""The `blockfold` command."""

import argparse
import os
import re
import sys
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from itertools import chain
from typing import Any, get_args

from blockfold import BlockfoldError, Encoder, Message, ProviderError, SyncStream, TargetName, normalize, stream_sync
from blockfold._chunks.names import READ_NAMES, SESSION_NAMES
from blockfold._cli.connections import is_saved_connection, parts_of
from blockfold._cli.markup import transforms_for
from blockfold._cli.terminal import View, json_line, printable
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._errors import cause_of
from blockfold._gateway.encoder import own_words

_READ_SIZE, _LONGEST_FIRST_LINE = 1 << 16, 1 << 20
_DEMO_PAUSE = 0.03
_C1_CONTROL = re.compile("[\x7f-\x9f]")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="blockfold",
        description="Show a model provider's stream live, as standard content blocks.",
        epilog="example: curl -sN https://... | blockfold",
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "file", nargs="?", help="a captured stream, whole body or saved connection; standard input if left out or -"
    )
    source.add_argument(
        "--demo", action="store_true", help="replay a made-up sample, and compare it with its whole body"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the final message as JSON")
    output.add_argument("--chunks", action="store_true", help="print one JSON line for each chunk")
    output.add_argument("--to", type=str.lower, choices=get_args(TargetName), help="translate it to this format, live")
    parser.add_argument(
        "--dialect",
        type=str.lower,
        choices=(*READ_NAMES, "text"),
        help="recognised from the stream if left out, except text",
    )
    parser.add_argument("--choice", type=int, default=0, metavar="N", help="which of several choices to read")
    parser.add_argument("--think-tags", nargs=2, metavar=("OPEN", "CLOSE"), help="read text between these as reasoning")
    parser.add_argument("--max-bytes", type=int, default=DEFAULT_MAX_BYTES, metavar="N", help="the most input to read")
    markup = parser.add_argument_group("an open model's markup")
    markup.add_argument(
        "--markup",
        metavar="MODEL",
        help="read reasoning and calls by a model's folder, its template's file, or a family such as hermes",
    )
    markup.add_argument("--tools", metavar="FILE", help="the offered tools: a JSON list, or a request body with them")
    markup.add_argument("--starts-in-reasoning", action="store_true", help="the prompt has opened the reasoning")
    return parser


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.markup is None and (args.tools is not None or args.starts_in_reasoning):
        parser.error("--tools and --starts-in-reasoning need --markup")
    if not args.demo and args.file is None and sys.stdin.isatty():
        parser.error("pipe a stream in, name a file, or try --demo")
    is_json = bool(args.json or args.chunks or args.to)
    sys.stdout.reconfigure(errors="replace", encoding="utf-8" if is_json else None)  # type: ignore[union-attr]
    try:
        return _run(args, parser, is_json)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains when it flushes at exit.
        if isinstance(error, BrokenPipeError):  # The reader has what it wanted.
            return 0
        print(f"blockfold: cannot write the output: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _run(args: argparse.Namespace, parser: argparse.ArgumentParser, is_json: bool) -> int:
    try:
        transforms = transforms_for(args.markup, args.tools, args.starts_in_reasoning)
        options = {"choice": args.choice, "think_tags": args.think_tags, "max_bytes": args.max_bytes}
        open_stream: Callable[[Any], SyncStream] = partial(
            stream_sync, dialect=args.dialect, transforms=transforms, **options
        )
        open_stream([]).close()  # So that a wrong argument shows before any input is awaited.
        first_line, rest = _input(args)
    except (OSError, ValueError) as error:
        parser.error(printable(str(error)))
    if args.dialect in (None, *SESSION_NAMES) and is_saved_connection(first_line):
        parts = parts_of(b"".join([first_line, *rest]).splitlines(), args.dialect)
        return max([_show_part(part, open_stream, args, is_json) for part in parts], default=0)
    stream = open_stream(chain([first_line], rest))
    status = _show(stream, args, is_json)
    if args.demo and not status:
        is_equal = stream.message == normalize(_sample("demo.json"), transforms=transforms)
        print(f"merged stream == non-streamed body: {is_equal}", file=sys.stderr if is_json else sys.stdout, flush=True)
        return int(not is_equal)
    return status


def _show_part(part: Any, open_stream: Callable[[Any], SyncStream], args: argparse.Namespace, is_json: bool) -> int:
    """Show one part of a saved connection: an answer, another message or an error. Returns the exit status."""
    if isinstance(part, BlockfoldError):
        return _report(part)
    if not isinstance(part, Message):
        return _show(open_stream(part), args, is_json)
    if args.json:
        print(json_line(part.to_dict()), flush=True)
    elif not is_json:
        print(printable(f"[{part.role}] {part.text}"), flush=True)
    return 0


def _show(stream: SyncStream, args: argparse.Namespace, is_json: bool) -> int:
    """Show one answer as it is read. Returns the exit status."""
    view = None if is_json else View(sys.stdout, colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    encoder = Encoder(args.to, verbatim=True, error_text=own_words) if args.to else None
    failure = None
    with stream:
        try:
            for chunk in stream:
                if view:
                    view.show(chunk)
                elif encoder:
                    _write(encoder.feed(chunk))
                elif args.chunks:
                    print(json_line(chunk.to_dict()), flush=True)
        except BlockfoldError as error:
            failure = error
    message = stream.message
    if view:
        view.close(message)
    elif encoder:
        _write(encoder.end(failure))
    elif args.json:
        print(json_line(message.to_dict()), flush=True)
    for warning in message.warnings:
        print(f"blockfold: warning: {printable(_in_flags(warning))}", file=sys.stderr)
    return _report(failure) if failure else 0


def _report(failure: BlockfoldError) -> int:
    """Print a failure, and return its exit status."""
    reason = str(failure)
    if not isinstance(failure, ProviderError):  # The library's own errors speak of .partial and of arguments.
        reason = cause_of(failure).replace("dialect=", "--dialect=")
    if failure.__cause__:
        reason += f" ({failure.__cause__})"
    print(f"blockfold: {type(failure).__name__}: {printable(reason)}", file=sys.stderr)
    return 1


def _in_flags(warning: str) -> str:
    """A warning that names the command's flags in the place of the library's arguments."""
    return warning.replace("tools=", "--tools").replace("starts_in_reasoning", "--starts-in-reasoning")


def _input(args: argparse.Namespace) -> tuple[bytes, Iterator[bytes]]:
    """The input's first line if that is JSON, by which a saved connection is told, and the reads that follow it."""
    if args.demo:
        return b"", _replay()
    file: Any = sys.stdin.buffer if args.file in (None, "-") else open(args.file, "rb")  # noqa: SIM115
    is_json = args.dialect != "text" and file.peek(1).removeprefix(BOM_UTF8).lstrip().startswith(b"{")
    first_line = b""
    while is_json and not first_line.removeprefix(BOM_UTF8).strip():
        first_line += file.readline(_LONGEST_FIRST_LINE)
    return first_line, _reads(file)


def _reads(file: Any) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read1, _READ_SIZE), b"")


def _write(data: bytes) -> None:
    """JSON leaves the C1 control characters as they are, and a terminal would act on them."""
    sys.stdout.write(_C1_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()))
    sys.stdout.flush()


def _sample(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()


def _replay() -> Iterator[Any]:
    for event in _sample("demo.sse").splitlines(keepends=True):
        yield event
        if not event.strip() and sys.stdout.isatty():
            time.sleep(_DEMO_PAUSE)
