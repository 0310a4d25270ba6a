"""Turns a provider's answer back into the terms of the request that the client made."""

from collections.abc import Iterable, Mapping

from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, Draft, extras_of, to_block
from blockfold._data import exact_json
from blockfold._dialects._common import make
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.outbox import Outbox
from blockfold._transforms.descriptions import Transform
from blockfold._transforms.routes import Passage, Route
from blockfold._transforms.stage import Stage


class Restore(Transform):
    """`originals` has the name and the extras that a call gets, by the name that its tool was sent under.

    A call of `answer_tool` is the answer, and becomes its text.
    """

    def __init__(self, originals: Mapping[str, Fragment], answer_tool: str | None) -> None:
        self.originals = originals
        self.answer_tool = answer_tool

    def _stage(self) -> Stage:
        return _RestoringStage(self)


class _RestoringStage(Stage):
    """Routes each client call through `_Call`, and passes all other blocks on."""

    def __init__(self, restore: Restore) -> None:
        super().__init__()
        self._restore = restore

    def route(self, index: int, kind: str) -> Route:
        if kind in CLIENT_CALLS:
            return _Call(self.outbox, index, self._restore)
        return Passage(self.outbox, index, kind)

    def finish_reason(self, given: FinishReason) -> FinishReason:
        calls = [route for route in self.routes.values() if isinstance(route, _Call)]
        is_only_the_answer = calls and all(call.is_answer for call in calls)
        return "stop" if given == "tool_call" and is_only_the_answer else given


class _Call(Route):
    """Gives a call the name and kind that the client declared, or makes text of it if it holds the answer."""

    def __init__(self, outbox: Outbox, index: int, restore: Restore) -> None:
        super().__init__(outbox)
        self._restore = restore
        self._block = self.open(index, "tool_call_chunk")
        self._answer = Draft()
        self.is_answer = False

    def blocks(self) -> Iterable[Block]:
        return [self._block]

    def add(self, fragment: Fragment) -> None:
        name = fragment.get("name")
        if name and name == self._restore.answer_tool and not self.is_answer:
            self._become_text()
        if self.is_answer:
            self._answer.add(fragment)
            return
        if original := self._restore.originals.get(name or ""):
            extras = extras_of(fragment) | extras_of(original)
            fragment = fragment | original | ({"extras": extras} if extras else {})
        self.outbox.send(self._block, fragment)

    def _become_text(self) -> None:
        block, self.is_answer = self._block, True
        if block.fields:  # Its arguments have come before its name.
            self._answer.add(block.fragment())
            self.take_back([block])

    def write(self, piece: str) -> None:
        if self.is_answer:
            self._answer.rope("args").append(piece)
        else:
            self.append(self._block, piece)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if self._answer.fields:  # It goes out whole, since a stream and a body space the same arguments differently.
            args, self._answer = to_block(self._answer.fragment())["args"], Draft()
            self.outbox.send(self._block, make.text(args if isinstance(args, str) else exact_json.dumps(args)))
        if is_finished:
            self.outbox.announce(self._block)
