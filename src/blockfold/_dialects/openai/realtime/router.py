"""A Realtime connection. Each frame of a response has its id, and the other frames tell of the conversation."""

import re
from collections import deque

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._contracts.router import Conversation, Responses, Router
from blockfold._dialects.openai.realtime.stream import SESSION_EVENTS, OpenAIRealtime
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_ECHOES = ("conversation.item.created", "conversation.item.added", "conversation.item.done")
_TRANSCRIPTION = "conversation.item.input_audio_transcription."
_LAST_EVENT_NAME = re.compile(rb'"type": ?"response\.done"').search
_OTHER_COMMANDS_CODES = ("response_cancel", "input_audio_buffer", "item_", "unsupported_content_type")


class RealtimeRouter(Router):
    """Gives each frame to the response whose id it has. That id is the response's key."""

    key_field = b'"response_id"'

    def __init__(self, responses: Responses, conversation: Conversation) -> None:
        super().__init__(responses, conversation)
        self._settings: JSON = {}  # The session's model and audio format, which no response repeats.
        self._last_id = ""
        self._ended_ids: deque[str] = deque(maxlen=100)

    @staticmethod
    def is_frame(event: JSON) -> bool:
        is_about_talk = str(event.get("type")).startswith(("conversation.", "input_audio_buffer."))
        return is_about_talk or OpenAIRealtime.is_event(event)

    def route(self, frame: bytes, event: JSON) -> None:
        kind = get.text(event, "type")
        if kind.startswith("response.") and self._deliver(kind, frame, event):
            return
        if kind == "error" and _may_end_the_wait(get.optional_obj(event, "error")):
            self.responses.report(frame, event)
            return
        self._follow(kind, event)
        self.responses.notify(event)

    def _deliver(self, kind: str, frame: bytes, event: JSON) -> bool:
        """Give a frame to its response. Returns False if that has ended, as it has when an MCP call reports."""
        key = get.text(event, "response_id") or get.text(get.obj(event, "response"), "id") or self._last_id
        if key not in self.responses.open_keys:
            if key in self._ended_ids and kind != "response.created":
                return False
            self._last_id = key
            self.responses.begin(key)
            if get.obj(event, "response").get("conversation_id", "") is None:  # It was asked for out of band.
                self.conversation.remove(key)
            self.responses.deliver(key, exact_json.encode({"type": "session.updated", "session": self._settings}))
        if kind == "response.output_item.added":
            self.conversation.link(get.text(get.obj(event, "item"), "id"), key)
        self.responses.deliver(key, frame)
        if kind == "response.done":
            self.responses.end(key)
            self._ended_ids.append(key)
        return True

    def is_last(self, frame: bytes) -> bool:
        return bool(_LAST_EVENT_NAME(frame))

    def _follow(self, kind: str, event: JSON) -> None:
        """Note what a frame that is no response's says of the session or the conversation."""
        item_id = get.text(event, "item_id")
        if kind in SESSION_EVENTS:
            self._settings |= get.only(get.obj(event, "session"), "model", "audio", "output_audio_format")
        elif kind == "input_audio_buffer.committed":  # This fixes the place of words that may come much later.
            self.conversation.hear(item_id)
        elif kind == f"{_TRANSCRIPTION}delta":
            self.conversation.hear(item_id, get.text(event, "delta"))
        elif kind in (f"{_TRANSCRIPTION}completed", f"{_TRANSCRIPTION}updated"):  # xAI rewrites the words as it goes.
            self.conversation.hear(item_id, get.text(event, "transcript"), replaces=True)
        elif kind == "conversation.item.truncated":  # It has milliseconds and no offset, so no text is cut.
            self.conversation.amend(item_id, get.only(event, "audio_end_ms"))
        elif kind == "conversation.item.deleted":
            self.conversation.remove(item_id)
        elif kind in _ECHOES:
            self._echo(get.obj(event, "item"))

    def _echo(self, item: JSON) -> None:
        key, kind, role = get.text(item, "id"), item.get("type"), get.text(item, "role")
        parts = get.objs(item, "content")
        if kind == "function_call_output":
            self.conversation.echo(key, "tool", get.text(item, "output"), get.text(item, "call_id"))
        elif any(part.get("type") == "input_audio" for part in parts):
            self._hear_item(key, parts)
        elif item.get("status") == "in_progress" and role != "user":
            return  # A response is writing it.
        elif kind == "function_call":
            self.conversation.echo(key, "assistant", [get.only(item, "type", "call_id", "name", "arguments")])
        elif role in ("system", "user", "assistant"):
            self.conversation.echo(key, role, [block for part in parts if (block := _block(part))])

    def _hear_item(self, key: str, parts: list[JSON]) -> None:
        words = " ".join(filter(None, map(_words_in, parts)))
        self.conversation.hear(key, words, replaces=bool(words))


def _may_end_the_wait(error: JSON) -> bool:
    """False for an error that is plainly about another command, so that the awaited response still comes."""
    param = str(error.get("param") or "response")
    return param.startswith("response") and not str(error.get("code")).startswith(_OTHER_COMMANDS_CODES)


def _words_in(part: JSON) -> str:
    return get.text(part, "text") or get.text(part, "transcript")


def _block(part: JSON) -> Fragment | None:
    """The standard block of a part that the client has sent."""
    if url := get.text(part, "image_url"):
        return make.media("image", url=url)
    return make.text(words) if (words := _words_in(part)) else None


ROUTER = RealtimeRouter
