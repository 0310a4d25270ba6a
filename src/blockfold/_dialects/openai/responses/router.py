"""The Responses API over WebSocket. `stream_id` names a frame's lane, which has one response at a time."""

import re
from collections.abc import Hashable

from blockfold._contracts.router import Conversation, Responses, Router
from blockfold._dialects.openai.responses.event_types import TERMINAL_EVENTS
from blockfold._dialects.openai.responses.stream import OpenAIResponses
from blockfold._json import get
from blockfold._json.exact_json import JSON

_LAST_EVENTS = frozenset(f"response.{name}" for name in TERMINAL_EVENTS)
_LAST_EVENT_NAME = re.compile(rb'"type": ?"response\.(?:completed|incomplete|failed)"').search
_CONNECTION_CODES = ("websocket_", "invalid_stream_id")
_REMEMBERED_LANES = 1000


class ResponsesRouter(Router):
    """Gives each lane's frames to its open response. The lane is that response's key."""

    key_field = b'"stream_id"'

    def __init__(self, responses: Responses, conversation: Conversation) -> None:
        super().__init__(responses, conversation)
        self._last_ids: dict[Hashable, object] = {}  # The id of each lane's latest response.

    @staticmethod
    def is_frame(event: JSON) -> bool:
        is_own_error = event.get("type") == "error" and ("status" in event or "stream_id" in event)
        return is_own_error or OpenAIResponses.is_event(event)

    def route(self, frame: bytes, event: JSON) -> None:
        kind, lane = get.text(event, "type"), get.text(event, "stream_id") or None
        if kind == "error" and lane is None and _is_of_the_connection(event):
            self.responses.report(frame, event)
            return
        if kind == "error" or _is_about_a_response(kind):
            if self._begins(kind, lane, event):
                self._begin(lane, event)
            if lane in self.responses.open_keys:
                self.responses.deliver(lane, frame)
                if kind == "error" or kind in _LAST_EVENTS:
                    self.responses.end(lane)
                return
        self.responses.notify(event)

    def _begins(self, kind: str, lane: str | None, event: JSON) -> bool:
        """Whether this frame is the first of a response. Late frames of the lane's last response are not."""
        is_open = lane in self.responses.open_keys
        is_renamed = "response" in event and _id_in(event) != self._last_ids.get(lane)
        if kind == "response.created":
            return not is_open or is_renamed
        # A request may fail before its response is created, and a reader may join a lane in mid-response.
        return not is_open and (kind == "error" or is_renamed or lane not in self._last_ids)

    def _begin(self, lane: str | None, event: JSON) -> None:
        self.responses.begin(lane, lane)
        self._last_ids.pop(lane, None)
        self._last_ids[lane] = _id_in(event)
        if len(self._last_ids) > _REMEMBERED_LANES:
            del self._last_ids[next(iter(self._last_ids))]

    def owners_of_damaged(self, frame: bytes) -> list[Hashable]:
        is_whole = frame.rstrip().endswith(b"}")
        if is_whole and b"stream_id" not in frame and None in self.responses.open_keys:
            return [None]
        return super().owners_of_damaged(frame)

    def is_last(self, frame: bytes) -> bool:
        return bool(_LAST_EVENT_NAME(frame))


def _id_in(event: JSON) -> object:
    return get.optional_obj(event, "response").get("id")


def _is_about_a_response(kind: str) -> bool:
    """The replies to a steering command are about that command."""
    return kind.startswith("response.") and not kind.startswith("response.steer")


def _is_of_the_connection(error: JSON) -> bool:
    code = get.optional_obj(error, "error").get("code") or error.get("code")
    return str(code).startswith(_CONNECTION_CODES)


ROUTER = ResponsesRouter
