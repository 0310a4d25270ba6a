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
_USUAL_KEYS = frozenset({"text", "thoughtSignature", "functionCall", "functionResponse"})
_USUAL_INNER_KEYS = frozenset({"id", "name", "args", "response"})
_SIGNED_CALL = {"functionCall", "thoughtSignature"}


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
    answer = _Answer()
    for place, content in untrusted.each(untrusted.required({"contents": contents}, "contents", list), "contents"):
        with untrusted.within(place):
            role = role_of(content, "user", "model", "function", "tool") if content.get("role") else "user"
            parts = list(map(_in_camel_case, untrusted.objects(get.listed(content, "parts"), "parts")))
            if role == "model":
                answer.add(place, parts)
                continue
            if answer.has_begun:
                yield answer.inbound()
                answer = _Answer()
            others = []
            for part in parts:
                if "functionResponse" in part:
                    yield _result(place, part)
                else:
                    others.append(part)
            if others:
                yield InboundMessage(place, "user", others)
    yield answer.inbound()


def _in_camel_case(part: JSON) -> JSON:
    """Most parts are a text, a call or a result with only the usual keys, and need no walk."""
    if len(part) == 1 and type(part.get("text")) is str:
        return part
    inner = part.get("functionCall") or part.get("functionResponse") or {}
    has_usual_keys = _USUAL_KEYS.issuperset(part) and type(inner) is dict and _USUAL_INNER_KEYS.issuperset(inner)
    if has_usual_keys and None not in part.values() and None not in inner.values():
        return part
    renamed: JSON = blocks.camel(part)
    return renamed


def _result(place: str, part: JSON) -> InboundMessage:
    native = part["functionResponse"]
    if type(native) is dict and "parts" not in native and (text := _only_output(native)) is not None:
        return InboundMessage(place, "tool", text, get.text(native, "id"), get.text(native, "name"))
    result = blocks.result_in(part)
    if result is None:
        raise InvalidDataError("a 'functionResponse' is empty")
    name = get.text(part["functionResponse"], "name")
    return InboundMessage(place, "tool", result.content, result.call_id, name, result.failed)


def _only_output(result: JSON) -> str | None:
    """The text of a result that holds nothing else, as most do."""
    response = get.obj(result, "response")
    text = response.get("output")
    return text if len(response) == 1 and type(text) is str else None


class _Answer:
    """Joins adjacent messages of the model into one answer. Google's SDK keeps each event of a stream as a message."""

    def __init__(self) -> None:
        self.has_begun = False
        self._place = ""
        self._parts: list[JSON] = []
        self._pieces: dict[int, list[str]] = {}  # The text of the parts that were joined, by position.
        self._seals: list[str] = []

    def add(self, place: str, parts: list[JSON]) -> None:
        self.has_begun, self._place = True, self._place or place
        for position, part in enumerate(parts):
            signature = get.text(part, "thoughtSignature") if "thoughtSignature" in part else ""
            if signature.startswith(_SEAL_START):
                self._take_seal(signature)
                del part["thoughtSignature"]
                if "inlineData" in part:  # Another provider's, which takes no media back from us.
                    continue
            elif signature and signature != UNSIGNED:
                part["thoughtSignature"] = binary.standard_base64(signature)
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
        for position, pieces in self._pieces.items():
            self._parts[position]["text"] = "".join(pieces)
        plain = list(map(_plain_block, self._parts))
        if None not in plain:
            return InboundMessage(self._place, "assistant", plain, seals=self._seals, is_standard=True)
        content = [block or part for block, part in zip(plain, self._parts, strict=True)]
        return InboundMessage(self._place, "assistant", content, seals=self._seals)


def _plain_block(part: JSON) -> JSON | None:
    """The standard block of a part that is a bare text, or a call with at most a signature."""
    if len(part) == 1 and isinstance(text := part.get("text"), str):
        return {"type": "text", "text": text} if text else None
    call = get.optional_obj(part, "functionCall")
    if len(call) != 3 or not part.keys() <= _SIGNED_CALL:
        return None
    block = plain_call(call.get("id"), call.get("name"), call.get("args"))
    if block and (signature := get.text(part, "thoughtSignature")):
        block["extras"] = {"signature": signature}
    return block
