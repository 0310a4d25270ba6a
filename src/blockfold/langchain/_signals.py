"""What the events of LangChain and LangGraph say, whichever mode or version has spelled them."""

from dataclasses import dataclass

from langchain_core import messages as lc

from blockfold._json.exact_json import JSON
from blockfold._runs.data import Data


@dataclass(frozen=True)
class Piece:
    """A part of a model's answer: a chunk, or an event of version 3.

    Only `astream_events` names the call, in `run_id`. `metadata` is LangGraph's, and says which node made the call.
    """

    part: lc.AIMessageChunk | JSON
    metadata: JSON
    run_id: str | None = None


@dataclass(frozen=True)
class CallEnded:
    """A model call whose pieces have been given has completed its answer, or has failed."""

    run_id: str
    has_failed: bool = False


@dataclass(frozen=True)
class TaskEnded:
    """A node has ended, and with it its model calls. `kept_ids` are those of the messages that it returned."""

    task_id: str
    kept_ids: frozenset[str | None] = frozenset()


Signal = Piece | CallEnded | TaskEnded | lc.BaseMessage | Data
