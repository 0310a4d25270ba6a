"""One response of the Realtime API. Its events are respelled as the Responses API's, whose reader does the rest."""

from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.reader import Options
from blockfold._chunks import make
from blockfold._chunks.usage import UsageFormat, openai_usage
from blockfold._dialects.openai.recognising import is_of_realtime
from blockfold._dialects.openai.responses.stream import AUDIO_INDEX, OpenAIResponses
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

SESSION_EVENTS = ("session.created", "session.updated")
# A transcript is text. Azure's Voice Live leaves out `output_`.
_TEXT_EVENTS = {
    f"response.{name}.{action}": f"response.output_text.{action}"
    for name in ("text", "audio_transcript", "output_audio_transcript")
    for action in ("delta", "done")
}
_AUDIO_DELTAS = ("response.output_audio.delta", "response.audio.delta")
_TEXT_PARTS = ("text", "output_text", "audio", "output_audio")
_DEFAULT_AUDIO = "audio/pcm;rate=24000"
_OLDER_FORMATS = {
    "pcm16": _DEFAULT_AUDIO,
    "pcm16_16000hz": "audio/pcm;rate=16000",
    "pcm16_8000hz": "audio/pcm;rate=8000",
    "g711_ulaw": "audio/pcmu",
    "g711_alaw": "audio/pcma",
}
_DELTA = DeltaShape(
    ("delta",),
    labels("type response_id item_id call_id output_index content_index"),
    (("event_id",), ("obfuscation",)),
)


def _usage(raw: JSON) -> UsageMetadata | None:
    return openai_usage(raw, "input_tokens", "output_tokens", ("input_token_details", "output_token_details"))


class OpenAIRealtime(OpenAIResponses):
    """Reads one response, and the session's settings before it."""

    interruptions = ("turn_detected", "client_cancelled", "interrupted")
    usage_format = UsageFormat(_usage, ("input_tokens",), ("output_tokens",))

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._mime_type = _DEFAULT_AUDIO

    @staticmethod
    def is_event(event: JSON) -> bool:
        kind = str(event.get("type"))
        return kind in SESSION_EVENTS or (kind.startswith("response.") and is_of_realtime(event))

    @staticmethod
    def is_body(body: JSON) -> bool:
        return body.get("object") == "realtime.response"

    def read_body(self, body: JSON) -> None:
        self.read_event({"type": "response.done", "response": body})

    def read_event(self, event: JSON) -> None:
        kind = get.text(event, "type")
        if kind in _AUDIO_DELTAS:
            self._audio = self._audio or self.out.open(AUDIO_INDEX, make.block("audio", mime_type=self._mime_type))
            self.out.append_bytes(self._audio, get.text(event, "delta"))
        elif kind in SESSION_EVENTS:
            self._read_settings(get.obj(event, "session"))
        elif kind.startswith("response.") and kind != "response.output_audio.done":
            self._read_settings(get.optional_obj(event, "response"))
            super().read_event(_respelled(event, kind))

    def _read_settings(self, settings: JSON) -> None:
        """Take the model and the audio format from a session, or from a response that has its own."""
        if not settings:
            return
        self.answer.set_id_and_model(self.answer.id, settings.get("model"))
        spelled = get.optional_obj(get.optional_obj(get.optional_obj(settings, "audio"), "output"), "format")
        if spelled.get("type") and spelled.get("rate"):
            self._mime_type = f"{get.text(spelled, 'type')};rate={get.text(spelled, 'rate')}"
        elif spelled.get("type") not in (None, "audio/pcm"):
            self._mime_type = get.text(spelled, "type")
        else:
            self._mime_type = _OLDER_FORMATS.get(str(settings.get("output_audio_format")), self._mime_type)

    def _shape(self, event: JSON, may_be_object: bool = False) -> DeltaShape:
        return _DELTA


def _respelled(event: JSON, kind: str) -> JSON:
    """A copy of an event as the Responses API would send it."""
    respelled = event | {"type": _TEXT_EVENTS.get(kind, kind)}
    if "transcript" in event:
        respelled["text"] = event["transcript"]
    if event.get("part"):
        respelled["part"] = _part(get.obj(event, "part"))
    if "item" in event:
        respelled["item"] = _item(get.obj(event, "item"))
    if kind == "response.done":
        respelled["response"] = _ended(get.obj(event, "response"), event.get("usage"))
    return respelled


def _part(part: JSON) -> JSON:
    if part.get("type") not in _TEXT_PARTS:
        return part
    return {"type": "output_text", "text": get.text(part, "text") or get.text(part, "transcript")}


def _item(item: JSON) -> JSON:
    """xAI gives a call a role, which differs from one event to the next."""
    fields = {key: value for key, value in item.items() if key not in ("object", "role")}
    if "content" in item:
        fields["content"] = list(map(_part, get.objs(item, "content")))
    return fields


def _ended(response: JSON, usage_beside: object) -> JSON:
    """A finished response. xAI puts its usage beside it, and has a string for its details."""
    details = get.optional_obj(response, "status_details")
    fields = {
        "output": list(map(_item, get.objs(response, "output"))),
        "usage": response.get("usage") or usage_beside,
        "status_details": details,
        "error": details.get("error"),
        "incomplete_details": get.only(details, "reason"),
    }
    if response.get("status") == "cancelled":
        reason = details.get("reason") if details.get("reason") in OpenAIRealtime.interruptions else "interrupted"
        fields |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return response | fields
