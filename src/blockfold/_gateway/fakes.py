"""`fake_stream`, for the tests of an application."""

from collections.abc import Iterator

from blockfold._chunks import make
from blockfold._chunks.chunk import Chunk
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, PROSE_TYPES, delta_fragment, streamed_text, with_text, without
from blockfold._chunks.names import TargetName
from blockfold._gateway.answer_writer import AnswerWriter, Options
from blockfold._gateway.encoder import checked_answer, failure_of, own_words
from blockfold._messages.message import Message, blocks_of, origin_of


def fake_stream(
    message: Message | str,
    dialect: TargetName,
    *,
    size: int = 4,
    after: int | None = None,
    error: Exception | None = None,
) -> bytes:
    """The bytes in which a provider would stream this answer, `size` characters at a time.

    With `after`, only that many deltas come. Then the stream is cut off, or it fails with `error` if one is given.

    ```python
    assert stream_sync(fake_stream("At noon.", "anthropic")).collect().text == "At noon."
    ```
    """
    if size < 1 or (after is not None and after < 0):
        raise ValueError("size is a whole number from 1 up, and after is one from 0 up")
    answer = checked_answer(Message(message) if isinstance(message, str) else message)
    writer = AnswerWriter(dialect, Options(verbatim=True, live_arguments=True, has_seals=False))
    add = writer.walker.add
    metadata = ({"finish_reason": "pause_turn"} if answer.paused else {}) | answer.metadata
    add(Chunk(id=answer.id, model=answer.model, dialect=origin_of(answer) or writer.dialect, metadata=metadata))
    deltas = 0
    for chunk, is_delta in _chunks(answer, size):
        if deltas == after:
            break
        add(chunk)
        deltas += is_delta
    if error:
        writer.end(failure_of(error, own_words))
    elif after is None and answer.complete:
        add(Chunk(usage=answer.usage, finish_reason=answer.finish_reason, paused=answer.paused, complete=True))
        writer.end(None)
    return writer.take()


def _chunks(answer: Message, size: int) -> Iterator[tuple[Chunk, bool]]:
    """Each chunk, and whether it is a delta."""
    for index, block in enumerate(blocks_of(answer)):
        whole: Fragment = block | {"index": index}
        if block["type"] in PROSE_TYPES:
            opening, text = with_text(whole, ""), streamed_text(block)
        elif block["type"] in CLIENT_CALLS:
            opening = without(whole, "error") | {"type": "tool_call_chunk", "args": ""}
            text = make.arguments(block["args"])
        else:
            opening, text = whole, ""
        yield Chunk([opening]), False
        for start in range(0, len(text), size):
            yield Chunk([delta_fragment(index, opening["type"], text[start : start + size])]), True
        if block["type"] != "invalid_tool_call":
            yield Chunk(finished=[whole]), False
