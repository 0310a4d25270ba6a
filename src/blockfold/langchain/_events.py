"""Reads the events of `astream`, in any mode, and of `astream_events`, in versions 2 and 3, as signals."""

from collections.abc import Iterator
from dataclasses import asdict, is_dataclass
from typing import Any

from langchain_core import messages as lc

from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._runs.data import Data
from blockfold.langchain._messages import copied
from blockfold.langchain._signals import CallEnded, Piece, Signal, TaskEnded
from blockfold.langchain._state import SeenMessages, as_message, messages_in

_MODES = ("messages", "custom", "updates", "values", "tasks")
_UNFINISHED_EVENTS = ("message-start", "content-block-start", "content-block-delta", "content-block-finish")
_ANSWER_EVENTS = (*_UNFINISHED_EVENTS, "message-finish", "error")
_UNSTREAMED_TAG = "nostream"  # An application puts this on a model whose answer the user is not to see.
_HIDDEN_TAG = "langsmith:hidden"


class EventReader:
    """Gives the signals for each event of one source, and knows at the end whether the source could be read."""

    def __init__(self) -> None:
        self._callbacks = _CallbackReader()
        self._seen = SeenMessages()
        self._namespaces: set[tuple[str, ...]] = set()  # The graphs whose first state has come.
        self._interrupt_ids: set[str] = set()
        self.first_kind: str | None = None  # The name of the first event's type, for an error.
        self._has_content = False
        self._names_modes = False
        self._state_has_answer = False

    def read(self, event: object) -> list[Signal]:
        self.first_kind = self.first_kind or type(event).__name__
        signals = list(self._signals(event))
        self._has_content |= any(not isinstance(signal, (CallEnded, TaskEnded)) for signal in signals)
        return signals

    @property
    def unreadable_kind(self) -> str | None:
        """The type of the first event, if there were events and none could be read.

        A graph may have nothing to say, and then gives only the events of its other modes. That is no fault, unless
        those show an answer, which means that the mode "messages" was not asked for.
        """
        had_nothing_to_say = (self._names_modes or self._callbacks.has_nodes) and not self._state_has_answer
        return None if self._has_content or had_nothing_to_say else self.first_kind

    def _signals(self, event: Any) -> Iterator[Signal]:
        match event:
            case Data():
                yield event
            case lc.BaseMessage():
                yield _message_signal(event, {})
            case {"event": str(), "run_id": _, "data": _}:
                yield from self._callback(event)
            case {"event": str(name)} if name in _ANSWER_EVENTS:  # A model's own stream, in version 3.
                yield from _answer_event(event, {})
            case {"type": "event", "method": str(mode), "params": dict(params)}:  # A graph's, in version 3.
                yield from self._version_3(mode, params)
            case {"type": str(mode), "ns": namespace, "data": data}:  # `astream(version="v2")`.
                yield from self._interrupts(event.get("interrupts"))
                yield from self._mode(mode, data, namespace)
            case {"__interrupt__": interrupts}:
                yield from self._interrupts(interrupts)
            case [first, dict(metadata)] if message := as_message(first):
                yield _message_signal(message, metadata)
            case [str(mode), data]:
                yield from self._mode(mode, data, ())
            case [tuple(namespace), str(mode), data]:
                yield from self._mode(mode, data, namespace)
            case [tuple(), data]:  # One mode, with `subgraphs=True`.
                yield from self._signals(data)

    def _mode(self, mode: str, data: Any, namespace: Any) -> Iterator[Signal]:
        """The signals of an event that names its stream mode."""
        self._names_modes |= mode in _MODES
        match mode, data:
            case "messages", [{"event": str(name)} as event, dict(metadata)] if name in _ANSWER_EVENTS:
                yield from _answer_event(event, metadata)
            case "messages", [first, dict(metadata)] if message := as_message(first):
                yield _message_signal(message, metadata)
            case "custom", Data():
                yield data
            case "custom", [first, dict(metadata)] if message := as_message(first):  # A node relays another graph.
                yield _message_signal(message, metadata)
            case "updates" | "values", {"__interrupt__": interrupts}:
                yield from self._interrupts(interrupts)
            case "updates", dict():
                self._note_answers([message for output in data.values() for message in self._seen.add(output)])
            case "values", _:
                self._note_answers(self._new_in_state(data, namespace))
            case "tasks", {"id": str(task_id), "result": result}:
                self._note_answers(self._seen.add(result))
                yield TaskEnded(task_id, frozenset(message.id for message in messages_in(result)))

    def _version_3(self, mode: str, params: JSON) -> Iterator[Signal]:
        """Version 3 leaves tool results out of its mode "messages", so they are taken from the state."""
        data, namespace = params.get("data"), params.get("namespace")
        if mode == "values":
            self._names_modes = True
            yield from (each for each in self._new_in_state(data, namespace) if isinstance(each, lc.ToolMessage))
        elif mode in ("messages", "custom"):
            yield from self._mode(mode, data, namespace)
        yield from self._interrupts(params.get("interrupts"))

    def _callback(self, event: JSON) -> Iterator[Signal]:
        """In version 2 the outermost run also streams what `astream` would give. Its messages would be repeats."""
        yield from self._callbacks.read(event)
        if event["event"] == "on_chain_stream" and not event.get("parent_ids"):
            yield from (each for each in self._signals(event["data"].get("chunk")) if isinstance(each, Data))

    def _new_in_state(self, state: object, namespace: Any) -> list[lc.BaseMessage]:
        """The messages that a graph has added. Those of its first state are the history."""
        graph = tuple(namespace or ())
        is_first = graph not in self._namespaces
        self._namespaces.add(graph)
        new = self._seen.add(state)
        return [] if is_first else new

    def _note_answers(self, messages: list[lc.BaseMessage]) -> None:
        self._state_has_answer |= any(isinstance(message, lc.AIMessage) for message in messages)

    def _interrupts(self, interrupts: Any) -> Iterator[Data]:
        """Each interrupt once, though a subgraph and its parent both report it. A remote graph gives it as a dict."""
        for interrupt in interrupts or ():
            fields = interrupt if isinstance(interrupt, dict) else {"id": interrupt.id, "value": interrupt.value}
            interrupt_id = str(fields.get("id"))
            if interrupt_id not in self._interrupt_ids:
                self._interrupt_ids.add(interrupt_id)
                yield Data("interrupt", {"id": interrupt_id, "value": _as_json(fields.get("value"))}, id=interrupt_id)


class _CallbackReader:
    """Version 2 reports every runnable. This picks from it what LangGraph's mode "messages" would give."""

    def __init__(self) -> None:
        self._seen = SeenMessages()
        self._streaming: set[str] = set()  # The model calls that have given a piece and have not ended.
        self._tasks: set[str] = set()

    @property
    def has_nodes(self) -> bool:
        return bool(self._tasks)

    def read(self, event: JSON) -> Iterator[Signal]:
        name, data, tags = event["event"], event["data"], event.get("tags") or ()
        metadata = get.optional_obj(event, "metadata")
        is_node = "langgraph_node" in metadata and event.get("name") == metadata["langgraph_node"]
        if name == "on_custom_event":
            if isinstance(data, Data):
                yield data
        elif name.startswith("on_chat_model_"):
            if _UNSTREAMED_TAG not in tags:
                yield from self._model(name, data, str(event["run_id"]), metadata)
        elif name == "on_tool_end":
            # A node may change a tool's result, so its own output counts wherever the source has the node's events.
            if task_id_of(metadata) not in self._tasks:
                yield from (each for each in self._seen.add(data.get("output")) if isinstance(each, lc.ToolMessage))
        elif is_node and _HIDDEN_TAG not in tags:
            yield from self._node(name, data, task_id_of(metadata), tags)

    def _model(self, name: str, data: JSON, run_id: str, metadata: JSON) -> Iterator[Signal]:
        if name == "on_chat_model_stream" and isinstance(data.get("chunk"), lc.AIMessageChunk):
            self._streaming.add(run_id)
            yield Piece(data["chunk"], metadata, run_id)
        elif name in ("on_chat_model_end", "on_chat_model_error"):
            answers = self._seen.add(data.get("output"))
            if run_id in self._streaming:
                self._streaming.remove(run_id)
                yield CallEnded(run_id, has_failed=name == "on_chat_model_error")
            else:  # The model cannot stream, or its answer was cached.
                yield from answers

    def _node(self, name: str, data: JSON, task_id: str, tags: Any) -> Iterator[Signal]:
        if name == "on_chain_start":
            self._tasks.add(task_id)
            self._seen.add(data.get("input"))
        elif name in ("on_chain_end", "on_chain_error"):
            if any(tag.startswith("graph:step:") for tag in tags):  # A runnable within a node may have the node's name.
                yield TaskEnded(task_id)
            yield from self._seen.add(data.get("output"))


def task_id_of(metadata: JSON) -> str:
    """The id of the node's task, which ends a namespace such as `agent:1f|model:2e`. Each try has the same."""
    return get.text(metadata, "langgraph_checkpoint_ns").rpartition(":")[2]


def _message_signal(message: lc.BaseMessage, metadata: JSON) -> Signal:
    return Piece(message, metadata) if isinstance(message, lc.AIMessageChunk) else message


def _answer_event(event: JSON, metadata: JSON) -> Iterator[Signal]:
    """The signals for one event of an answer in version 3."""
    run_id = get.text(metadata, "run_id")
    if event["event"] != "error":
        yield Piece(event, metadata, run_id)
    if event["event"] not in _UNFINISHED_EVENTS:
        yield CallEnded(run_id, has_failed=event["event"] == "error")


def _as_json(value: Any) -> Any:
    """An interrupt's value as JSON data, or else as text, since it may be any object."""
    try:
        return copied(asdict(value) if is_dataclass(value) and not isinstance(value, type) else value)
    except TypeError:
        return str(value)
