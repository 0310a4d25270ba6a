"""History as the chat API's `messages`."""

from blockfold._chunks.fragments import extras_of, streamed_text
from blockfold._chunks.types import Fragment
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.arranging import function_call, with_answers_joined, with_media_after_results
from blockfold._dialects._common.turns import UNSIGNED, Target, Turn
from blockfold._dialects.openai_chat import thoughts

_AUDIO_FORMATS = {
    "audio/mpeg": "mp3",
    "audio/mp3": "mp3",
    "audio/wav": "wav",
    "audio/x-wav": "wav",
    "audio/wave": "wav",
}


_MARKERS = ("prompt_cache_breakpoint", "cache_control")


def build(turns: list[Turn], target: Target) -> JSON:
    messages: list[JSON] = []
    for turn in with_media_after_results(turns):
        follows_result = turn.role == "user" and messages and messages[-1]["role"] == "tool"
        if follows_result and target.server.needs_answer_after_results:
            messages.append({"role": "assistant", "content": "OK."})
        messages.append(_message(turn))
    return {"messages": with_answers_joined(messages)}


def _message(turn: Turn) -> JSON:
    if turn.role == "assistant":
        return _assistant(turn)
    if turn.role == "tool":
        content = _with_markers(turn, turn.marked(turn.text()))
        return {"role": "tool", "tool_call_id": turn.call["id"], "content": content}
    if turn.role != "user":
        turn.text()  # Raises for media.
    parts = [_part(turn, block) for block in turn.blocks]
    is_plain = len(parts) == 1 and parts[0].keys() == {"type", "text"}
    return {"role": turn.role, "content": parts[0]["text"] if is_plain else parts}


def _with_markers(turn: Turn, text: str) -> str | list[JSON]:
    """A message's whole text. A cache marker has no place in a string, so with one the text goes as a part."""
    markers = {key: value for block in turn.of_type("text") for key, value in turn.cache_markers(block).items()}
    return [{"type": "text", "text": text, **markers}] if markers and text else text


def _part(turn: Turn, block: Fragment) -> JSON:
    kind = block["type"]
    if kind == "non_standard":
        return block["value"]
    outer = turn.extras(block, without=("detail", "filename", *_MARKERS)) | turn.cache_markers(block)
    if not (turn.native and kind == "file") and (text := turn.document_text(block)) is not None:
        return {"type": "text", "text": text, **outer}
    if kind == "image":
        detail = get.only(extras_of(block), "detail")
        return {"type": "image_url", "image_url": {"url": turn.url(block), **detail}, **outer}
    if kind == "audio":
        mime_type, data = turn.inline(block)
        if not turn.native and mime_type not in _AUDIO_FORMATS:
            raise turn.refuse(block, "it reads WAV and MP3")
        audio_format = _AUDIO_FORMATS.get(mime_type) or mime_type.partition("/")[2]
        return {"type": "input_audio", "input_audio": {"data": data, "format": audio_format}, **outer}
    if turn.native and extras_of(block).get("block_type") == "document_url":
        return {"type": "document_url", "document_url": turn.url(block), **outer}
    if kind == "video":
        raise turn.refuse(block)
    return {"type": "file", "file": turn.openai_file(block, url_key="file_data" if turn.native else None), **outer}


def _assistant(turn: Turn) -> JSON:
    calls = [_call(turn, block) for block in turn.of_type("tool_call")]
    if calls and turn.target.server.needs_signed_calls:
        calls[0].setdefault("extra_content", thoughts.google_signature(UNSIGNED))
    fields: JSON = {"tool_calls": calls}
    if turn.native:
        fields |= _own_fields(turn)
    fields |= thoughts.plain_field(turn, has_calls=bool(calls))
    content = _content(turn) or (None if calls else "")
    return {"role": "assistant", "content": content, **get.rest(fields)}


def _own_fields(turn: Turn) -> JSON:
    """What only the server that answered, or one like it, takes back."""
    fields = {
        "refusal": "".join(block["refusal"] for block in turn.of_type("refusal")),
        "audio": next(({"id": block["id"]} for block in turn.of_type("audio") if "id" in block), None),
        "images": [_part(turn, block) for block in turn.of_type("image")],
        **thoughts.signed_fields(turn),
    }
    return {key: value for key, value in fields.items() if _takes(turn, key)}


def _takes(turn: Turn, field: str) -> bool:
    taken = turn.target.server.chat_fields
    return taken is None or field in taken


def _content(turn: Turn) -> str | list[JSON]:
    if not turn.native:
        return _with_markers(turn, turn.text("tool_call"))
    is_as_it_came = turn.target.server.chat_fields is None
    has_typed_reasoning = turn.metadata.get("reasoning_field") == "content" and _takes(turn, "thinking")
    if has_typed_reasoning:
        inline = turn.of_type("text", "reasoning", "non_standard")
        return [thoughts.part(turn, block) if block["type"] == "reasoning" else _part(turn, block) for block in inline]
    if is_as_it_came and turn.of_type("non_standard"):
        return [_part(turn, block) for block in turn.of_type("text", "non_standard")]
    if is_as_it_came and thoughts.came_in_tags(turn):
        return thoughts.text_with_tags(turn)
    said = turn.of_type("text") if _takes(turn, "refusal") else turn.of_type("text", "refusal")
    return _with_markers(turn, "".join(streamed_text(block) for block in said))


def call_extras(turn: Turn, block: Fragment) -> JSON:
    extras = turn.extras(block)
    if "signature" in extras:
        extras.setdefault("extra_content", thoughts.google_signature(extras.pop("signature")))
    return {key: value for key, value in extras.items() if _takes(turn, key)}


def _call(turn: Turn, block: Fragment) -> JSON:
    extras = call_extras(turn, block)
    if turn.native and extras_of(block).get("block_type") == "custom":
        custom = {"name": block["name"], "input": block["args"].get("input", "")}
        return {"id": block["id"], "type": "custom", "custom": custom, **extras}
    return function_call(block) | extras
