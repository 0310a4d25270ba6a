"""Tells a second response in a chat stream from a server that only changes its ids."""

from blockfold._dialects.openai.chat import reasoning
from blockfold._json import get
from blockfold._json.exact_json import JSON


class ResponseIds:
    """Watches the ids of one stream's events. Groq's compound models give every event another."""

    __slots__ = ("_has_changed", "has_repeated")

    def __init__(self) -> None:
        self.has_repeated = False  # Two events have had the same id.
        self._has_changed = False

    def begins_another(self, event: JSON, has_finish_reason: bool) -> bool:
        """Whether this event, which has a new id and follows some content, is the start of another response."""
        if self._has_changed or not self.has_repeated:
            self._has_changed = True
            return False
        if has_finish_reason:
            return has_content(event)  # The usage alone may come under another id.
        self._has_changed = True
        return any(map(_opens_an_answer, get.objs(event, "choices")))


def has_content(event: JSON) -> bool:
    deltas = (
        get.optional_obj(choice, "delta") or get.optional_obj(choice, "message")
        for choice in get.objs(event, "choices")
    )
    return any(get.only(delta, "content", "tool_calls", "refusal", *reasoning.FIELDS) for delta in deltas)


def _opens_an_answer(choice: JSON) -> bool:
    """A relay that tries again begins with the role. Some servers give only the calls or the ending another id."""
    delta = get.optional_obj(choice, "delta")
    return bool(delta.get("role")) and not delta.get("tool_calls") and not choice.get("finish_reason")
