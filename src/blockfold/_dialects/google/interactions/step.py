"""The blocks of one step: a thought, the model's output, a call or a result."""

from blockfold._accumulate import closing
from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.offsets import Utf8View
from blockfold._chunks import make
from blockfold._chunks.fragment_types import OFFSET_KEYS, Fragment
from blockfold._chunks.fragments import extras_of, without
from blockfold._dialects.google.interactions import blocks
from blockfold._json import get
from blockfold._json.exact_json import JSON

_PROSE_STEPS = ("model_output", "thought")
_LABELS, _NOISE = labels("event_type type index"), (("event_id",),)
_TEXT_DELTA = DeltaShape(("delta", "text"), _LABELS, _NOISE)
_SUMMARY_DELTA = DeltaShape(("delta", "content", "text"), _LABELS, _NOISE)
_ARGUMENTS_DELTA = DeltaShape(("delta", "arguments"), _LABELS, _NOISE, may_be_object=True)


class Step:
    """One step's blocks. Adjacent text joins, because a stream does not show where one content item ends."""

    def __init__(self, out: Builder, first_index: int, native: JSON) -> None:
        self._out = out
        self._next_index = first_index
        self.native = native
        self.kind = get.text(native, "type")
        self.stopped = False
        self._current: Block | None = None
        self._text: tuple[Block, Utf8View] | None = None
        self._thought: Block | None = None
        self._late_fields: JSON = {}
        self._image: Block | None = None
        self._image_annotations: list[JSON] = []  # Extras go out whole, so these wait until no more can come.

    def start(self) -> None:
        if self.kind not in _PROSE_STEPS:
            self._open(blocks.tool_step(self.native))
            return
        for content in get.objs(self.native, "content") + get.objs(self.native, "summary"):
            self.content(content)
        if self.kind == "thought":
            self._out.update(self._reasoning(), extras=get.non_empty(self.native, ("type", "summary", "signature")))
            self._out.sign(self._reasoning(), get.text(self.native, "signature"))

    def delta(self, delta: JSON) -> None:
        kind = get.text(delta, "type")
        if self.kind not in _PROSE_STEPS:
            self._tool_delta(kind, delta)
        elif kind == "thought_signature":
            self._out.sign(self._reasoning(), get.text(delta, "signature"))
        elif kind == "thought_summary":
            self.content(get.obj(delta, "content"), _SUMMARY_DELTA)
        elif kind == "text_annotation_delta":
            self._out.answer.read_optional(self._annotate, delta, 0)
        elif kind == "image_annotation_delta":
            self._out.answer.read_optional(self._hold_image_annotations, delta)
        elif kind == "text" or kind in blocks.MEDIA_KINDS:
            self.content(delta)
        else:
            self._out.answer.warn_of_unknown("delta type", kind)

    def content(self, content: JSON, shape: DeltaShape = _TEXT_DELTA) -> None:
        kind = get.text(content, "type")
        if kind == "text" and self.kind == "thought":
            self._out.read_piece(content, shape, self._reasoning())
        elif kind == "text":
            block, view = self._open_text()
            shift = len(view.data) if content.get("annotations") else 0
            self._out.read_piece(content, shape, block)
            self._out.answer.read_optional(self._annotate, content, shift)
        elif kind == "audio" and content.get("data"):
            self._out.append_bytes(self._open_audio(content), get.text(content, "data"))
        elif kind == "image":
            self._annotate_image()
            self._image = self._open(blocks.media(content))
            self._out.finish(self._image)
        elif kind in blocks.MEDIA_KINDS:
            self._out.finish(self._open(blocks.media(content)))
        elif content:
            self._out.finish(self._open(make.non_standard(content)))

    def _open_audio(self, content: JSON) -> Block:
        """Speech streams in pieces."""
        if self._current and self._current.kind == "audio" and "url" not in self._current.fields:
            return self._current
        return self._open(without(blocks.media(content), "base64"))

    def _annotate(self, content: JSON, shift: int) -> None:
        """The offsets count bytes of their own content item, which starts `shift` bytes into the block."""
        for annotation in map(blocks.annotation, get.objs(content, "annotations")):
            block, view = self._text or self._open_text()
            if "end_index" in annotation:
                annotation.setdefault("start_index", 0)  # Google leaves out zeros.
            for key in OFFSET_KEYS:
                if key in annotation:
                    annotation[key] = view.characters(annotation[key] + shift)
            self._out.update(block, annotations=[annotation])

    def _hold_image_annotations(self, delta: JSON) -> None:
        self._image_annotations += get.objs(delta, "annotations")

    def _annotate_image(self) -> None:
        """Add the annotations that have streamed to the last image's extras, where a whole body's stand too."""
        if self._image and self._image_annotations:
            earlier = get.listed(extras_of(self._image.fields), "annotations")
            self._out.update(self._image, extras={"annotations": earlier + self._image_annotations})
            self._image_annotations = []

    def _tool_delta(self, kind: str, delta: JSON) -> None:
        block = self._current
        if block and block.is_call and kind == "arguments_delta":
            self._out.read_arguments(delta, _ARGUMENTS_DELTA, block)
        elif block is None or block.finished:
            self._out.answer.warn("a delta came for a step that had stopped, and was dropped")
        elif block.kind == "non_standard":  # Its value can only be sent whole, so that waits for the step's end.
            self._late_fields |= get.non_empty(delta, ("type",))
        else:
            # Extras add up key by key, so those of earlier deltas need not be read again.
            news = get.only(self.native, *blocks.STEP_FIELDS) | get.non_empty(delta, ("type",))
            self.native = get.only(news, *blocks.STEP_FIELDS)
            closing.settle(self._out, block, blocks.tool_step(news))

    def flush(self) -> None:
        self._annotate_image()
        if self._late_fields and self._current:
            self.native, self._late_fields = self.native | self._late_fields, {}
            closing.settle(self._out, self._current, blocks.tool_step(self.native))

    def _reasoning(self) -> Block:
        if self._thought is None:
            self._thought = self._out.open(self._next_index, make.reasoning())
            self._next_index += 1
        return self._thought

    def _open_text(self) -> tuple[Block, Utf8View]:
        if not self._text or self._text[0] is not self._current:
            block = self._open(make.text())
            self._text = block, Utf8View(block.streamed)
        return self._text

    def _open(self, fragment: Fragment) -> Block:
        if self.kind == "thought":
            self._reasoning()  # It comes first, wherever an image stands in the summary.
        if self._current:
            self._out.finish(self._current)
        self._current = self._out.open(self._next_index, fragment)
        self._next_index += 1
        return self._current

    @property
    def awaits_header(self) -> bool:
        """Whether this is a call whose arguments came before its opening event."""
        return self.kind == "function_call" and not self.native.get("name") and not self.stopped

    def fill_in(self, header: JSON) -> None:
        self.native = header
        if self._current:
            self._out.fill_in(self._current, blocks.tool_step(header))

    def stop(self) -> None:
        self.stopped = True
        self.flush()
        for block in filter(None, (self._thought, self._current)):
            self._out.finish(block)

    def make_way(self) -> None:
        """Another step starts at this index. A call with no arguments yet is left to the end of the message."""
        if self._current and self._current.is_call and self._current.has_no_arguments:
            self._out.calls.displace(self._current)
        else:
            self.stop()
