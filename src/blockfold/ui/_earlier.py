"""What the page holds from before a response."""

from collections.abc import Iterable
from itertools import takewhile

from blockfold._data import get
from blockfold._messages.message import Message, blocks_of
from blockfold.ui._record import DENIED, PAGE_IDS


class Earlier:
    """What the page holds already, which a new response must not clash with."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str | None] = set()
        self.extend(history)

    def extend(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.messages.append(message)
            self.call_ids.update(block.get("id") for block in blocks_of(message) if "name" in block)

    @property
    def ends_in_mid_turn(self) -> bool:
        return bool(self.messages) and self.messages[-1].role in ("assistant", "tool")

    def page_id(self, call_id: str | None) -> str:
        """The id by which the page knows a call of the last answer. It has told us, if the user approved the call."""
        answer = next((message for message in reversed(self.messages) if message.role == "assistant"), None)
        known = get.side_obj(answer.metadata, PAGE_IDS) if answer else {}
        return str(known.get(call_id or "") or call_id or "")

    def denials(self) -> list[tuple[str, str]]:
        """The page's id of each call that the user has just denied, and the result that the model is given."""
        results = takewhile(lambda message: message.role == "tool", reversed(self.messages))
        return [(result.metadata[DENIED], result.text) for result in results if DENIED in result.metadata][::-1]
