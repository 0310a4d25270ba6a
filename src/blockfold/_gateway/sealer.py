"""Decides when an answer that is being written needs a seal, and what is new for each. `seals.py` has the format."""

from itertools import islice

from blockfold import _dialects
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, extras_of, is_blank, is_signed, with_text
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.api import Api
from blockfold._contracts.encoder import Seal, Stretch
from blockfold._json.exact_json import JSON
from blockfold._requests import seals
from blockfold._requests.allowlist import allowed_facts

_MOST_WATCHED = 32


class Sealer:
    """Remembers what the seals of one answer have held so far."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._stretches: dict[int, Stretch] = {}  # The first that went out of each prose block.
        self._calls: dict[int, tuple[Fragment, int]] = {}  # As each went out, and its number.
        self._sealed: dict[int, JSON] = {}
        self._seen = 0  # How many blocks there were at the last call.
        self._watched: set[int] = set()  # The latest of them that are no calls, whose signature may come late.
        self._is_signed = False
        self._has_reasoning = False

    def prose_begins(self, index: int, stretch: Stretch) -> None:
        self._stretches.setdefault(index, stretch)
        self._has_reasoning |= stretch.kind == "reasoning"

    def call_begins(self, index: int, call: Fragment) -> None:
        self._calls[index] = call, len(self._calls)

    def for_call(self, index: int, is_native: bool) -> Seal:
        """The seal that goes with this call: what is new since the last one, unless the call itself says all that."""
        news = self._news(list(self._unsettled(index)))
        if not news or not self._is_wanted(is_native):
            return Seal()
        says_more_than_the_call = news.keys() != {index} or "extras" in news[index]["block"] or not self._sealed
        return self._packed(news, is_native) if says_more_than_the_call else Seal()

    def for_the_end(self) -> Seal:
        """A last seal, for blocks that were first signed after the calls had gone out.

        A block whose signature has only changed since then needs none, since its provider takes the earlier one too.
        """
        if not self._calls:
            return Seal()
        news = self._news(list(self._fold.drafts))
        had = {index for index, entry in self._sealed.items() if is_signed(entry["block"])}
        is_needed = any(is_signed(entry["block"]) for index, entry in news.items() if index not in had)
        return self._packed(news, False) if is_needed else Seal()

    @property
    def _source(self) -> Api | None:
        name = self._fold.facts.get("dialect")
        return _dialects.api_named(name) if name in _dialects.NAMES else None

    @property
    def _is_required(self) -> bool:
        return self._is_signed or (self._source is not None and self._source.checks_own_calls)

    def _is_wanted(self, is_native: bool) -> bool:
        """In its own dialect, a client echoes unsigned reasoning by itself."""
        wants_reasoning = self._source is not None and self._source.wants_unsigned_reasoning
        return self._is_required or (self._has_reasoning and wants_reasoning and not is_native)

    def _unsettled(self, call_index: int) -> set[int]:
        """The blocks to look at for this call. Looking at all of them would be quadratic in the number of calls."""
        drafts = self._fold.drafts
        new = set(islice(reversed(drafts), len(drafts) - self._seen))
        self._seen = len(drafts)
        self._watched |= {index for index in new if drafts[index].fields.get("type") not in CLIENT_CALLS}
        looked_at = self._watched | {call_index}
        self._watched = set(sorted(self._watched)[-_MOST_WATCHED:])
        return looked_at

    def _news(self, indexes: list[int]) -> dict[int, JSON]:
        news = {}
        for index in indexes:
            entry = self._entry(index)
            if entry and entry != self._sealed.get(index):
                news[index] = entry
                self._is_signed |= is_signed(entry["block"])
        return news

    def _entry(self, index: int) -> JSON | None:
        draft, dialect = self._fold.drafts[index], self._fold.facts.get("dialect")
        if index in self._calls:
            call, number = self._calls[index]
            extras = dict(extras_of(draft.fields))
            extras.pop(DECLARED, None)  # A gateway's client echoes its own tool's namespace and kind.
            return seals.entry_of(call | {"extras": extras}, dialect, call_number=number)
        if draft.fields.get("type") in (None, *CLIENT_CALLS):
            return None
        block = draft.block()
        if is_blank(block):
            return None
        stretch = self._stretches.get(index)
        if stretch is None or block["type"] != "text":
            return seals.entry_of(block, dialect)
        # The client has a block that was split as several, of which the first takes the signature.
        return seals.entry_of(with_text(block, "".join(stretch.pieces)), dialect, stretch.at)

    def _packed(self, news: dict[int, JSON], is_native: bool) -> Seal:
        self._sealed |= news
        if not self._fold.facts.get("dialect"):
            return Seal()
        return Seal(seals.packed(allowed_facts(self._fold), news, is_native), self._is_required)
