"""The inside of `Session`: it sorts a connection's frames into responses, and bounds what waits. It does no I/O."""

from collections import deque
from collections.abc import Callable, Collection, Hashable
from functools import partial

from blockfold import _dialects
from blockfold._chunks.names import SESSION_NAMES
from blockfold._contracts.router import Router
from blockfold._decode.conversation import Conversation
from blockfold._decode.engines import Transforms, engine_for
from blockfold._decode.response import FRAME_OVERHEAD, Response
from blockfold._errors import BlockfoldError, LimitError, MalformedStreamError, TruncatedStreamError, cause_of
from blockfold._errors.reports import reported
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._wire.framing import Frames

MAX_RESPONSES = 1000  # That are open, or that nobody has asked for yet. A lane counts only while it has such a one.
READ_SIZE = 1 << 16
_KEEP_ALIVES = ("error", "ping", "keepalive")


class Connection:
    """Takes frames, and gives responses. `_contracts/router.py` documents the methods that its router calls."""

    def __init__(self, dialect: str | None, transforms: Transforms, max_bytes: int | None) -> None:
        engine_for(None, 0, None, max_bytes, transforms)  # So that a wrong argument raises at once.
        self._new_engine = partial(engine_for, None, 0, None, max_bytes, list(transforms))
        self._max_bytes = float("inf") if max_bytes is None else max_bytes
        self.conversation = Conversation()
        self.events: deque[JSON] = deque()  # For the application, which takes them out.
        self.unread = 0  # The bytes of all waiting frames.
        self.is_over = False
        self.error: BlockfoldError | None = None  # Why no more responses come, if that was no clean end.
        self._open: dict[Hashable, Response] = {}
        self.open_keys: Collection[Hashable] = self._open.keys()
        self._awaited: dict[str | None, deque[Response]] = {}  # By lane: those that were asked for before they began.
        self.unclaimed: dict[Response, str | None] = {}  # Those that began before anyone asked, with their lanes.
        self._holding: dict[Response, None] = {}  # Those that may have waiting frames.
        self._abandoned: list[Response] = []
        self._dialect: str | None = None
        self._router: Router | None = None
        self._parting_error: JSON | None = None  # An error of the connection, until another frame follows it.
        self._untelling_keys: list[str] | None = None
        if dialect is not None:
            self._speak(_dialects.named(dialect, SESSION_NAMES).name)

    def _speak(self, dialect: str) -> Router:
        self._dialect, self._router = dialect, _dialects.router_named(dialect)(self, self.conversation)
        return self._router

    # What the session calls

    def feed(self, frame: bytes) -> bool:
        """Sort one frame. Nothing here raises for bad input.

        Returns False for a plain delta, after which `events`, `unclaimed` and `is_over` are as they were.
        """
        if self._abandoned:
            self._decode_abandoned()
        if self._router and (key := self._router.key_of_delta(frame)) in self._open:
            self._parting_error = None
            self.deliver(key, frame)
            return False
        try:
            if (event := _parsed(frame)) is not None:
                self._route(frame, event)
        except (MalformedStreamError, LimitError) as error:
            self._fail_owners(frame, error)
        return True

    def next_of_lane(self, lane: str | None) -> Response:
        """The lane's oldest response that nobody has asked for, which may be one that has not begun."""
        response = next((response for response, its_lane in self.unclaimed.items() if its_lane == lane), None)
        if response:
            del self.unclaimed[response]
            return response
        response = Response(self._new_engine)
        if self.is_over:
            response.end(self._cut_off(response))
        else:
            self._awaited.setdefault(lane, deque()).append(response)
        return response

    def next_begun(self) -> Response | None:
        """The oldest response that has begun and that nobody has asked for."""
        response = next(iter(self.unclaimed), None)
        if response:
            del self.unclaimed[response]
        return response

    def take_frames(self, response: Response) -> Frames:
        """A response's oldest waiting frames, as many as one read from a network might bring."""
        waiting, taken, size = response.frames, Frames(), 0
        if response.size <= READ_SIZE:
            taken += waiting
            waiting.clear()
            size = response.size
        while waiting and size < READ_SIZE:
            taken.append(frame := waiting.popleft())
            size += len(frame) + FRAME_OVERHEAD
        response.size -= size
        self.unread -= size
        return taken

    def leave(self, response: Response) -> None:
        """A response's reader has gone, so the rest of it is dropped."""
        self.unread -= response.size
        self._holding.pop(response, None)
        response.leave()

    def abandon(self, response: Response) -> None:
        """Nobody holds a response's stream any more. This only takes note, so a finalizer may call it."""
        self._abandoned.append(response)

    def close(self, error_for: Callable[[], BlockfoldError] | None = None) -> None:
        """No more frames come. `error_for` makes the error for each response that is left, if there is a cause."""
        if self.is_over:
            return
        self.is_over = True
        if self._router is None and self._untelling_keys is not None and not self.error:
            self.error = MalformedStreamError(
                f"cannot tell which provider's session this is (a frame has the keys {self._untelling_keys!r:.200}): "
                f"Session reads {', '.join(SESSION_NAMES)}"
            )
        for response in [*self._open.values(), *self._take_awaited()]:
            if self._parting_error and response.has_begun:  # The server has said why it hangs up.
                self._end(response, reported(self._parting_error))
            else:
                self._end(response, error_for() if error_for else self._cut_off(response))
        self._open.clear()

    @property
    def is_awaited(self) -> bool:
        """Whether any response is open, or has been asked for."""
        return bool(self._open or self._awaited)

    # What the router calls

    def begin(self, key: Hashable, lane: str | None = None) -> None:
        if key in self._open:
            self._end(self._open.pop(key), TruncatedStreamError("the next response began before this one had ended"))
        if awaited := self._awaited.get(lane):
            response = awaited.popleft()
            if not awaited:
                del self._awaited[lane]
        else:
            response = Response(self._new_engine)
            self.unclaimed[response] = lane
        response.begin(self._dialect)
        self._open[key] = response
        self.conversation.add(response, key)
        if not response.is_over:
            self._holding[response] = None

    def deliver(self, key: Hashable, frame: bytes) -> None:
        # The hot path.
        response = self._open[key]
        if response.is_over:
            return
        size = len(frame) + FRAME_OVERHEAD
        response.frames.append(frame)
        response.size += size
        self.unread += size
        if response.wake:
            response.wake()
            response.wake = None
        elif response.is_unwanted:
            self._decode(response)
        elif self.unread > self._max_bytes:
            self._give_up_on_the_largest()

    def end(self, key: Hashable) -> None:
        self._end(self._open.pop(key), None)

    def report(self, frame: bytes, event: JSON) -> None:
        self._parting_error = event
        awaited = self._take_awaited()
        for response in awaited:
            response.begin(self._dialect)
            self._open[response] = response
            self.deliver(response, frame)
            self.end(response)
        if not awaited:
            self.notify(event)

    def notify(self, event: JSON) -> None:
        self.events.append(event)

    # The rest

    def _route(self, frame: bytes, event: JSON) -> None:
        self._parting_error = None
        if router := self._router or self._recognise(event):
            router.route(frame, event)
        elif event.get("error"):
            self.report(frame, event)
        elif event:
            if event.get("type") not in _KEEP_ALIVES:
                self._untelling_keys = self._untelling_keys or list(event)
            self.notify(event)
        if max(len(self._open), len(self.unclaimed)) > MAX_RESPONSES:
            self.error = LimitError(f"more than {MAX_RESPONSES:,} responses are open, or wait to be read")
            self.notify(error_event("too_many_responses", cause_of(self.error)))
            self.close()

    def _recognise(self, event: JSON) -> Router | None:
        name = next((name for name in SESSION_NAMES if _dialects.router_named(name).is_frame(event)), None)
        return self._speak(name) if name else None

    def _fail_owners(self, frame: bytes, error: BlockfoldError) -> None:
        """Fail the response of a damaged frame. It stays open, so that its other frames are dropped with it."""
        keys = self._router.owners_of_damaged(frame) if self._router else []
        for key in keys:
            self._end(self._open[key], type(error)(f"a frame is damaged: {cause_of(error)}"))
        if len(keys) == 1 and self._router and self._router.is_last(frame):
            del self._open[keys[0]]
        if not keys:
            self.notify(error_event("damaged_frame", cause_of(error)))

    def _end(self, response: Response, error: BlockfoldError | None) -> None:
        response.end(error)
        if response.is_unwanted:
            self._decode(response)

    def _cut_off(self, response: Response) -> BlockfoldError:
        if self.error:
            return type(self.error)(cause_of(self.error))
        when = "in the middle of this response" if response.has_begun else "before this response began"
        return TruncatedStreamError(f"the connection ended {when}")

    def _take_awaited(self) -> list[Response]:
        awaited, self._awaited = self._awaited, {}
        return [response for lane in awaited.values() for response in lane]

    def _decode_abandoned(self) -> None:
        while self._abandoned:
            response = self._abandoned.pop()
            response.is_unwanted = True
            self._decode(response)

    def _decode(self, response: Response) -> None:
        self.unread -= response.size
        response.decode_waiting()
        if response.is_over:
            self._holding.pop(response, None)

    def _give_up_on_the_largest(self) -> None:
        """Too much waits unread. The response that holds the most of it fails, and keeps that as its `partial`."""
        response = max(self._holding, key=lambda each: each.size)
        response.is_over = True
        response.error = LimitError(f"more than max_bytes ({self._max_bytes}) of the session waited unread")
        while response.engine and response.frames:
            response.engine.feed(self.take_frames(response))
        if response.engine and not response.engine.is_over:
            response.engine.fail(response.error)


def error_event(code: str, message: str) -> JSON:
    """An event for the application about trouble that no frame reports, in the shape of OpenAI's own."""
    return {"type": "error", "error": {"code": code, "message": message}}


def _parsed(frame: bytes) -> JSON | None:
    """A frame's event, or None for a blank frame."""
    if (event := exact_json.loads_ordinary(frame)) is not None or not frame.strip():
        return event
    exact_json.check_values(frame, "it")
    try:
        value, needs_cleaning = exact_json.loads(frame)
    except ValueError:
        raise MalformedStreamError("it is not valid JSON") from None
    if type(value) is not dict:
        raise MalformedStreamError("it is not a JSON object")
    cleaned: JSON = exact_json.clean(value) if needs_cleaning else value
    return cleaned
