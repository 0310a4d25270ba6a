"""An answer's running text, which may start with reasoning between think tags and may hold typed parts.

An opening tag counts only before the answer's own text has begun. Later it is text that speaks of the tag.
"""

from bisect import bisect_right
from collections.abc import Iterable

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks import make
from blockfold._chunks.fragment_types import OFFSET_KEYS, AnyAnnotation, Fragment
from blockfold._chunks.fragments import SIGNATURE_KEYS
from blockfold._json.exact_json import JSON

Tags = tuple[str, str]
_LONGEST_LAG = 256  # How many characters the tags may be behind the field that they repeat.


class Prose:
    """Sorts the pieces of one content field into text and reasoning blocks."""

    def __init__(self, out: Builder, first_index: int, tags: Tags | None) -> None:
        self._out = out
        self._next_index = first_index
        self._current: Block | None = None
        self._plain_text: Block | None = None  # The current block, once it is text in which no tag can follow.
        self._noted: Block | None = None  # The last block for which the tags went to the metadata.
        self._has_begun = False  # There has been text other than white space.
        self._may_open: list[Tags] = []
        self._inside: Tags | None = None
        self._held = ""  # What may be the start of a tag.
        self._mirror: str | None = None  # Reasoning from another field, which the text in the tags may repeat.
        # Citation offsets count the whole content, tags and all.
        self._offset = 0
        self._current_is_content = False
        self._texts: list[Block] = []
        self._text_starts: list[int] = []
        self._annotations: list[AnyAnnotation] = []
        if tags and tags[0]:
            self._may_open.append(tags)
        elif tags:
            self._inside = tags
        self._is_start_in_doubt = self._inside is not None  # The caller says that the prompt has opened the tags.

    @property
    def _is_plain(self) -> bool:
        """Whether all that follows is text, whatever it holds."""
        return not self._inside and (self._has_begun or not self._may_open)

    def expect(self, tags: Tags) -> None:
        """The server says that the content may start with these tags."""
        if tags not in self._may_open:
            self._may_open.append(tags)

    def mirror(self, reasoning: str) -> None:
        """Remember reasoning that came in a field of its own, so that a copy between think tags is not read again."""
        if not self._is_plain:
            self._mirror = (self._mirror or "")[-_LONGEST_LAG:] + "".join(reasoning.split())

    def content(self, piece: str) -> Block | None:
        """The sink for each piece of the content. Returns the text block, once no tag can follow in it."""
        block = self._plain_text
        if block is not None and not block.finished:
            self._out.append(block, piece)
            return block
        text, self._held = self._held + piece, ""
        if text and self._is_start_in_doubt:
            text = self._read_doubtful_start(text)
        while text and not self._is_plain:
            text = self._read_thought(text) if self._inside else self._read_start(text)
        if text:
            self._has_begun = self._has_begun or not text.isspace()
            block = self._block("text")
            self._out.append(block, text)
            if self._has_begun:
                self._plain_text = block
        return None

    def _read_doubtful_start(self, text: str) -> str:
        """The caller has said that the content starts inside the tags. Check that, and return the rest.

        It does not if the model writes the opening tag again, or if the server has parsed the reasoning out already.
        """
        closing = self._inside[1] if self._inside else ""
        opening = closing.replace("/", "", 1)
        rest = text.lstrip()
        may_become_a_tag = any(tag != rest and tag.startswith(rest) for tag in (opening, closing))
        if may_become_a_tag and len(text) < _LONGEST_LAG:
            self._held = text
            return ""
        self._is_start_in_doubt = False
        if opening != closing and rest.startswith(opening):
            self._offset += len(text) - len(rest) + len(opening)
            return rest.removeprefix(opening)
        if apart := self._reasoning_apart():
            repeat, letters = (apart + closing)[:_LONGEST_LAG], "".join(rest.split())
            if letters.startswith(repeat):  # The content repeats that reasoning, which must not count twice.
                self._mirror = apart
            elif repeat.startswith(letters) and len(text) < 4 * _LONGEST_LAG:  # It may yet turn out to repeat it.
                self._held, self._is_start_in_doubt = text, True
                return ""
            elif not rest.startswith(closing):  # The content is the answer alone.
                self._inside = None
        return text

    def _reasoning_apart(self) -> str:
        """What the server has parsed into a field of its own, without white space."""
        drafts = self._out.pending.fold.drafts.values()
        return "".join("".join(str(draft.ropes.get("reasoning", "")).split()) for draft in drafts)

    def _read_start(self, text: str) -> str:
        """Read up to the first character that tells whether a tag opens. Returns the rest."""
        rest = text.lstrip()
        if len(rest) < len(text):
            self._out.append(self._block("text"), text.removesuffix(rest))
        for tags in self._may_open:
            if rest.startswith(tags[0]):
                self._pass_tag(tags[0], inside=tags)
                return rest.removeprefix(tags[0])
        if any(opening.startswith(rest) for opening, _ in self._may_open):
            self._held = rest
            return ""
        self._has_begun = True
        return rest

    def _read_thought(self, text: str) -> str:
        """Read up to the closing tag. Returns the rest."""
        closing = self._inside[1] if self._inside else ""
        thought, found, rest = text.partition(closing)
        if found:
            self._write_thought(thought)
            self._pass_tag(closing, inside=None)
            return rest
        if closing[0] in text:
            starts = (closing[:size] for size in range(len(closing) - 1, 0, -1))
            self._held = next((start for start in starts if text.endswith(start)), "")
        self._write_thought(text.removesuffix(self._held))
        return ""

    def _pass_tag(self, tag: str, inside: Tags | None) -> None:
        """End the block at a think tag, and count the tag in the offset. `inside` is None after a closing tag."""
        self._end_block()
        self._offset += len(tag)
        self._inside = inside

    def _write_thought(self, piece: str) -> None:
        """Append text from between think tags to the reasoning, unless it repeats what `mirror` was given."""
        if self._mirror is not None and self._mirror.startswith(letters := "".join(piece.split())):
            self._mirror = self._mirror.removeprefix(letters)
            self._offset += len(piece)
        elif piece:
            self._mirror = None
            block = self._block("reasoning")
            if block is not self._noted:
                self._noted = block
                self._out.answer.add_metadata({"think_tags": list(self._inside or ())})
            self._out.append(block, piece)

    def typed_reasoning(self, text: str, extras: JSON) -> None:
        """A part that is typed as reasoning. Once a block is signed, more reasoning is another block."""
        block = self._block("reasoning", is_content=False)
        signatures = {key: signature for key in SIGNATURE_KEYS if (signature := block.extra(key))}
        is_signed_anew = any(extras.get(key, signature) != signature for key, signature in signatures.items())
        if signatures and (text or is_signed_anew):
            self._end_block()
            block = self._block("reasoning", is_content=False)
        self._out.append(block, text)
        self._out.update(block, extras=extras)

    def unsigned_reasoning(self, piece: str) -> None:
        """The sink for a part that is typed as reasoning and has only text."""
        block = self._current
        if block is not None and block.kind == "reasoning" and not block.finished and "extras" not in block.fields:
            self._out.append(block, piece)
        else:
            self.typed_reasoning(piece, {})

    def other(self, fragment: Fragment) -> None:
        """A whole block that stands between two stretches of text."""
        self._end_block()
        self._out.put(self._next_index, fragment)
        self._next_index += 1

    def annotate(self, annotations: list[AnyAnnotation]) -> None:
        self._annotations += annotations
        if self._is_plain:  # With tags, the text that they speak of may not have begun.
            self._place_annotations()

    def flush(self, last_annotations: Iterable[AnyAnnotation] = ()) -> None:
        """No more content will come: write what was held back, and place the annotations."""
        held, self._held = self._held, ""
        if self._is_start_in_doubt and self._reasoning_apart():
            self._inside, self._is_start_in_doubt = None, False
        if self._inside:
            self._write_thought(held)
            if self._current and not self._inside[0]:
                self._out.answer.warn(f"{self._inside[1]} never came, so all the content was read as reasoning")
        elif held:
            self._has_begun = True
            self.content(held)
        self._annotations += last_annotations
        if self._annotations:
            self._place_annotations()

    def _place_annotations(self) -> None:
        annotations, self._annotations = self._annotations, []
        if annotations and not self._texts:
            self._block("text")
        for annotation in annotations:
            self._place(annotation.copy())

    def _place(self, annotation: AnyAnnotation) -> None:
        """Add an annotation to the text block in which it starts, or to the last one if it has no offsets."""
        keys = [key for key in OFFSET_KEYS if key in annotation]
        position = len(self._texts) - 1
        if keys:
            first_offset = min(annotation[key] for key in keys)
            position = max(bisect_right(self._text_starts, first_offset) - 1, 0)
        for key in keys:
            annotation[key] = max(annotation[key] - self._text_starts[position], 0)
        self._out.update(self._texts[position], annotations=[annotation])

    def _block(self, kind: str, is_content: bool = True) -> Block:
        """The open block of this kind, or a new one. `is_content` says that citations' offsets count its text."""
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
            if self._current_is_content:
                self._offset += len(block.streamed)
            self._current = self._plain_text = None
