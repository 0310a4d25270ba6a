"""Reasoning that comes beside the content.

It comes in a plain field, as OpenRouter's `reasoning_details` or as LiteLLM's `thinking_blocks`. The last two carry
the signatures, and a server that sends them mirrors their text in a plain field.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._dialects.openai.chat.calls import google_field
from blockfold._dialects.openai.chat.deltas import Deltas
from blockfold._json import get
from blockfold._json.exact_json import JSON

_PLAIN_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_SIGNATURE_FIELDS = frozenset({"reasoning_opaque", "thought_signature", "extra_content"})
FIELDS = frozenset({*_PLAIN_FIELDS, *_SIGNATURE_FIELDS, "reasoning_details", "thinking_blocks"})


class Reasoning:
    """Writes the reasoning blocks of one answer, each text once."""

    def __init__(self, out: Builder, shapes: Deltas) -> None:
        self._out = out
        self._shapes = shapes
        self._plain: Block | None = None
        self._details: dict[tuple[str, int | None], Block] = {}
        self._count = 0

    def read(self, delta: JSON) -> str:
        """Read a delta's reasoning, and return its text.

        The same text may stand in several fields. It is taken from the richest: the details, then the thinking blocks,
        and then the first plain field.
        """
        filled = [name for name in _PLAIN_FIELDS if name in delta and get.text(delta, name)]
        detailed = in_blocks = ""
        details = get.objs(delta, "reasoning_details") if "reasoning_details" in delta else []
        entries = get.optional_objs(delta, "thinking_blocks") if "thinking_blocks" in delta else []
        if details or entries:
            detailed = "".join([get.text(detail, _text_key(detail)) for detail in details])
            in_blocks = "".join([get.text(entry, "thinking") for entry in entries])

        self._note_field(delta, filled[0] if filled and not detailed else "")
        if filled and not (detailed or in_blocks):
            shape = self._shapes.reasoning((filled[0],), mirrors=filled[1:])
            self._out.read_piece(delta, shape, self._plain_block())
        for detail in details:
            self._read_detail(detail, mirrors=filled)
        for entry in entries:
            self._read_thinking_block(entry)
        if not _SIGNATURE_FIELDS.isdisjoint(delta):
            self._read_signatures(delta)
        return get.text(delta, filled[0]) if filled else detailed or in_blocks

    def _note_field(self, delta: JSON, field: str) -> None:
        """A server wants its reasoning back under the same name. DeepSeek wants even an empty one."""
        noted = self._out.answer.metadata_value("reasoning_field")
        if not field and not noted and delta.get("reasoning_content") == "":
            field = "reasoning_content"
        if field and field != noted:
            self._out.answer.add_metadata({"reasoning_field": field})

    def _read_signatures(self, delta: JSON) -> None:
        if signature := google_field(delta, "thought_signature") or get.text(delta, "thought_signature"):
            self._sign({"signature": signature})
        if signature := get.text(delta, "reasoning_opaque"):  # Copilot's.
            self._sign({"signature": signature, "field": "reasoning_opaque"})

    def _open(self, fragment: Fragment) -> Block:
        self._count += 1
        return self._out.open(self._count, fragment)

    def _plain_block(self) -> Block:
        if self._plain is None:
            self._plain = self._out.open(0, make.reasoning())
        elif self._plain.finished:
            self._plain = self._open(make.reasoning())
        return self._plain

    def _sign(self, extras: JSON) -> None:
        earlier = self._plain and self._plain.extra("signature")
        if earlier == extras["signature"]:
            return
        if self._plain and earlier:  # Two signed blocks never merge.
            self._out.finish(self._plain)
        self._out.update(self._plain_block(), extras=extras)

    def _read_thinking_block(self, entry: JSON) -> None:
        if data := get.text(entry, "data"):
            if self._plain:
                self._out.finish(self._plain)
            redacted = make.reasoning(extras={"redacted_content": data, "field": "thinking_blocks"})
            self._out.finish(self._open(redacted))
            return
        text, signature = get.text(entry, "thinking"), get.text(entry, "signature")
        is_resent = self._plain and signature == self._plain.extra("signature")
        if is_resent or not (text or signature):
            return
        block = self._plain_block()
        if signature:  # A signed entry may restate all the text so far, and it ends its block.
            self._out.append(block, text.removeprefix(str(block.streamed)))
            self._out.update(block, extras={"signature": signature, "field": "thinking_blocks"})
            self._out.finish(block)
        else:
            self._out.append(block, text)

    def _read_detail(self, detail: JSON, mirrors: list[str]) -> None:
        kind, detail_id = get.text(detail, "type"), get.text(detail, "id")
        text = get.text(detail, _text_key(detail))
        signatures = get.non_empty(
            {"signature": get.text(detail, "signature"), "encrypted_content": get.text(detail, "data")}
        )
        extras = (
            {"block_type": kind}
            | get.non_empty(detail, ("type", "id", "text", "summary", "signature", "data"))
            | signatures
        )

        key = kind, get.integer(detail, "index")
        block = self._details.get(key)
        if block and _is_another(block, detail_id, text, signatures):
            self._out.finish(block)
            block = None
        if block is None and not (text or signatures or detail_id):
            return
        # Some gateways stream the plain field, and give the details whole at the end.
        is_first = not self._details and "encrypted_content" not in signatures
        if is_first and self._plain and text in ("", str(self._plain.streamed)):
            block, text = self._plain, ""
        if block is None:
            block = self._open(make.reasoning())
        self._details[key] = block
        if text:
            shape = self._shapes.reasoning(("reasoning_details", 0, _text_key(detail)), mirrors)
            self._out.read_piece(detail, shape, block)
        self._out.update(block, id=detail_id, extras=extras)


def _text_key(detail: JSON) -> str:
    return "text" if get.text(detail, "text") else "summary"


def _is_another(block: Block, detail_id: str, text: str, signatures: JSON) -> bool:
    """OpenRouter reuses an index for several details, and two signed blocks must never merge."""
    if detail_id and block.fields.get("id", detail_id) != detail_id:
        return True
    own = get.only(extras_of(block.fields), "signature", "encrypted_content")
    return bool(own) and bool(text or signatures) and signatures != own
