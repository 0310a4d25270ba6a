"""A Gemini Live connection. It has no ids and no opening event, and one response at a time."""

import re
from collections.abc import Hashable

from blockfold._chunks.usage import UsageTracker
from blockfold._contracts.router import UNKNOWN, Conversation, Responses, Router
from blockfold._dialects.google.live.stream import USAGE_FORMAT, GeminiLive, begins_response, in_camel_case, is_last
from blockfold._json import get
from blockfold._json.exact_json import JSON

_OF_A_RESPONSE = frozenset({"serverContent", "toolCall", "usageMetadata"})
_OF_THE_SESSION = ("goAway", "sessionResumptionUpdate", "toolCallCancellation", "voiceActivity")
_TRANSCRIPT = rb'"outputTranscription": \{ "text": "'
_SOUND = rb'"modelTurn": \{ "parts": \[ \{ "inlineData": \{ "mimeType": "[^"\\]*+", "data": "'
_UP_TO_THE_PIECE = re.compile(
    (rb'\{ "serverContent": \{ (?:%s|%s)' % (_TRANSCRIPT, _SOUND)).replace(b" ", rb"\s*+")
).match


class LiveRouter(Router):
    """Gives the frames to one response, from its first output to its end. Responses are numbered, as their keys."""

    def __init__(self, responses: Responses, conversation: Conversation) -> None:
        super().__init__(responses, conversation)
        self._latest = 0
        self._has_late_words = False  # The user's words have come while the latest response was open.
        self._is_interrupted = False

    @staticmethod
    def is_frame(event: JSON) -> bool:
        return GeminiLive.is_event(event) or any(field in event for field in _OF_THE_SESSION)

    def key_of_delta(self, frame: bytes) -> Hashable:
        """The latest response's number if the frame holds only a piece of transcript or sound, and else `UNKNOWN`."""
        opening = _UP_TO_THE_PIECE(frame)
        has_no_other_field = opening and frame.find(b'"', opening.end()) == frame.rfind(b'"')
        return self._latest if has_no_other_field else UNKNOWN

    def route(self, frame: bytes, event: JSON) -> None:
        event = in_camel_case(event)
        content, is_open = get.obj(event, "serverContent"), bool(self.responses.open_keys)
        heard = get.text(get.obj(content, "inputTranscription"), "text")
        if heard:
            self.conversation.hear(("after", self._latest), heard)
            self._has_late_words |= is_open
        if event.get("error") and not is_open:
            self.responses.report(frame, event)
            return
        if not is_open and begins_response(event):
            self._latest += 1
            self.responses.begin(self._latest)
            is_open = True
        if is_open and (event.get("error") or not _OF_A_RESPONSE.isdisjoint(event)):
            self._deliver(frame, event)
            if not heard and _OF_A_RESPONSE.issuperset(event.keys() - {"error"}):
                return
        elif counts := get.obj(event, "usageMetadata"):  # A spare `turnComplete` may follow a call's result.
            self.conversation.amend(self._latest, {}, UsageTracker().update(counts, USAGE_FORMAT, lambda _: None))
        if event:
            self.responses.notify(event)

    def _deliver(self, frame: bytes, event: JSON) -> None:
        self.responses.deliver(self._latest, frame)
        self._is_interrupted |= bool(get.obj(event, "serverContent").get("interrupted"))
        if not (is_last(event) or event.get("error")):
            return
        self.responses.end(self._latest)
        # If nothing else has prompted this answer, words that did not interrupt it are the late transcript of what has.
        if self._has_late_words and not self._is_interrupted and not self.conversation.is_prompted(self._latest):
            self.conversation.move_before(("after", self._latest), self._latest)
        self._has_late_words = self._is_interrupted = False

    def is_last(self, frame: bytes) -> bool:
        return b'"turnComplete"' in frame or b'"functionCalls"' in frame


ROUTER = LiveRouter
