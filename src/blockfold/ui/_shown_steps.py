"""What the steps of one response have put on the page, and which of their calls still wait for a result."""

from collections import deque

from blockfold._chunks.fragment_types import Fragment
from blockfold._serving.listener import ShownCall


class ShownStep:
    """What one step has put on the page."""

    def __init__(self, count: int) -> None:
        self.count = count  # From 1, among the steps of this response.
        self.keys: list[str] = []  # Of all that goes if the step is taken back, but for its calls.
        self.call_ids: list[str] = []
        self.calls: dict[ShownCall, Fragment] = {}  # The finished ones.
        self.answer_id: object = None
        self.approved: set[str | None] = set()  # For a stored step.
        self.is_discarded = False


class WaitingCalls:
    """The calls that the page shows with no result, found by the id that their results will have."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, deque[ShownCall]] = {}
        self._step_of: dict[ShownCall, ShownStep] = {}

    def __contains__(self, call: ShownCall) -> bool:
        return call in self._step_of

    def add(self, call: ShownCall, block: Fragment, step: ShownStep) -> None:
        """Record a call that has ended in `step`. An invalid call counts as shown, but waits for no result."""
        waiting = self._by_id.setdefault(block.get("id"), deque())  # Its result knows it by its final id.
        if "error" not in block:
            waiting.append(call)
            self._step_of[call], step.calls[call] = step, block

    def remove(self, call: ShownCall) -> bool:
        """Stop waiting for a call's result, and return whether the call was still waiting."""
        step = self._step_of.pop(call, None)
        if step:
            self._by_id[step.calls[call].get("id")].remove(call)
        return step is not None

    def with_id(self, call_id: str | None) -> deque[ShownCall] | None:
        """The waiting calls that have an id, oldest first. None if the response has shown no call with that id."""
        return self._by_id.get(call_id)

    def take_answered(self, call_id: str | None) -> ShownCall:
        """Remove and return the call that a result answers: the first with its id in the last step that has one.

        An earlier step with that id may have failed and been tried again.
        """
        waiting = self._by_id[call_id]
        last_step = self._step_of[waiting[-1]]
        call = next(call for call in waiting if self._step_of[call] is last_step)
        self.remove(call)
        return call
