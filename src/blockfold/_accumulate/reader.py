"""The base of each dialect's reader, with the rules on finish reasons and on a message's end that all share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from typing import Any, ClassVar

from blockfold._accumulate.builder import Builder
from blockfold._chunks import ids
from blockfold._chunks.fragment_types import PAUSE_WORDS, FinishReason, Fragment
from blockfold._chunks.fragments import FINISHED_CALL
from blockfold._errors import MalformedStreamError
from blockfold._errors.reports import reported
from blockfold._json.exact_json import JSON

# Finish reasons and statuses that say, in any dialect, that the answer broke off.
FAILURES = frozenset(
    {"error", "failed", "network_error", "abort", "aborted", "cancelled", "canceled", "insufficient_system_resource"}
)
_CLEAN = (None, "stop", "tool_call")


class Options:
    """What the caller has asked of a reader."""

    __slots__ = ("choice", "think_tags")

    def __init__(self, choice: int, think_tags: tuple[str, str] | None) -> None:
        self.choice = choice
        self.think_tags = think_tags


class Reader(ABC):
    """Reads one answer, streamed or whole, into a `Builder`."""

    reasons: ClassVar[Mapping[str, FinishReason]] = {}  # By the provider's word, in lower case.
    reads_think_tags: ClassVar[bool] = False
    content_follows_finish: ClassVar[bool] = False

    def __init__(self, out: Builder, options: Options) -> None:
        self.out = out
        self.answer = out.answer
        self.options = options
        self.reason: FinishReason | None = None
        self.more_is_due = False  # A finish reason has come, but it was not the last word.
        self.lacks_choice = options.choice > 0  # Until a dialect that has choices has met it.
        self.call_count = 0

    @staticmethod
    @abstractmethod
    def is_event(event: JSON) -> bool:
        """Whether this can only be an event of this dialect's stream."""

    @staticmethod
    @abstractmethod
    def is_body(body: JSON) -> bool:
        """Whether this has the answer field of this dialect's whole body."""

    @abstractmethod
    def read_event(self, event: JSON) -> None: ...

    def read_body(self, body: JSON) -> None:
        """Unless a dialect says otherwise, a body is one event that holds everything."""
        self.read_event(body)

    def read_done(self) -> None:  # noqa: B027
        """`[DONE]`, which gateways add to any stream. It ends the answer only where a dialect says so."""

    def flush(self) -> None:  # noqa: B027
        """Write what was held back, because no more may come. This can be called more than once."""

    def sdk_has_failed(self) -> bool:
        """An SDK's iterator has raised. Returns whether that fails even an answer that has had its finish reason."""
        return False

    def dispatch(
        self, handlers: Mapping[str, Callable[..., None]], silent: Container[str], kind: str, *arguments: Any
    ) -> None:
        """Call the method for this type of event. A type that is neither handled nor silent adds a warning."""
        if handler := handlers.get(kind):
            handler(self, *arguments)
        elif kind not in silent:
            self.answer.warn_of_unknown("event type", kind)

    def take_id_and_model(self, response: JSON) -> None:
        """Take the answer's id and model from the fields of those names."""
        self.answer.set_id_and_model(response.get("id"), response.get("model"))

    def next_call_id(self, given: str | None, name: str | None) -> str:
        """Count a new call, and give it an id if the provider gave none."""
        self.call_count += 1
        return given or ids.derived(self.answer.id, self.call_count, name)

    def ensure_call_id(self, fragment: Fragment) -> Fragment:
        """Give a tool call an id if the provider sent none. Other blocks pass unchanged."""
        if fragment["type"] in FINISHED_CALL:
            fragment["id"] = self.next_call_id(fragment.get("id"), fragment.get("name"))
        return fragment

    def is_token_limit(self, word: str) -> bool:
        """Whether this finish reason, in the provider's own word, says that the model ran out of tokens."""
        return self.reasons.get(word.lower()) in ("length", "context_exceeded")

    @property
    def is_clean(self) -> bool:
        """Whether the finish reason so far, if any, leaves no sign that the model was cut short."""
        return self.reason in _CLEAN

    def stop(self, word: str, reason: FinishReason | None = None) -> None:
        """The provider's finish reason, in its own word. More may follow it."""
        self.answer.set_metadata("finish_reason", word)
        lowered = word.lower()
        if lowered in FAILURES:
            raise reported({"code": word, "message": f"the answer ended with the finish reason {word!r}"})
        self.reason = reason or self.reasons.get(lowered, "other")
        native_word = self.answer.metadata_value("native_finish_reason")  # OpenRouter's field.
        if word in PAUSE_WORDS or native_word in PAUSE_WORDS:
            self.answer.pause()
        self.out.calls.a_finish_reason_comes()
        self._set_finish_reason()

    def restart(self) -> None:
        """An SDK goes on with the answer in another response. The calls that the last one left open stay unfinished."""
        self.flush()
        self.out.finish_all_but_calls()
        self.out.calls.abandon_all()
        self.reason = None
        self.out.ended = False

    def end(self, broke_off: bool = False) -> None:
        """The message ends, at the provider's end marker or at the end of input."""
        self.flush()
        if self.lacks_choice:
            raise MalformedStreamError(f"the response has no choice number {self.options.choice}")
        self.out.ended = True
        self.out.finish_all_but_calls()
        self.end_calls(self.reason in _CLEAN and not broke_off)
        self._set_finish_reason()

    def end_interrupted(self, word: str) -> None:
        """The user has cut in. That is no error, but the answer is not complete, and its open calls never finish."""
        self.answer.set_metadata("finish_reason", word)
        self.flush()
        self.out.finish_all_but_calls()
        self.out.calls.abandon_all()
        self.out.ended = self.out.is_interrupted = True

    def end_calls(self, is_clean: bool) -> None:
        """Finish the calls that are open at the end. `is_clean` says that nothing cut the model short."""
        self.out.calls.the_message_ends(is_clean)

    def _set_finish_reason(self) -> None:
        """Send the finish reason. After a clean end the calls decide it, since servers disagree on "stop"."""
        if self.reason and self.reason not in _CLEAN:
            self.answer.finish(self.reason)
        elif self.out.calls.for_client:
            self.answer.finish("tool_call")
        else:
            self.answer.finish("stop")
