"""History as the chat API's `messages`. The encoder spells its blocks with the public functions here."""

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import extras_of, streamed_text
from blockfold._contracts.arranging import function_call, with_answers_joined, with_media_after_results
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._contracts.servers import CACHE_MARKERS
from blockfold._dialects.google.formats import UNSIGNED
from blockfold._dialects.openai.chat import thoughts
from blockfold._dialects.openai.formats import openai_file
from blockfold._json import get
from blockfold._json.exact_json import JSON

_AUDIO_FORMATS = {
    "audio/mpeg": "mp3",
    "audio/mp3": "mp3",
    "audio/wav": "wav",
    "audio/x-wav": "wav",
    "audio/wave": "wav",
}


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    messages: list[JSON] = []
    for outbound in with_media_after_results(conversation):
        follows_result = outbound.role == "user" and messages and messages[-1]["role"] == "tool"
        if follows_result and target.server.needs_answer_after_results:
            messages.append({"role": "assistant", "content": "OK."})
        messages.append(_message(outbound))
    return {"messages": with_answers_joined(messages, must_alternate=target.server.may_use_template)}


def _message(outbound: OutboundMessage) -> JSON:
    if outbound.role == "assistant":
        return _assistant(outbound)
    if outbound.role == "tool":
        content = _with_markers(outbound, outbound.marked(outbound.text()))
        return {"role": "tool", "tool_call_id": outbound.call["id"], "content": content}
    if outbound.role != "user":
        outbound.text()  # Raises for media.
    parts = [_part(outbound, block) for block in outbound.blocks]
    is_text = all(part.keys() == {"type", "text"} for part in parts)
    if is_text and (len(parts) == 1 or outbound.target.server.may_use_template):
        return {"role": outbound.role, "content": "\n\n".join(part["text"] for part in parts), **_speaker(outbound)}
    return {"role": outbound.role, "content": parts, **_speaker(outbound)}


def _speaker(outbound: OutboundMessage) -> JSON:
    return get.only(outbound.metadata, "name") if outbound.metadata else {}


def _with_markers(outbound: OutboundMessage, text: str) -> str | list[JSON]:
    """A message's whole text. A cache marker has no place in a string, so with one the text goes as a part."""
    markers: JSON = {}
    for block in outbound.blocks:
        if "extras" in block and block["type"] == "text":
            markers |= outbound.cache_markers(block)
    return [{"type": "text", "text": text, **markers}] if markers and text else text


def _part(outbound: OutboundMessage, block: Fragment) -> JSON:
    kind = block["type"]
    if kind == "non_standard":
        return block["value"]
    outer = outbound.extras(block, without=("detail", "filename", *CACHE_MARKERS)) | outbound.cache_markers(block)
    if not (outbound.native and kind == "file") and (text := outbound.document_text(block)) is not None:
        return {"type": "text", "text": text, **outer}
    if kind == "image":
        return image_part(outbound.url(block), **get.only(extras_of(block), "detail")) | outer
    if kind == "audio":
        mime_type, data = outbound.inline(block)
        if not outbound.native and mime_type not in _AUDIO_FORMATS:
            raise outbound.refuse(block, "it reads WAV and MP3")
        audio_format = _AUDIO_FORMATS.get(mime_type) or mime_type.partition("/")[2]
        return {"type": "input_audio", "input_audio": {"data": data, "format": audio_format}, **outer}
    if outbound.native and extras_of(block).get("block_type") == "document_url":
        return {"type": "document_url", "document_url": outbound.url(block), **outer}
    if kind == "video":
        raise outbound.refuse(block)
    return {
        "type": "file",
        "file": openai_file(outbound, block, url_key="file_data" if outbound.native else None),
        **outer,
    }


def image_part(url: str, **settings: object) -> JSON:
    """An image as a content part, which is also the shape of an entry in an answer's `images`."""
    return {"type": "image_url", "image_url": {"url": url, **settings}}


def _assistant(outbound: OutboundMessage) -> JSON:
    server = outbound.target.server
    calls = [_call(outbound, block) for block in outbound.blocks if block["type"] == "tool_call"]
    if calls and server.needs_signed_calls:
        calls[0].setdefault("extra_content", thoughts.google_signature(UNSIGNED))
    fields: JSON = {"tool_calls": calls}
    if outbound.native:
        fields |= _own_fields(outbound)
        fields |= _speaker(outbound)
    if outbound.native or server.needs_reasoning_with_calls:
        fields |= thoughts.plain_field(outbound, has_calls=bool(calls))
    # Templates search the content, and fail on null.
    content = _content(outbound) or (None if calls and not server.may_use_template else "")
    return {"role": "assistant", "content": content, **get.non_empty(fields)}


def _own_fields(outbound: OutboundMessage) -> JSON:
    """What only the server that answered, or one like it, takes back."""
    fields = {
        "refusal": "".join(block["refusal"] for block in outbound.of_type("refusal")),
        "audio": next(({"id": block["id"]} for block in outbound.of_type("audio") if "id" in block), None),
        "images": [_part(outbound, block) for block in outbound.of_type("image")],
        **thoughts.signed_fields(outbound),
    }
    return {key: value for key, value in fields.items() if _takes(outbound, key)}


def _takes(outbound: OutboundMessage, field: str) -> bool:
    taken = outbound.target.server.chat_fields
    return taken is None or field in taken


def _content(outbound: OutboundMessage) -> str | list[JSON]:
    if not outbound.native:
        return _with_markers(outbound, outbound.text("tool_call"))
    is_as_it_came = outbound.target.server.chat_fields is None
    has_typed_reasoning = outbound.metadata.get("reasoning_field") == "content" and _takes(outbound, "thinking")
    if has_typed_reasoning:
        inline = outbound.of_type("text", "reasoning", "non_standard")
        return [
            thoughts.part(outbound, block) if block["type"] == "reasoning" else _part(outbound, block)
            for block in inline
        ]
    if is_as_it_came and outbound.of_type("non_standard"):
        return [_part(outbound, block) for block in outbound.of_type("text", "non_standard")]
    if is_as_it_came and thoughts.came_in_tags(outbound):
        return thoughts.text_with_tags(outbound)
    said = outbound.of_type("text") if _takes(outbound, "refusal") else outbound.of_type("text", "refusal")
    return _with_markers(outbound, "".join(streamed_text(block) for block in said))


def call_extras(outbound: OutboundMessage, block: Fragment) -> JSON:
    """The fields of a call beside its id and function, such as Gemini's signature, that the server takes."""
    extras = outbound.extras(block)
    if "signature" in extras:
        extras.setdefault("extra_content", thoughts.google_signature(extras.pop("signature")))
    return {key: value for key, value in extras.items() if _takes(outbound, key)}


def custom_call(call: Fragment, text: object) -> JSON:
    """A call of a tool that takes free text, as an entry of `tool_calls`."""
    return {"id": call["id"], "type": "custom", "custom": {"name": call["name"], "input": text}}


def _call(outbound: OutboundMessage, block: Fragment) -> JSON:
    if outbound.target.server.takes_argument_objects:
        return {"id": block["id"], "type": "function", "function": {"name": block["name"], "arguments": block["args"]}}
    if "extras" not in block:
        return function_call(block)
    extras = call_extras(outbound, block)
    if outbound.native and extras_of(block).get("block_type") == "custom":
        return custom_call(block, block["args"].get("input", "")) | extras
    return function_call(block) | extras
