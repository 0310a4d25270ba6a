"""Decides which calls the page asks the user to approve when a response ends."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from blockfold.blocks import ToolCall
from blockfold.ui._approvals import ApprovalId, Secret, Tags, signature_of
from blockfold.ui._earlier import Earlier, undecided_calls
from blockfold.ui._shown_steps import ShownStep, WaitingCalls


class Asking(NamedTuple):
    """Which calls the page asks the user about, and the secret that signs each question."""

    needs_approval: Callable[[ToolCall], bool] | None = None
    secret: Secret | None = None

    def approvals(
        self, earlier: Earlier, steps: Sequence[ShownStep], waiting: WaitingCalls, answered_earlier: set[str | None]
    ) -> list[ApprovalId]:
        """An approval's id for each call that waits for the user. Only the turn's last answer can have such calls.

        `answered_earlier` has the ids of the history's calls to which this response has given results.
        """
        if self.needs_approval is None:
            return []
        kept = [step for step in steps if not step.is_discarded]
        if kept:
            undecided = _undecided_in(kept[-1], waiting)
        else:
            stored = undecided_calls(earlier.messages)
            undecided = [(call["id"] or "", call) for call in stored if call["id"] not in answered_earlier]
        asked = [(page_id, call) for page_id, call in undecided if self.needs_approval(call)]
        tags = _tags(earlier, kept) if any(_needs_tag(page_id, call, earlier) for page_id, call in asked) else {}
        return [
            ApprovalId(
                page_id,
                tags[id(call)] if _needs_tag(page_id, call, earlier) else None,
                signature_of(page_id, call, self.secret) if self.secret else None,
            )
            for page_id, call in asked
        ]


def _undecided_in(step: ShownStep, waiting: WaitingCalls) -> list[tuple[str, ToolCall]]:
    """A step's client calls that have neither a result nor an approval, each with the page's id."""
    return [
        (call.id, cast(ToolCall, block))
        for call, block in step.calls.items()
        if call in waiting and not call.on_server and block["id"] not in step.approved
    ]


def _needs_tag(page_id: str, call: ToolCall, earlier: Earlier) -> bool:
    """Whether a call's own id may also name another call of the conversation."""
    return page_id != call["id"] or page_id in earlier.call_ids


def _tags(earlier: Earlier, steps: Sequence[ShownStep]) -> dict[int, str]:
    """The tag of each call in the history and in `steps`, by its block's identity."""
    tags = Tags()
    stored = [(call, message.id) for message in earlier.messages for call in message.tool_calls]
    own = [(block, step.answer_id) for step in steps for block in step.calls.values() if block["type"] == "tool_call"]
    return {id(call): tags.next(call, answer_id) for call, answer_id in [*stored, *own]}
