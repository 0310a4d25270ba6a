"""`encode`: a stream, a run or a message as the response of a provider's API."""

from collections.abc import Callable
from typing import Any

from blockfold._chunks.chunk import Chunk
from blockfold._chunks.names import TargetName
from blockfold._contracts.failure import Failure
from blockfold._errors import BlockfoldError
from blockfold._gateway.answer_writer import AnswerWriter, Options
from blockfold._gateway.encoder import checked_answer, failure_of, text_for_client
from blockfold._messages.message import Message, chunk_of
from blockfold._runs.broadcast import may_be_run
from blockfold._runs.items import Discard, Nested, RunItem
from blockfold._runs.transcript import Transcript
from blockfold._serving.response import EventProtocol, EventStream


def encode(
    source: Any,
    dialect: TargetName,
    *,
    model: str | None = None,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    verbatim: bool = False,
    live_arguments: bool = False,
) -> EventStream:
    """The bytes and headers of a streamed response in that provider's format. It is the inverse of `stream`.

    `source` is a `Message`, or anything that `ui.vercel` takes. A `Run` goes out as one answer, with only those calls
    that it has left open. `error_text` words a failure for the client. The other arguments are those of `Encoder`.

    ```python
    events = encode(response, "openai-chat")
    await events.ready()  # An early failure is raised here, where to_error can still make it an HTTP status.
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    if isinstance(source, Message):
        source = [chunk_of(checked_answer(source))]
    writer = AnswerWriter(dialect, Options(model, verbatim, live_arguments), is_run=may_be_run(source))
    return EventStream(source, _ProviderFormat(writer), keepalive, error_text or text_for_client)


class _ProviderFormat(EventProtocol):
    """Lets an `EventStream` write a provider's format, by passing each item to an `AnswerWriter`."""

    def __init__(self, writer: AnswerWriter) -> None:
        self._writer = writer
        self._sub_agents = Transcript()  # Only their tokens go out.

    def start(self) -> bytes:
        return b""

    def write(self, item: RunItem, cursor: int) -> bytes:
        if isinstance(item, (Chunk, Message, Discard)):
            self._writer.add(item)
        if isinstance(item, Nested) or (isinstance(item, Message) and item.role == "tool"):
            self._sub_agents.add(item)
        return self._writer.take()

    def keep_alive(self) -> bytes:
        return self._writer.keep_alive()

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        failure = None if error is None else failure_of(error, lambda _: error_text)
        if was_stopped:
            failure = Failure("The run was stopped before it was complete.")
        self._writer.steps.add_usage(self._sub_agents.usage)
        self._writer.end(failure)
        return self._writer.take()
