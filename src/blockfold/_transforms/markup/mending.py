"""Reads a closed call in which the model has slipped, if the offered tools leave it exactly one reading."""

from blockfold._json import exact_json
from blockfold._transforms.markup.scanner import Ended, Mismatch, Scanner
from blockfold._transforms.markup.syntax import MarkupCall


def only_reading(call: MarkupCall, written: str, is_last: bool) -> tuple[str, str] | None:
    """The tool's name and the arguments as JSON. `written` is the call from its head's end up to its tail."""
    name = call.name or ""
    # GLM leaves out the first key's tag, and that key then runs on from the name.
    names = [name] if name in call.offered else [tool for tool in call.offered if name.startswith(tool)]
    readings = []
    for tool in names:
        trial = call.trial(tool)
        respelled = call.form.grammar.respelled(name[len(tool) :] + written, trial, is_last)
        if respelled is not None and (arguments := _read_strictly(respelled, trial)) is not None:
            readings.append((tool, arguments))
    return readings[0] if len(readings) == 1 else None


def _read_strictly(text: str, call: MarkupCall) -> str | None:
    pieces: list[str] = []
    call.write = pieces.append
    scanner = Scanner()
    scanner.feed(text + call.form.tail)
    scanner.is_over = True
    try:
        next(call.form.grammar.read(scanner, call), None)
    except (Mismatch, Ended):
        return None
    written = "".join(pieces)
    arguments = exact_json.arguments_or_none(written)
    if arguments is None or scanner.text[scanner.at :].strip() or not call.schema.has_the_keys(arguments):
        return None
    return written
