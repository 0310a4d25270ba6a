"""`Data`, the application's own part of a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from blockfold._chunks import stored
from blockfold._chunks.stored import DataRecord
from blockfold._json import exact_json


class Data:
    """Progress or data that a run sends to the browser. It never goes to a provider.

    `value` is any JSON, and is copied. A later `Data` with the same `id` replaces this one. The run keeps it in
    the metadata of its messages, so it is there after a reload, unless it is `transient`.

    ```pycon
    >>> progress = Data("search", {"done": 3, "of": 9}, id="search-1")
    >>> Data.from_dict(progress.to_dict()) == progress
    True

    ```
    """

    __module__ = "blockfold"
    transient = False  # For older pickles.

    def __init__(self, name: str, value: Any, *, id: str | None = None, transient: bool = False) -> None:
        if not isinstance(name, str) or not name or not isinstance(id, (str, type(None))):
            raise ValueError("name is a string that is not empty, and id is a string or None")
        self.name = name
        self.value = exact_json.plain(value)
        self.id = id
        self.transient = bool(transient)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Data):
            return NotImplemented
        return (self.name, self.value, self.id, self.transient) == (other.name, other.value, other.id, other.transient)

    def __repr__(self) -> str:
        transient = ", transient=True" if self.transient else ""
        return f"Data({self.name!r}, {exact_json.shortened(self.value)!r}, id={self.id!r}{transient})"

    def to_dict(self) -> dict[str, Any]:
        """The part as plain JSON data, with a format version."""
        record = DataRecord(name=self.name, value=self.value, id=self.id)
        if self.transient:
            record["transient"] = True
        return stored.store("data", record, DataRecord, version=4 if self.transient else 2)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Data:
        """Open what `to_dict()` gave. Damaged data and newer formats raise `InvalidDataError`."""
        record: DataRecord = stored.opened(data, "data", DataRecord)
        if not record["name"]:
            raise stored.damaged("data", "its name is empty")
        return cls(**record)
