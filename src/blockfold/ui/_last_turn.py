"""The last turn of a history that the server keeps, and which of its calls a posted part stands for."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from blockfold._chunks import ids
from blockfold._errors import InvalidDataError
from blockfold._messages.message import Message, own_of, with_own
from blockfold.blocks import ToolCall
from blockfold.ui._approvals import Tags, fingerprint
from blockfold.ui._earlier import begins_turn, is_answer
from blockfold.ui._inbound import InboundPart

_MOST_SUFFIXES = 3  # One that makes an id unique in the chat, one for the response, and one for a correction.


@dataclass(eq=False)
class StoredCall:
    """A call that the model has made."""

    block: ToolCall
    id: str | None  # The one that its result will have. For an open call, that becomes the page's.
    is_open: bool = False
    is_approved: bool = False
    is_unsettled: bool = False  # An earlier post has approved it, and no result has been stored.


def _calls_of(messages: Iterable[Message]) -> list[StoredCall]:
    return [StoredCall(block, block["id"]) for message in messages for block in message.tool_calls]


def _stem(call_id: str) -> str:
    """What a stored id has in common with the page's. A derived id changes as its call finishes."""
    return f"\0{ids.position_in(call_id)}" if ids.is_derived(call_id) else call_id


def _stems_of(page_id: str) -> Iterator[str]:
    """The stems of the stored ids that `page_id` may stand for. A page's id has suffixes where an id might repeat."""
    if ids.is_derived(page_id):
        yield _stem(page_id)
        return
    for _ in range(_MOST_SUFFIXES + 1):
        yield page_id
        page_id, underscore, _ = page_id.rpartition("_")
        if not underscore:
            return


def _always_gets_a_suffix(call_id: str) -> bool:
    return ids.is_counted(call_id) and not call_id.isdecimal()


class LastTurn:
    """What has followed the last prompt. Only the calls of its last answer can be open."""

    def __init__(self, history: Sequence[Message], shown: Sequence[Message], posted_turn_id: str | None) -> None:
        """`shown` is the history with the ids that a page has for its prompts."""
        self._history = history
        start = next((at + 1 for at in reversed(range(len(history))) if begins_turn(history[at])), 0)
        # After a reload, the page also has the user messages that the run itself has yielded.
        prompts = (at for at in range(max(start - 1, 0), len(history)) if history[at].role == "user")
        named = next((at + 1 for at in prompts if str(shown[at].id) == posted_turn_id), None)
        self._is_named = named is not None
        self.may_be_meant = self._is_named or not start or history[start - 1].id is None or posted_turn_id is None
        self._removed = own_of(history[start - 1]).get("removed_calls", {}) if start else {}
        answers = (at for at in reversed(range(start, len(history))) if is_answer(history[at]))
        self._answer_at = next(answers, len(history))
        self._start = named or start
        self.calls = _calls_of(history[self._answer_at : self._answer_at + 1])
        if self.calls:
            self._find_open_calls(history[self._answer_at], history[self._answer_at + 1 :])

    def _find_open_calls(self, answer: Message, later: Sequence[Message]) -> None:
        """Calls that share an id each get their own while they are open, so that one verdict fits one call."""
        results = Counter(message.tool_call_id for message in later)
        approved = set(own_of(answer).get("approved", ()))
        used = ids.UniqueIds()
        for call in self.calls:
            call.is_approved = call.id in approved
            if results[call.id]:
                results[call.id] -= 1
                used.add(call.id or "")
                continue
            call.is_unsettled = call.is_approved
            call.is_open = answer.complete and not call.is_approved
            if call.id and call.is_open:
                call.id = used.claim(call.id)

    @cached_property
    def _unmatched(self) -> dict[tuple[str, bytes], deque[StoredCall]]:
        """The turn's calls that no part has been matched with, by their stems and their names and arguments."""
        found: dict[tuple[str, bytes], deque[StoredCall]] = {}
        for call in (*_calls_of(self._history[self._start : self._answer_at]), *self.calls):
            found.setdefault((_stem(call.block["id"] or ""), fingerprint(call.block)), deque()).append(call)
        return found

    @cached_property
    def _by_stem(self) -> dict[str, list[StoredCall]]:
        found: dict[str, list[StoredCall]] = {}
        for call in self.calls:
            found.setdefault(_stem(call.id or ""), []).append(call)
        return found

    @cached_property
    def _earlier_ids(self) -> set[str | None]:
        return {*self._removed, *(call.id for call in _calls_of(self._history[: self._answer_at]))}

    @cached_property
    def _of_earlier_turns(self) -> set[tuple[str | None, bytes]]:
        return {(call.id, fingerprint(call.block)) for call in _calls_of(self._history[: self._start])}

    @cached_property
    def _by_tag(self) -> dict[str, StoredCall]:
        tags = Tags()
        for message in self._history[: self._answer_at]:
            for block in message.tool_calls:
                tags.next(block, message.id)
        return {tags.next(call.block, self._history[self._answer_at].id): call for call in self.calls}

    def is_from_before(self, part: InboundPart) -> bool:
        """Whether the page has shown an earlier call in just this way. Some servers repeat their ids in each answer."""
        # Its answer has been regenerated since. The new one's calls have a suffix if their ids only count them.
        if self._removed.get(part.key) or (part.key in self._removed and _always_gets_a_suffix(part.key)):
            return True
        if "name" not in part.block:
            return part.approval.tag is None and part.key in self._earlier_ids
        return not self._is_named and (part.key, fingerprint(part.block)) in self._of_earlier_turns

    def match(self, part: InboundPart) -> StoredCall | None:
        """The stored call that a posted part shows. An open call takes the page's id, so that its result finds it."""
        call = self._match_in_order(part) if "name" in part.block else self._match_by_id(part)
        if call is None or not call.is_open:
            return call
        # Only its tag shows that an approval is not a late one, unless the post names its turn and holds the call.
        is_placed = self._is_named and "name" in part.block and not self._removed
        if part.approval.tag and not is_placed and self._by_tag.get(part.approval.tag) is not call:
            return None
        call.id = part.key
        return call

    def _match_in_order(self, part: InboundPart) -> StoredCall | None:
        """Calls that are alike pair in order, so that a replay cannot pass for a later one."""
        content = fingerprint(part.block)
        alike = (self._unmatched.get((stem, content)) for stem in _stems_of(part.key))
        return next((calls.popleft() for calls in alike if calls), None)

    def _match_by_id(self, part: InboundPart) -> StoredCall | None:
        """An AG-UI client may post a reply without the message that holds its call."""
        if part.approval.tag:
            return self._by_tag.get(part.approval.tag)
        fitting = next(filter(None, map(self._by_stem.get, _stems_of(part.key))), [])
        if len(fitting) > 1:
            raise InvalidDataError(f"several calls may have the id {part.key!r:.60}: post the turn's messages too")
        if not fitting:
            return None
        # With no tag, an approval under another id than the call's may be that of any call which was once shown so.
        return None if part.is_approved and part.key != fitting[0].id else fitting[0]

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
        if approved := [call.id for call in self.calls if call.is_approved and call.id]:
            answer = with_own(answer, approved=approved)
        messages[self._answer_at] = answer
        return messages
