"""Writes chunks to a terminal, where model text must stay text."""

import re
from typing import Any, TextIO

from blockfold._chunks.chunk import Chunk, finished_in, fragments_of
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import streamed_text
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message

# Control characters but tab and newline, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_DIM, _RED, _YELLOW, _CYAN = "2", "31", "33", "36"
_STYLES = {"text": "", "reasoning": _DIM, "refusal": _YELLOW}


def printable(text: str) -> str:
    """Unsafe characters as JSON escapes, so that this also leaves JSON text valid and equal."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def json_line(value: Any) -> str:
    return printable(exact_json.dumps(value))


class View:
    """Shows chunks as they come, with a label wherever the subject changes."""

    def __init__(self, out: TextIO, colour: bool) -> None:
        self._out = out
        self._colour = colour
        self._subject: object = None  # What the current line is about.
        self._at_line_start = True
        self._calls: dict[int, JSON] = {}

    def show(self, chunk: Chunk) -> None:
        for fragment in fragments_of(chunk):
            kind = fragment["type"]
            if kind in _STYLES and streamed_text(fragment):
                self._turn_to(kind, "" if kind == "text" else f"[{kind}] ", _STYLES[kind])
                if fragment.get("replace"):
                    self._write("\n[corrected] ", _YELLOW)
                self._write(streamed_text(fragment).replace("\r\n", "\n"), _STYLES[kind])
            elif kind.endswith("_chunk"):
                self._show_call(fragment)
        for block in finished_in(chunk):
            if summary := _summary(block):
                self._line(summary, _CYAN)
        self._out.flush()

    def _show_call(self, fragment: Fragment) -> None:
        call = self._calls.setdefault(fragment["index"], {})
        is_renamed = fragment.get("name") not in (None, call.get("name"))
        call["name"] = fragment.get("name") or call.get("name")
        if fragment.get("replace") or is_renamed:
            self._subject = None
        if is_renamed or fragment.get("args"):
            label = "tool call" if fragment["type"] == "tool_call_chunk" else "server tool"
            self._turn_to(fragment["index"], f"[{label}] {call['name'] or ''} ", _CYAN)
            self._write(fragment.get("args") or "", _CYAN)

    def close(self, message: Message) -> None:
        for call in message.invalid_tool_calls:
            self._line(f"[invalid tool call] {call['name']}: {call['error']}", _RED)
        notes = (
            note for block in message.content_blocks if block["type"] == "text" for note in block.get("annotations", ())
        )
        sources = {(note.get("title"), note.get("url")): None for note in notes if note["type"] == "citation"}
        for number, source in enumerate(filter(any, sources), 1):
            self._line(f"[source {number}] {' '.join(filter(None, source))}", _CYAN)
        usage = message.usage and f"{message.usage['input_tokens']} tokens in, {message.usage['output_tokens']} out"
        if facts := [fact for fact in (message.dialect, message.model, message.finish_reason, usage) if fact]:
            self._line(f"[{' | '.join(facts)}]", _DIM)
        self._turn_to(None)
        self._out.flush()

    def _line(self, text: str, style: str) -> None:
        self._turn_to(object(), text, style)

    def _turn_to(self, subject: object, label: str = "", style: str = "") -> None:
        if subject != self._subject or subject is None:
            self._write("" if self._at_line_start else "\n", "")
            self._write(label.replace("\n", " "), style)
            self._subject = subject

    def _write(self, text: str, style: str) -> None:
        if text:
            self._out.write(f"\x1b[{style}m{printable(text)}\x1b[0m" if style and self._colour else printable(text))
            self._at_line_start = text.endswith("\n")


def _summary(block: Fragment) -> str | None:
    """A line for a block that does not stream as text."""
    if block["type"] == "server_tool_result":
        output = block.get("output")
        return f"[result] {block['status']}" + (
            f", {len(output)} item{'s' * (len(output) != 1)}" if isinstance(output, list) else ""
        )
    if block["type"] in ("image", "audio", "video", "file"):
        size = f"{len(block['base64']) * 3 // 4} bytes" if "base64" in block else ""
        return f"[{block['type']}] {' '.join(filter(None, (block.get('mime_type'), block.get('url'), size)))}"
    return f"[other] {block['value'].get('type', '')}" if block["type"] == "non_standard" else None
