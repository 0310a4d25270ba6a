"""History as the chat API's `messages`."""

from blockfold import _get
from blockfold._dialects._common.turns import Turn, function_call, with_media_after_results
from blockfold._json import JSON

_AUDIO_FORMATS = {
    "audio/mpeg": "mp3",
    "audio/mp3": "mp3",
    "audio/wav": "wav",
    "audio/x-wav": "wav",
    "audio/wave": "wav",
}


def build(turns: list[Turn], sdk: bool) -> JSON:
    return {"messages": [_message(turn) for turn in with_media_after_results(turns)]}


def _message(turn: Turn) -> JSON:
    if turn.role == "assistant":
        return _assistant(turn)
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.call["id"], "content": turn.marked(turn.text())}
    if turn.role == "system":
        turn.text()  # Raises for media.
    parts = [_part(turn, block) for block in turn.blocks]
    is_plain = len(parts) == 1 and parts[0].keys() == {"type", "text"}
    return {"role": turn.role, "content": parts[0]["text"] if is_plain else parts}


def _part(turn: Turn, block: JSON) -> JSON:
    kind = block["type"]
    if kind == "non_standard":
        return block["value"]  # type: ignore[no-any-return]
    outer = turn.extras(block, without=("detail", "filename"))
    if not (turn.native and kind == "file") and (text := turn.document_text(block)) is not None:
        return {"type": "text", "text": text, **outer}
    if kind == "image":
        detail = _get.only(block.get("extras", {}), "detail")
        return {"type": "image_url", "image_url": {"url": turn.url(block), **detail}, **outer}
    if kind == "audio":
        mime_type, data = turn.inline(block)
        if not turn.native and mime_type not in _AUDIO_FORMATS:
            raise turn.refuse(block, "it reads WAV and MP3")
        audio_format = _AUDIO_FORMATS.get(mime_type) or mime_type.partition("/")[2]
        return {"type": "input_audio", "input_audio": {"data": data, "format": audio_format}, **outer}
    if turn.native and block.get("extras", {}).get("block_type") == "document_url":
        return {"type": "document_url", "document_url": turn.url(block), **outer}
    if kind == "video":
        raise turn.refuse(block)
    return {"type": "file", "file": turn.openai_file(block, url_key="file_data" if turn.native else None), **outer}


def _assistant(turn: Turn) -> JSON:
    message: JSON = {"role": "assistant", "content": _content(turn) or None}
    plain = [block for block in turn.of_type("reasoning") if "block_type" not in block.get("extras", {})]
    field = turn.metadata.get("reasoning_field", None if "think_tags" in turn.metadata else "reasoning_content")
    signatures = [block["extras"]["signature"] for block in plain if "signature" in block.get("extras", {})]
    fields = {
        "refusal": "".join(block["refusal"] for block in turn.of_type("refusal")) if turn.native else None,
        "reasoning_details": [_detail(block) for block in turn.of_type("reasoning") if block not in plain],
        "extra_content": _signed(signatures[0]) if signatures and field != "content" else None,
        "audio": next(({"id": block["id"]} for block in turn.of_type("audio") if "id" in block), None),
        "images": [_part(turn, block) for block in turn.of_type("image")],
        "tool_calls": [_call(turn, block) for block in turn.of_type("tool_call")],
    }
    if field and field != "content":
        fields[field] = "".join(block.get("reasoning", "") for block in plain)
    if not message["content"] and not fields["tool_calls"]:
        message["content"] = ""
    return message | _get.rest(fields)


def _content(turn: Turn) -> str | list[JSON]:
    if not turn.native:
        return turn.text("tool_call")
    inline = turn.of_type("text", "reasoning", "non_standard")
    if turn.metadata.get("reasoning_field") == "content" or turn.of_type("non_standard"):
        typed = turn.metadata.get("reasoning_field") == "content"
        return [
            _thinking(b) if b["type"] == "reasoning" else _part(turn, b)
            for b in inline
            if typed or b["type"] != "reasoning"
        ]
    if (tags := turn.metadata.get("think_tags")) and "reasoning_field" not in turn.metadata:
        return "".join(b["text"] if b["type"] == "text" else b.get("reasoning", "").join(tags) for b in inline)
    return "".join(block["text"] for block in turn.of_type("text"))


def _thinking(block: JSON) -> JSON:
    thinking = [{"type": "text", "text": block.get("reasoning", "")}]
    return {"type": "thinking", "thinking": thinking, **_get.only(block.get("extras", {}), "signature")}


def _detail(block: JSON) -> JSON:
    extras = block["extras"]
    kind = extras["block_type"]
    text = {"summary" if kind == "reasoning.summary" else "text": block.get("reasoning")}
    fields = {"type": kind, "id": block.get("id"), **text, "data": extras.get("encrypted_content")}
    return _get.rest(fields | extras, ("block_type", "encrypted_content"))


def _signed(signature: str) -> JSON:
    return {"google": {"thought_signature": signature}}


def _call(turn: Turn, block: JSON) -> JSON:
    extras = turn.extras(block)
    if "signature" in extras:
        extras.setdefault("extra_content", _signed(extras.pop("signature")))
    if turn.native and block.get("extras", {}).get("block_type") == "custom":
        custom = {"name": block["name"], "input": block["args"].get("input", "")}
        return {"id": block["id"], "type": "custom", "custom": custom, **extras}
    return function_call(block) | extras
