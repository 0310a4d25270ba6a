"""An engine with transforms after it. Whoever holds it sees only their result."""

from typing import Any

from blockfold._chunks.chunk import Chunk
from blockfold._decode.engine import Engine
from blockfold._decode.fast_path import FastPath
from blockfold._errors import BlockfoldError, LimitError, ProviderError
from blockfold._messages.accumulator import LiveValues
from blockfold._messages.message import Message, message_of
from blockfold._transforms.stage import Stage


class TransformedEngine:
    """Passes an engine's chunks through the stages. It stands in for `Engine`, so other streams pay nothing for it."""

    def __init__(self, engine: Engine, stages: list[Stage]) -> None:
        self._engine = engine
        self._stages = stages
        self._hiding = [stage for stage in self._stages if stage.may_hide_text]
        engine.quotes_input = not self._hiding
        self.fold = self._stages[-1].pending.fold
        self.live = LiveValues(self.fold)
        self.is_over = False
        self.error: BlockfoldError | None = None
        self.fast_path: FastPath | None = None
        self.warn = engine.warn
        self.expect_frames = engine.expect_frames
        self.tell_request = engine.tell_request
        self.sdk_has_failed = engine.sdk_has_failed

    @property
    def message(self) -> Message:
        return message_of(self.fold)

    @property
    def has_ended(self) -> bool:
        return self._engine.has_ended

    @property
    def has_finish_reason(self) -> bool:
        return self._engine.has_finish_reason

    def enter_step(self, step: int) -> None:
        self._engine.enter_step(step)

    def feed(self, data: Any) -> list[Chunk]:
        return self._transformed(self._engine.feed(data))

    def read_whole(self, data: Any) -> list[Chunk]:
        return self._transformed(self._engine.read_whole(data))

    def end(self, broken: BlockfoldError | None = None) -> list[Chunk]:
        return self._transformed(self._engine.end(broken))

    def fail(self, error: BlockfoldError) -> list[Chunk]:
        return self._transformed(self._engine.fail(error))

    def stop(self) -> list[Chunk]:
        return self._transformed(self._engine.stop())

    def _transformed(self, chunks: list[Chunk]) -> list[Chunk]:
        engine = self._engine
        self.fast_path = engine.fast_path
        for stage in self._stages:
            taken, chunks = chunks, []
            try:
                for chunk in taken:
                    chunks += stage.feed(chunk)
                if engine.is_over:
                    chunks += stage.close()
            except LimitError as error:  # Only `Markup` fails by itself.
                engine.fail(error)
                chunks += stage.give_up()
            except BaseException:  # From the user's own code. What the stages still hold has not been through it.
                self._stages = []
                engine.stop()
                self._note_the_end()
                raise
        if engine.is_over:
            self._note_the_end()
        return chunks if self._stages else []

    def _note_the_end(self) -> None:
        self.is_over, self.fast_path = True, None
        if error := self._engine.error:
            if isinstance(error, ProviderError) and self.error is None:
                for stage in self._hiding:
                    stage.hide_text_in(error)
            error.partial = self.message
            self.error = error
