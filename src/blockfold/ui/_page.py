"""What the AI SDK's protocol and AG-UI share: they listen to the walker, and name each call once."""

from abc import abstractmethod
from binascii import crc32
from os import urandom

from blockfold._chunks.fragments import MEDIA_TYPES
from blockfold._chunks.types import Fragment, Note
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import ids
from blockfold._dialects._common.listener import Call, Listener
from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import BlockfoldError
from blockfold._writing.walker import Walker
from blockfold.ui._response import Protocol, frame


class Page(Protocol, Listener):
    is_page = True

    def __init__(self, run_id: str | None) -> None:
        self.walker = Walker(self)
        self._unique = f"{crc32(run_id.encode(errors='replace')):08x}" if run_id else urandom(4).hex()
        self._calls: dict[str | None, Call] = {}
        self._frames: list[bytes] = []

    def send(self, *events: JSON) -> None:
        self._frames += map(frame, events)

    def _take(self) -> bytes:
        data = b"".join(self._frames)
        self._frames.clear()
        return data

    def write(self, chunk: Chunk, cursor: int) -> bytes:
        self.walker.add(chunk)
        return self._take()

    def end(self, error: BlockfoldError | None, error_text: str) -> bytes:
        self.walker.end()
        return self._take() + self.finish(error, error_text)

    def call_starts(self, call: Call) -> None:
        if ids.is_derived(call.id) and "id" not in self.walker.fold.facts:  # An equal call in another turn has it too.
            call.id = f"{call.id}_{self._unique}"
        if call.id in self._calls:
            call.id = f"{call.id}_{call.index}"
        self._calls[call.id] = call
        self.show_call(call)

    def call_ends(self, call: Call, block: Fragment) -> None:
        self._calls.setdefault(block.get("id"), call)  # Its result knows it by its final id.
        self.show_arguments(call, block)

    def call_is_withdrawn(self, call: Call, reason: str) -> None:
        self.show_result(call, {"status": "error", "output": reason})

    def annotation(self, index: int, annotation: Note) -> None:
        if annotation.get("type") == "citation":
            self.show_citation(annotation)

    def whole_block(self, index: int, block: Fragment) -> None:
        if block["type"] in MEDIA_TYPES:
            self.show_file(block)
        elif block["type"] == "server_tool_result" and (call := self._calls.get(block.get("tool_call_id"))):
            self.show_result(call, block)

    @abstractmethod
    def show_call(self, call: Call) -> None: ...

    @abstractmethod
    def show_arguments(self, call: Call, block: Fragment) -> None: ...

    @abstractmethod
    def show_result(self, call: Call, block: Fragment) -> None: ...

    @abstractmethod
    def show_citation(self, citation: Note) -> None: ...

    @abstractmethod
    def show_file(self, block: Fragment) -> None: ...

    @abstractmethod
    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes: ...
