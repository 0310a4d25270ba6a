"""Reasoning that comes beside the content: in a plain field, as `reasoning_details`, or mirrored in both."""

from typing import Any

from blockfold import _get
from blockfold._dialects._common import make
from blockfold._dialects._common.writer import Block, Writer
from blockfold._dialects.openai_chat.calls import google_signature
from blockfold._json import JSON

PLAIN_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")


class Reasoning:
    def __init__(self, out: Writer) -> None:
        self._out = out
        self._plain: Block | None = None
        self._details: dict[tuple[str, int | None], Block] = {}
        self._count = 0

    def read(self, delta: JSON) -> None:
        details = _get.objs(delta, "reasoning_details")
        field = next((field for field in PLAIN_FIELDS if _get.text(delta, field)), None)
        if field and not any(detail.get("text") or detail.get("summary") for detail in details):

            def take(event: Any) -> Any:
                event["obfuscation"] = None
                return event["choices"][0]["delta"].pop(field)

            self._out.note({"reasoning_field": field})  # A server wants it back under the same name.
            self._out.append(self._plain_block(), delta[field], None if details else take)
        for detail in details:
            self._read_detail(detail)
        if signature := google_signature(delta) or _get.text(delta, "thought_signature"):
            self._out.update(self._plain_block(), extras={"signature": signature})

    def _plain_block(self) -> Block:
        self._plain = self._plain or self._out.open(0, make.reasoning())
        return self._plain

    def _read_detail(self, detail: JSON) -> None:
        kind, detail_id = _get.text(detail, "type"), _get.text(detail, "id")
        text = _get.text(detail, "text") or _get.text(detail, "summary")
        seals = _get.rest({"signature": _get.text(detail, "signature"), "encrypted_content": _get.text(detail, "data")})
        extras = (
            {"block_type": kind} | _get.rest(detail, ("type", "id", "text", "summary", "signature", "data")) | seals
        )

        key = kind, _get.integer(detail, "index")
        block = self._details.get(key)
        if block and _is_another(block, detail_id, text, seals):
            self._out.finish(block)
            block = None
        if block is None and not (text or seals or detail_id):
            return
        # Some gateways stream the plain field, and give the details whole at the end.
        is_first = not self._details and "encrypted_content" not in seals
        if is_first and self._plain and text in ("", str(self._plain.streamed)):
            block, text = self._plain, ""
        if block is None:
            self._count += 1
            block = self._out.open(self._count, make.reasoning())
        self._details[key] = block
        self._out.append(block, text)
        self._out.update(block, id=detail_id, extras=extras)


def _is_another(block: Block, detail_id: str, text: str, seals: JSON) -> bool:
    """OpenRouter reuses an index for several details, and two signed blocks must never merge."""
    if detail_id and block.fields.get("id", detail_id) != detail_id:
        return True
    own = _get.only(block.fields.get("extras", {}), "signature", "encrypted_content")
    return bool(own) and bool(text or seals) and seals != own
