"""Gemini's parts as standard fragments. A part has no `type`: its main key says what it is."""

import re
from collections.abc import Callable
from typing import Any

from blockfold._accumulate.delta_shape import labels
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.marks import CARRIED
from blockfold._contracts.dialect import ToolResult
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_TOOL_NAMES = {"GOOGLE_SEARCH_WEB": "web_search", "GOOGLE_SEARCH_IMAGE": "image_search", "URL_CONTEXT": "web_fetch"}
# What is under these keys is the user's own, so its names stay as they are.
_USER_DATA = ("args", "response", "partMetadata", CARRIED)
LABELS = labels("index role thought modelVersion responseId jsonPath willContinue")  # For the fast path.
_SNAKE = re.compile(r"_([a-z])")


def camel(value: Any) -> Any:
    """The API takes snake_case too, and the SDK dumps its objects in it."""
    if isinstance(value, list):
        return list(map(camel, value))
    if not isinstance(value, dict):
        return value
    renamed = {}
    for key, item in value.items():
        if item is not None or key == "nullValue":
            name = _SNAKE.sub(lambda match: match[1].upper(), key) if "_" in key else key
            renamed[name] = item if type(item) is str or name in _USER_DATA else camel(item)
    return renamed


def extras(part: JSON, *known: str) -> JSON:
    fields = get.non_empty(part, ("thoughtSignature", *known))
    if signature := get.text(part, "thoughtSignature"):
        return {"signature": signature, **fields}
    return fields


def _nested_extras(part: JSON, key: str, *known: str) -> JSON:
    """Unknown fields inside a part's object stay under its key, so that they go back to the same place."""
    fields = extras(part, key) if len(part) > 1 else {}
    if inner := get.non_empty(get.obj(part, key), known):
        fields[key] = inner
    return fields


def _media(part: JSON) -> Fragment:
    key = "inlineData" if get.obj(part, "inlineData") else "fileData"
    data = get.obj(part, key)
    return make.media(
        mime_type=get.text(data, "mimeType"),
        base64=get.text(data, "data"),
        url=get.text(data, "fileUri"),
        extras=_nested_extras(part, key, "mimeType", "data", "fileUri", "displayName") | get.only(data, "displayName"),
    )


def _function_call(part: JSON) -> Fragment:
    call = get.obj(part, "functionCall")
    streams = call.get("willContinue") or call.get("partialArgs")
    args = make.arguments(call.get("args"))
    if not args and not streams:  # A call that arrives whole was not cut off.
        args = "{}"
    fields = _nested_extras(part, "functionCall", "id", "name", "args", "partialArgs", "willContinue")
    return make.call(get.text(call, "id"), get.text(call, "name"), args, fields)


def _code(part: JSON) -> Fragment:
    code = get.obj(part, "executableCode")
    fields = extras(part, "executableCode") | get.non_empty(code, ("id", "code"))
    return make.server_call(
        get.text(code, "id"), "code_interpreter", exact_json.dumps_parsed(get.only(code, "code")), fields
    )


def _code_result(part: JSON) -> Fragment:
    result = get.obj(part, "codeExecutionResult")
    fields = {
        "block_type": "codeExecutionResult",
        **extras(part, "codeExecutionResult"),
        **get.non_empty(result, ("id", "output")),
    }
    failed = result.get("outcome") not in (None, "OUTCOME_OK")
    return make.server_result(get.text(result, "id"), result.get("output"), failed, extras=fields)


def _tool_call(part: JSON) -> Fragment:
    call = get.obj(part, "toolCall")
    kind, args = get.text(call, "toolType"), get.obj(call, "args")
    name = _TOOL_NAMES.get(kind, kind.lower())
    standard = make.search_arguments(args) if name == "web_search" else args
    fields = extras(part, "toolCall") | get.non_empty(call, ("id", "args"))
    if standard != args:  # The part must go back as it came.
        fields["args"] = args
    return make.server_call(get.text(call, "id"), name, exact_json.dumps_parsed(standard), fields)


def _tool_response(part: JSON) -> Fragment:
    response = get.obj(part, "toolResponse")
    fields = extras(part, "toolResponse") | get.non_empty(response, ("id", "response"))
    return make.server_result(get.text(response, "id"), response.get("response"), extras=fields)


_CONVERTERS: dict[str, Callable[[JSON], Fragment]] = {
    "functionCall": _function_call,
    "inlineData": _media,
    "fileData": _media,
    "executableCode": _code,
    "codeExecutionResult": _code_result,
    "toolCall": _tool_call,
    "toolResponse": _tool_response,
}
_OWN_KEYS = frozenset({*_CONVERTERS, "functionResponse", "thought", "thoughtSignature", "partMetadata", CARRIED})


def fragment(part: JSON) -> Fragment:
    if len(part) == 1 and type(part.get("text")) is str:  # By far the most common part.
        return make.text(part["text"])
    if CARRIED in part:  # A gateway that is built on blockfold has wrapped it.
        return make.non_standard(get.obj(part, CARRIED))
    for key, convert in _CONVERTERS.items():
        if part.get(key) is not None:
            return convert(part)
    if part.get("text") is None and get.non_empty(part, ("thought", "thoughtSignature")):
        return make.non_standard(part)
    maker = make.reasoning if part.get("thought") else make.text
    return maker(get.text(part, "text"), extras=extras(part, "text", "thought"))


def is_bare_text(part: JSON) -> bool:
    """`{"text": ...}` is Bedrock's spelling too."""
    return get.non_empty(part).keys() <= {"text"}


def read_stored(native: JSON) -> list[Fragment] | None:
    if "type" in native or is_bare_text(native):
        return None
    part = camel(native)
    return None if _OWN_KEYS.isdisjoint(part) else [fragment(part)]


def read_result(native: JSON) -> ToolResult | None:
    return result_in(camel(native))


def result_in(part: JSON) -> ToolResult | None:
    result = get.obj(part, "functionResponse")
    if not result:
        return None
    response = get.obj(result, "response")
    value: Any = response
    if response.keys() in ({"output"}, {"error"}):  # The keys that Google names for a result and a failure.
        (value,) = response.values()
    content = [make.arguments(value), *get.objs(result, "parts")]
    return ToolResult(get.text(result, "id"), content, "error" in response)
