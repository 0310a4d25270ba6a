"""When a call is finished, in every dialect. Only a finished call can be run, so each rule here errs on waiting.

- A close (a block's stop, or a finish reason) finishes a call only if its arguments are a whole object. Bridges
  close calls early, so any other call takes fragments until the message ends. The calls after such a one wait for
  the finish reason, so that they all finish in their order.
- A call with no arguments looks like one that was cut off. It finishes as `{}` when a later block starts after its
  close, or when the message ends cleanly.
- A client answers a call by its id, so one that repeats an id of the same answer gets a number as it finishes.
- A call that the provider takes back is withdrawn: it becomes invalid, even if it had finished.
"""

from blockfold._accumulate.answer import Answer
from blockfold._accumulate.block import Block
from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks import ids
from blockfold._chunks.fragments import WITHDRAWN, delta_fragment
from blockfold._json import exact_json


class Calls:
    """The calls of one answer that have not finished, and the events that finish them."""

    def __init__(self, pending: PendingChunk, answer: Answer) -> None:
        self._pending = pending
        self._answer = answer
        # These two are dicts because calls leave them from any place, and the rest must keep their order.
        self.for_client: dict[Block, None] = {}  # Those that the client is asked to run.
        self._unfinished: dict[Block, None] = {}
        self._since_finish_reason: list[Block] = []  # Some relays send a finish reason in every event.
        self._closed_without_arguments: list[Block] = []
        self._closed_too_early: Block | None = None  # The first call that was closed in the middle of its arguments.
        self._displaced: list[Block] = []
        self._used_ids = ids.UniqueIds()

    def add(self, call: Block) -> None:
        self._unfinished[call] = None
        self._since_finish_reason.append(call)
        if call.kind == "tool_call_chunk":
            self.for_client[call] = None

    def abandon(self, call: Block) -> None:
        """Stop waiting for a call. It never finishes, so the message has it as an invalid call."""
        self._unfinished.pop(call, None)

    def abandon_all(self) -> None:
        self._unfinished.clear()

    def forget(self, block: Block) -> None:
        """Stop tracking a block that is no longer a call, so that it has no say in the finish reason."""
        self.abandon(block)
        self.for_client.pop(block, None)

    @property
    def continuable(self) -> Block | None:
        """The call that a bare fragment at an unopened index belongs to. Some servers count fragments, not calls."""
        last = next(reversed(self._unfinished), None)
        if last and last.fields.get("name") and last.whole_arguments is None:
            return last
        return None

    def close(self, call: Block, has_later_block: bool = False) -> None:
        """Take the provider's close of a call: finish it if it has a name and whole arguments, and else let it wait."""
        if call not in self._unfinished:
            return
        if call.whole_arguments is not None and call.fields.get("name"):
            if not self._waits_for_an_earlier(call):
                self._finish(call)
        elif call.is_mid_object:
            self._closed_too_early = self._closed_too_early or call
        elif call.has_no_arguments:
            self._closed_without_arguments.append(call)
            if has_later_block:
                self.a_later_block_starts()

    def _waits_for_an_earlier(self, call: Block) -> bool:
        """Whether an earlier call was closed in the middle of its arguments, and has not finished since."""
        earlier = self._closed_too_early
        return earlier is not None and earlier in self._unfinished and earlier.index < call.index

    def a_later_block_starts(self) -> None:
        """Finish as `{}` each call that was closed without arguments, since none can follow now."""
        if self._closed_without_arguments:
            calls, self._closed_without_arguments = self._closed_without_arguments, []
            for call in calls:
                if call in self._unfinished and call.has_no_arguments:
                    self._finish_without_arguments(call)

    def a_finish_reason_comes(self) -> None:
        """Finish the calls whose arguments are whole, in their order."""
        calls, self._since_finish_reason = self._since_finish_reason, []
        self._closed_too_early = None
        for call in calls:
            if call in self._unfinished and call.whole_arguments is not None:
                self.close(call)

    def the_message_ends(self, is_clean: bool) -> None:
        """Finish every call that has arguments. One without any finishes as `{}` only if the end is clean.

        It stays unfinished too if another call holds several JSON documents, since one of those may be its own.
        """
        if not self._unfinished:
            return
        calls = list(self._unfinished)
        # Where calls share an index, the last may have been given the arguments of those that seem to have none.
        is_mixed_up = any(len(exact_json.split_documents(str(call.streamed))) > 1 for call in calls)
        for call in calls:
            if not call.has_no_arguments:
                self._finish(call)
            elif is_clean and not is_mixed_up:
                self._finish_without_arguments(call)
        self.abandon_all()

    def displace(self, call: Block) -> None:
        """Remember a call that lost its index to another block before it had arguments. Later pieces may be its own."""
        self._displaced.append(call)

    def came_too_late(self, block: Block, piece: str) -> None:
        """Withdraw a finished call if a piece that came after its end shows that its arguments are wrong."""
        if block not in self.for_client or not piece.strip(" \t\r\n{}"):
            return
        if block.whole_arguments == {}:
            self.withdraw([block], "its arguments came after it had finished without any")
        elif self._displaced and not str(block.streamed).startswith(piece):
            mixed_up, self._displaced = [*self._displaced, block], []
            self.withdraw(mixed_up, "its arguments cannot be told from those of another call at the same index")

    def withdraw(self, calls: list[Block], reason: str) -> None:
        """Make calls invalid for this reason, even those that have finished."""
        self._pending.unannounce(calls)
        for call in calls:
            self.forget(call)
            self._pending.send(call, call.blank() | {"extras": {WITHDRAWN: reason}})
            self._pending.announce(call)

    def _finish_without_arguments(self, call: Block) -> None:
        self._pending.send(call, delta_fragment(call.index, call.kind, "{}"))
        self._finish(call)

    def _finish(self, call: Block) -> None:
        del self._unfinished[call]
        if call in self.for_client and (call_id := call.fields.get("id")):
            self._settle_id(call, call_id)
        self._pending.announce(call)
        call.drop_parsed_arguments()

    def _settle_id(self, call: Block, given: str) -> None:
        """Change a finishing call's id if an earlier call has it, or if every answer would derive the same one."""
        is_alike_in_all_answers = not self._answer.id and ids.is_derived(given)
        wanted = ids.with_arguments(given, call.whole_arguments) if is_alike_in_all_answers else given
        if (final := self._used_ids.claim(wanted)) != given:
            self._pending.send(call, call.blank() | {"id": final})
