"""An answer's running text, which turns to reasoning and back at think tags or typed parts."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from blockfold._dialects._common import make
from blockfold._dialects._common.lane import Take
from blockfold._dialects._common.writer import Block, Writer
from blockfold._json import JSON


class Prose:
    def __init__(self, out: Writer, first_index: int, tags: tuple[str, str] | None) -> None:
        self._out = out
        self._next_index = first_index
        self._current: Block | None = None
        self._tags = tags
        self._thinking = tags is not None and not tags[0]
        self._held = ""  # What may be the start of a tag.
        # Citation offsets count the whole content, tags and all.
        self._offset = 0
        self._current_is_content = False
        self._texts: list[Block] = []
        self._text_starts: list[int] = []
        self._annotations: list[JSON] = []

    def content(self, piece: str, take: Take | None = None) -> None:
        if not self._tags:
            if piece:
                self._out.append(self._block("text"), piece, take)
            return
        text, at = self._held + piece, 0
        while (tag := self._tags[self._thinking]) and (found := text.find(tag, at)) >= 0:
            self._write(text[at:found])
            self._end_block()
            self._offset += len(tag)
            self._thinking, at = not self._thinking, found + len(tag)
        text = text[at:]
        self._held = next((tag[:size] for size in range(len(tag) - 1, 0, -1) if text.endswith(tag[:size])), "")

        def take_unless_tag(event: Any) -> Any:
            piece = take(event)  # type: ignore[misc]
            return None if tag and tag[0] in piece else piece

        self._write(text.removesuffix(self._held), take_unless_tag if take and not self._held else None)

    def _write(self, piece: str, take: Take | None = None) -> None:
        if not piece:
            return
        if self._thinking:
            self._out.note({"think_tags": list(self._tags or ())})
        self._out.append(self._block("reasoning" if self._thinking else "text"), piece, take)

    def reasoning(self) -> Block:
        """The block for a part that is typed as reasoning."""
        return self._block("reasoning", is_content=False)

    def other(self, fragment: JSON) -> None:
        """A whole block that stands between two stretches of text."""
        self._end_block()
        self._out.put(self._next_index, fragment)
        self._next_index += 1

    def annotate(self, annotations: list[JSON]) -> None:
        self._annotations += annotations
        if not self._tags:  # With tags, the text that they speak of may not have begun.
            self._place_annotations()

    def flush(self, last_annotations: Iterable[JSON] = ()) -> None:
        held, self._held = self._held, ""
        self._write(held)
        self._annotations += last_annotations
        self._place_annotations()

    def _place_annotations(self) -> None:
        annotations, self._annotations = self._annotations, []
        if annotations and not self._texts:
            self._block("text")
        for annotation in annotations:
            offsets = {key: annotation[key] for key in ("start_index", "end_index") if key in annotation}
            at = max(bisect_right(self._text_starts, min(offsets.values())) - 1, 0) if offsets else -1
            own = {key: max(offset - self._text_starts[at], 0) for key, offset in offsets.items()}
            self._out.update(self._texts[at], annotations=[annotation | own])

    def _block(self, kind: str, is_content: bool = True) -> Block:
        if self._current and self._current.kind == kind and not self._current.finished:
            return self._current
        self._end_block()
        block = self._current = self._out.open(self._next_index, make.text() if kind == "text" else make.reasoning())
        self._next_index += 1
        self._current_is_content = is_content
        if kind == "text":
            self._texts.append(block)
            self._text_starts.append(self._offset)
        return block

    def _end_block(self) -> None:
        if block := self._current:
            self._out.finish(block)
            self._offset += len(block.streamed) if self._current_is_content else 0
            self._current = None
