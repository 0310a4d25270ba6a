"""The last turn of a history that the server keeps, and which of its calls a posted part stands for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blockfold._data import get
from blockfold._data.faults import BadData
from blockfold._dialects._common import ids
from blockfold._messages.message import Message
from blockfold.blocks import ToolCall
from blockfold.ui._inbound import InboundPart, rounded
from blockfold.ui._record import APPROVED, PAGE_IDS


@dataclass
class StoredCall:
    """A call that the model has made."""

    block: ToolCall
    id: str | None  # The one that its result will have.
    page_id: str
    is_open: bool = False
    is_approved: bool = False
    is_unsettled: bool = False  # An earlier post has approved it, and no result has been stored.

    def may_be_shown_as(self, page_id: str) -> bool:
        """The page's id has a suffix where the call's own might repeat. A derived id changes as its call finishes."""
        own = self.block["id"] or ""
        if ids.is_derived(own) and ids.is_derived(page_id):
            return ids.position_in(own) == ids.position_in(page_id)
        return page_id in (own, self.page_id) or page_id.startswith(f"{own}_")

    def is_like(self, part: InboundPart) -> bool:
        return self.block["name"] == part.block["name"] and rounded(self.block["args"]) == rounded(part.block["args"])


def _calls_of(messages: Iterable[Message]) -> list[StoredCall]:
    calls = []
    for message in messages:
        page_ids = get.side_obj(message.metadata, PAGE_IDS)
        for block in message.tool_calls:
            calls.append(StoredCall(block, block["id"], str(page_ids.get(block["id"] or "") or block["id"])))
    return calls


def _by_page_id(calls: Iterable[StoredCall]) -> dict[str, list[StoredCall]]:
    found: dict[str, list[StoredCall]] = {}
    for call in calls:
        found.setdefault(call.page_id, []).append(call)
    return found


class LastTurn:
    """What has followed the last user message. Only the calls of its last answer can be open."""

    def __init__(self, history: Sequence[Message], posted_turn_id: str | None) -> None:
        start = next((at + 1 for at in reversed(range(len(history))) if history[at].role == "user"), 0)
        turn_id = history[start - 1].id if start else None
        is_named = turn_id is not None and posted_turn_id == str(turn_id)
        self.may_be_meant = is_named or turn_id is None or posted_turn_id is None
        self._history = history
        answers = (at for at in reversed(range(start, len(history))) if history[at].role == "assistant")
        self._answer_at = next(answers, len(history))
        earlier_steps = _calls_of(history[start : self._answer_at])
        self.calls = _calls_of(history[self._answer_at : self._answer_at + 1])
        self._unmatched = earlier_steps + self.calls
        # A post that does not name its turn may be of any earlier one.
        self._of_earlier_turns = _by_page_id([] if is_named else _calls_of(history[:start]))
        self._of_earlier_steps = _by_page_id(earlier_steps)
        if self.calls:
            self._find_open_calls(history[self._answer_at], history[self._answer_at + 1 :])

    def _find_open_calls(self, answer: Message, later: Sequence[Message]) -> None:
        """Some servers give all calls one id. The open ones then get their own, so that one verdict fits one call."""
        results = Counter(message.tool_call_id for message in later)
        used = ids.UniqueIds()
        for call in self.calls:
            call.is_approved = call.id in answer.metadata.get(APPROVED, ())
            if results[call.id]:
                results[call.id] -= 1
                used.add(call.id or "")
                continue
            call.is_unsettled = call.is_approved
            call.is_open = answer.complete and not call.is_approved
            if call.id and call.is_open and (own_id := used.claim(call.id)) != call.id:
                call.id = call.page_id = own_id

    def is_from_before(self, part: InboundPart) -> bool:
        """Whether the page has shown an earlier call in just this way. Some servers repeat their ids in each answer."""
        if "name" not in part.block:
            return part.key in self._of_earlier_turns or part.key in self._of_earlier_steps
        return any(call.is_like(part) for call in self._of_earlier_turns.get(part.key, ()))

    def match(self, part: InboundPart) -> StoredCall | None:
        """The stored call that this is. They pair in order, so a replay cannot pass for a later call that is alike."""
        if "name" not in part.block:
            return self._match_by_id(part.key)
        for at, call in enumerate(self._unmatched):
            if call.may_be_shown_as(part.key) and call.is_like(part):
                call.page_id = part.key
                return self._unmatched.pop(at)
        return None

    def _match_by_id(self, page_id: str) -> StoredCall | None:
        """An AG-UI client may post a reply without the message that holds its call."""
        fitting = [call for call in self.calls if call.may_be_shown_as(page_id)]
        fitting = [call for call in fitting if call.page_id == page_id] or fitting
        if len(fitting) > 1:
            raise BadData(f"several calls may have the id {page_id!r:.60}: post the turn's messages too")
        for call in fitting:
            call.page_id = page_id
        return next(iter(fitting), None)

    def history(self) -> list[Message]:
        """The history, in which the last answer tells what has been learnt of its calls."""
        messages = list(self._history)
        if not self.calls:
            return messages
        answer = messages[self._answer_at]
        if any(call.id != call.block["id"] for call in self.calls):
            own_ids = (call.id for call in self.calls)
            blocks = answer.content_blocks
            renamed = [{**block, "id": next(own_ids)} if block["type"] == "tool_call" else block for block in blocks]
            answer = answer.replace(content=renamed)
        approved = [call.id for call in self.calls if call.is_approved]
        page_ids = {call.id: call.page_id for call in self.calls if call.id and call.page_id != call.id}
        if noted := get.rest({APPROVED: approved, PAGE_IDS: page_ids}):
            answer = answer.replace(metadata=answer.metadata | noted)
        messages[self._answer_at] = answer
        return messages
