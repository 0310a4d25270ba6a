"""One transform at work on one stream. It keeps the laws that all transforms share."""

from abc import ABC, abstractmethod

from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks.chunk import Chunk, Delta, finished_in, fragments_of
from blockfold._chunks.fragment_types import CUT_SHORT, FinishReason, Fragment
from blockfold._chunks.fragments import CLIENT_CALLS
from blockfold._errors import ProviderError, withhold_words
from blockfold._json.exact_json import JSON
from blockfold._transforms.hiding import split_metadata
from blockfold._transforms.routes import DeadEnd, Passage, Route


class Stage(ABC):
    """Sends each block down a route of its own, and holds the finish reason until the routes have had their say."""

    def __init__(self, may_hide_text: bool = False) -> None:
        self.pending = PendingChunk()
        self.may_hide_text = may_hide_text
        self.has_hidden_text = False  # Some was replaced or dropped.
        self.routes: dict[int, Route] = {}
        self._routes_by_place: dict[tuple[int, str], Route] = {}
        self._kinds: dict[int, str] = {}
        self._unended: dict[int, bool] = {}  # The blocks that may hold something back, and whether each has finished.
        self._finished: set[int] = set()
        self._reason: FinishReason | None = None
        self._doubtful_metadata: JSON = {}  # It may quote the text, so it waits until it is known if any was hidden.
        self._step = 0

    @abstractmethod
    def route(self, index: int, kind: str) -> Route:
        """The route for a new block."""

    def would_hide(self, value: object) -> bool:
        """Whether this data holds text that the transform hides, although the answer's own text may have had none."""
        return False

    def without_hidden_text(self, words: str) -> str | None:
        """A provider's words with nothing in them that the transform hides, or None if it cannot tell."""
        return None

    def hide_text_in(self, error: ProviderError) -> None:
        """An error's body may be the event that held the text, and its words may quote that."""
        if self.has_hidden_text or self.would_hide([error.message, error.body]):
            withhold_words(error, None if self.has_hidden_text else self.without_hidden_text(error.message))

    def flush(self) -> None:  # noqa: B027
        """The routes have ended. Send whatever the stage itself has held back."""

    def feed(self, chunk: Chunk) -> list[Chunk]:
        pending = self.pending
        if type(chunk) is Delta and (route := self._routes_by_place.get(chunk.place)):  # The hot path.
            route.write(chunk.piece)
            pieces = pending.pieces
            if len(pieces) == 2 and pieces[0][0] is pieces[1][0]:  # What was held, and the news. One piece is cheaper.
                pieces[:] = [(pieces[0][0], pieces[0][1] + pieces[1][1])]
            if chunk.usage is not None:
                pending.fold.facts["usage"] = pending.facts["usage"] = chunk.usage
            return pending.take(chunk.step)
        self._step = chunk.step
        self._pass_facts(chunk)
        for fragment in fragments_of(chunk):
            self._add(fragment)
        for block in finished_in(chunk):
            self._finish(block["index"])
        if chunk.complete:
            self._close(is_complete=True)
        return pending.take(chunk.step)

    def close(self) -> list[Chunk]:
        """The input is over, perhaps with a failure."""
        self._close(is_complete=False)
        return self.pending.take(self._step)

    def give_up(self) -> list[Chunk]:
        """A route has met a limit. What came before it goes out."""
        self._unended.clear()
        self._reason = None
        return self.close()

    def _pass_facts(self, chunk: Chunk) -> None:
        pending = self.pending
        for name in ("id", "model", "dialect", "usage"):
            if (value := getattr(chunk, name)) is not None:
                pending.fold.facts[name] = pending.facts[name] = value
        self._reason = chunk.finish_reason or self._reason
        if chunk.paused:
            pending.fold.facts["paused"] = pending.facts["paused"] = True
        metadata = chunk.metadata
        if metadata and self.may_hide_text:
            metadata, doubtful = split_metadata(metadata)
            self._doubtful_metadata |= doubtful
        self._note(metadata)
        for warning in chunk.warnings:
            self.warn(warning)

    def _note(self, metadata: JSON) -> None:
        self.pending.fold.metadata.update(metadata)
        self.pending.metadata.update(metadata)

    def warn(self, warning: str) -> None:
        self.pending.fold.warnings.append(warning)
        self.pending.warnings.append(warning)

    def _add(self, fragment: Fragment) -> None:
        index, kind = fragment["index"], fragment["type"]
        route = self.routes.get(index)
        if route is None:
            self._end_finished_blocks()
            route = self._start(index, kind)
        elif fragment.get("replace"):
            route.take_back(route.blocks())
            self._routes_by_place.pop((index, self._kinds[index]), None)
            route = self._start(index, kind)
        route.add(fragment)
        if index in self._finished and index not in self._unended:  # Citations and signatures may come late.
            route.end(is_finished=False, is_cut=False)

    def _start(self, index: int, kind: str) -> Route:
        route = self.routes[index] = self._routes_by_place[index, kind] = self.route(index, kind)
        self._kinds[index] = kind
        self._unended[index] = False
        self._finished.discard(index)
        return route

    def waits_for_the_reason(self, route: Route) -> bool:
        """Whether the route must know if the model was cut short. Some formats tell that after the block's end."""
        return False

    def _finish(self, index: int) -> None:
        route = self.routes.get(index)
        if route is None:
            return
        self._finished.add(index)
        self._routes_by_place.pop((index, self._kinds[index]), None)
        if self.waits_for_the_reason(route) and index == next(reversed(self.routes)):
            self._unended[index] = True
        else:
            self._unended.pop(index, None)
            route.end(is_finished=True, is_cut=False)

    def _end_finished_blocks(self) -> None:
        """Another block begins, so the model was not cut short in the last one."""
        last = next(reversed(self.routes), None)
        if last is not None and self._unended.get(last):
            del self._unended[last]
            self.routes[last].end(is_finished=True, is_cut=False)

    def _close(self, is_complete: bool) -> None:
        unended, self._unended = self._unended, {}
        is_cut = self._reason in CUT_SHORT or not (is_complete or self._reason)
        last = next(reversed(self.routes), None)
        for index, is_finished in unended.items():
            self.routes[index].end(is_finished, is_cut and index == last)
        self.flush()
        doubtful, self._doubtful_metadata = self._doubtful_metadata, {}
        if not self.has_hidden_text:
            self._note({key: value for key, value in doubtful.items() if not self.would_hide(value)})
        pending = self.pending
        if self._reason:
            pending.fold.facts["finish_reason"] = pending.facts["finish_reason"] = self.finish_reason(self._reason)
            self._reason = None
        if is_complete:
            pending.fold.facts["complete"] = pending.facts["complete"] = True

    def finish_reason(self, given: FinishReason) -> FinishReason:
        return given


class DroppingStage(Stage):
    """The work of `Drop`."""

    def __init__(self, kinds: frozenset[str]) -> None:
        super().__init__(may_hide_text=True)
        self._dropped = kinds

    def route(self, index: int, kind: str) -> Route:
        if kind not in self._dropped:
            return Passage(self.pending, index, kind)
        self.has_hidden_text = True
        return DeadEnd(self.pending)

    def finish_reason(self, given: FinishReason) -> FinishReason:
        drops_calls = self._dropped.issuperset(CLIENT_CALLS)
        return "stop" if given == "tool_call" and drops_calls else given
