"""The history in a request to Gemini's API."""

from collections.abc import Iterator
from contextlib import suppress

from blockfold._chunks.marks import SEAL_MARK
from blockfold._contracts.inbound import InboundMessage, plain_call, role_of
from blockfold._dialects.google.formats import UNSIGNED
from blockfold._dialects.google.gemini import blocks
from blockfold._errors import InvalidDataError
from blockfold._json import binary, get, untrusted
from blockfold._json.exact_json import JSON

HISTORY_FIELDS = ("systemInstruction", "system_instruction", "cachedContent", "cached_content", "contents")
_SEAL_START = binary.to_base64(SEAL_MARK.encode())[:6]  # As far as the mark alone decides it.
_PLAIN_RESULT_KEYS = frozenset({"id", "name", "response"})


def read(body: JSON) -> Iterator[InboundMessage]:
    contents = body.get("contents")
    body = blocks.camel(get.only(body, *HISTORY_FIELDS) | {"contents": None})
    if "cachedContent" in body:
        raise InvalidDataError("'cachedContent' needs state on the server, which keeps none: send the whole history")
    # The API takes one object where a list is due.
    for _, part in untrusted.each(get.listed(get.obj(body, "systemInstruction"), "parts"), "systemInstruction.parts"):
        yield InboundMessage("systemInstruction", "system", [part])
    if isinstance(contents, dict):
        contents = [contents]
    answer: _Answer | None = None
    with untrusted.each_within(untrusted.required({"contents": contents}, "contents", list), "contents") as history:
        for place, content in history:
            role = role_of(content, "user", "model", "function", "tool") if content.get("role") else "user"
            parts = untrusted.objects(get.listed(content, "parts"), "parts")
            if role == "model":
                answer = answer or _Answer(place)
                answer.add(parts)
                continue
            if answer:
                yield answer.inbound()
                answer = None
            others = []
            for part in parts:
                if result := _plain_result(place, part):
                    yield result
                elif "functionResponse" in (part := blocks.camel(part)):
                    yield _result(place, part)
                else:
                    others.append(part)
            if others:
                yield InboundMessage(place, "user", others)
    if answer:
        yield answer.inbound()


def _plain_result(place: str, part: JSON) -> InboundMessage | None:
    """The result in a part that holds only its id, its name and a text, as most do. None for any other part."""
    result = part.get("functionResponse")
    if len(part) != 1 or type(result) is not dict or not _PLAIN_RESULT_KEYS.issuperset(result):
        return None
    call_id, name, response = result.get("id", ""), result.get("name"), result.get("response")
    text = response.get("output") if type(response) is dict and len(response) == 1 else None
    if type(call_id) is str and type(name) is str and type(text) is str:
        return InboundMessage(place, "tool", text, call_id, name)
    return None


def _result(place: str, part: JSON) -> InboundMessage:
    result = blocks.result_in(part)
    if result is None:
        raise InvalidDataError("a 'functionResponse' is empty")
    name = get.text(part["functionResponse"], "name")
    return InboundMessage(place, "tool", result.content, result.call_id, name, result.failed)


class _Answer:
    """Joins adjacent messages of the model into one answer. Google's SDK keeps each event of a stream as a message."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._plain_blocks: list[JSON | None] | None = None  # While it is one message of plain parts, as most are.
        self._parts: list[JSON] = []
        self._pieces: dict[int, list[str]] = {}  # The text of the parts that were joined, by position.
        self._seals: list[str] = []

    def add(self, parts: list[JSON]) -> None:
        """Add the parts of the model's next message."""
        if not (self._parts or self._seals) and None not in (plain := list(map(_plain_block, parts))):
            self._parts, self._plain_blocks = parts, plain
            return
        self._plain_blocks = None
        for position, part in enumerate(blocks.camel(parts)):
            signature = get.text(part, "thoughtSignature") if "thoughtSignature" in part else ""
            if signature.startswith(_SEAL_START):
                self._take_seal(signature)
                del part["thoughtSignature"]
                if "inlineData" in part:  # Another provider's, which takes no media back from us.
                    continue
            elif signature:
                part["thoughtSignature"] = _as_it_was_given(signature)
            if position == 0 and self._parts and self._continues(part):
                last = len(self._parts) - 1
                self._pieces.setdefault(last, [self._parts[last]["text"]]).append(part["text"])
                self._parts[last] |= part
            else:
                self._parts.append(part)

    def _take_seal(self, signature: str) -> None:
        with suppress(ValueError):  # A damaged seal is dropped.
            if (seal := binary.from_base64(signature).decode()) != SEAL_MARK:
                self._seals.append(seal)

    def _continues(self, part: JSON) -> bool:
        last = self._parts[-1]
        are_text = isinstance(part.get("text"), str) and isinstance(last.get("text"), str)
        are_both_signed = "thoughtSignature" in part and "thoughtSignature" in last
        return are_text and bool(part.get("thought")) == bool(last.get("thought")) and not are_both_signed

    def inbound(self) -> InboundMessage:
        if self._plain_blocks is not None:
            return InboundMessage(self._place, "assistant", self._plain_blocks, is_standard=True)
        for position, pieces in self._pieces.items():
            self._parts[position]["text"] = "".join(pieces)
        content = [_plain_block(part) or part for part in self._parts]
        return InboundMessage(self._place, "assistant", content, seals=self._seals)


def _plain_block(part: JSON) -> JSON | None:
    """The standard block of a part that is a bare text, or a call with at most Gemini's own signature."""
    if len(part) == 1 and type(text := part.get("text")) is str:
        return {"type": "text", "text": text} if text else None
    call = part.get("functionCall")
    if type(call) is not dict or len(call) != 3:
        return None
    block = plain_call(call.get("id"), call.get("name"), call.get("args"))
    if block is None or len(part) == 1:
        return block
    signature = part.get("thoughtSignature")
    if len(part) > 2 or type(signature) is not str or not signature or signature.startswith(_SEAL_START):
        return None
    block["extras"] = {"signature": _as_it_was_given(signature)}
    return block


def _as_it_was_given(signature: str) -> str:
    """A signature in standard base64, as Gemini writes it. Google's SDK sends it back in the URL-safe kind."""
    return signature if signature == UNSIGNED else binary.standard_base64(signature)
