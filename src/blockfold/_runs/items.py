"""What a run yields beside chunks, messages and data, and how any of its items is opened again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from blockfold._chunks import shapes, stored
from blockfold._chunks.chunk import Chunk, total
from blockfold._chunks.stored import DiscardRecord
from blockfold._messages.message import Message
from blockfold._runs.data import Data


@dataclass(frozen=True)
class Discard:
    """Yield this in a run to take back its last step. That step's tokens still count.

    It leaves a step whose calls have results, since those tools have run, and a paused one. To take back such a step
    or an earlier one, with its results, name it in `step`. The run's reader gets one whose `step` says which it was.

    A second bare `Discard` in a row does nothing. Other readers get these:

    - `useChat` 7: the step's parts leave the message.
    - `useChat` 6, or for an earlier step or a sub-agent's: the parts stay, and a `data-blockfold-discarded` part
      follows. Hide each part whose `toolCallId` or `providerMetadata.blockfold.part` is in its `data.parts`.
    - AG-UI: each of the step's messages becomes an activity of the type `blockfold-discarded`.
    - A broadcast, Redis and `ui.chunks`: a `Discard` with the step's number.
    - A gateway's client: a provider's format cannot take text back, so a blank line follows it. The step's calls are
      left out. An earlier step stays.

    ```python
    async def turn():
        yield Message("At n", complete=False)
        yield Discard()
        yield Message("At noon.")


    assert await Run(turn()).collect() == [Message("At noon.")]
    ```
    """

    __module__ = "blockfold"
    step: int | None = field(default=None, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON data, with a format version."""
        return stored.store("discard", DiscardRecord(step=self.step), DiscardRecord, version=3)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Discard":
        """Open what `to_dict()` gave. Damaged data and newer formats raise `InvalidDataError`."""
        return cls(**stored.opened(data, "discard", DiscardRecord))


@dataclass(frozen=True)
class Nested:
    """An item of a tool that is itself a stream or a run. `within` has the ids of its calls, outermost first.

    ```pycon
    >>> nested = Nested(("call_1",), Chunk([{"type": "text", "text": "Noon.", "index": 0}]))
    >>> Nested.from_dict(nested.to_dict()).item.text
    'Noon.'

    ```
    """

    __module__ = "blockfold"
    within: tuple[str, ...]
    item: Chunk | Message | Data | Discard

    def to_dict(self) -> dict[str, Any]:
        """The item's own `to_dict()`, with `within` added."""
        record = self.item.to_dict()
        return record | {"version": max(record["version"], 3), "within": list(self.within)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Nested":
        """Open what `to_dict()` gave. Damaged data and newer formats raise `InvalidDataError`."""
        within = data.get("within") if isinstance(data, dict) else None
        if not within or not shapes.fits(within, list[str]):
            raise stored.damaged("nested item", "it has no list of call ids in 'within'")
        return cls(tuple(within), _own_item_of({key: value for key, value in data.items() if key != "within"}))


RunItem = Chunk | Message | Data | Discard | Nested  # What a run yields.


def item_of(record: Mapping[str, Any]) -> RunItem:
    return Nested.from_dict(record) if "within" in record else _own_item_of(record)


def _own_item_of(record: Mapping[str, Any]) -> Chunk | Message | Data | Discard:
    kind = record.get("type")
    if kind == "message":
        return Message.from_dict(record)
    if kind == "data":
        return Data.from_dict(record)
    return Discard.from_dict(record) if kind == "discard" else Chunk.from_dict(record)


def under(call_id: str, item: RunItem) -> Nested:
    if isinstance(item, Nested):
        return Nested((call_id, *item.within), item.item)
    return Nested((call_id,), item)


def one_level_up(nested: Nested) -> RunItem:
    """The item as its tool has yielded it."""
    return Nested(nested.within[1:], nested.item) if nested.within[1:] else nested.item


def nested_step(item: RunItem) -> tuple[tuple[str, ...], int] | None:
    """For a tool's chunk, what it has in common with those that it adds up with."""
    if isinstance(item, Nested) and isinstance(item.item, Chunk):
        return item.within, item.item.step
    return None


def nested_total(items: Iterable[Any]) -> Nested:
    """The sum of a tool's chunks of one step."""
    first, *more = items
    return Nested(first.within, total([first.item, *(nested.item for nested in more)]) if more else first.item)
