"""Decides when an answer that is being written needs a seal, and what is new for each. `seals.py` has the format."""

from itertools import islice

from blockfold._chunks.fold import Fold
from blockfold._chunks.fragments import is_blank, is_signed
from blockfold._chunks.types import Fragment
from blockfold._data.exact_json import JSON
from blockfold._messages.message import Message
from blockfold._writing import seals
from blockfold._writing.kept import kept_facts

# Without a seal, their calls would come back as another provider's, and get the stand-in for a signature.
_ALWAYS_SEALED = ("gemini", "gemini-interactions")
_CLIENT_CALLS = ("tool_call", "tool_call_chunk")
_MOST_WATCHED = 32


class Sealer:
    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._text_starts: dict[int, int] = {}
        self._calls: dict[int, tuple[Fragment, int]] = {}  # As each went out, and its number.
        self._sealed: dict[int, JSON] = {}
        self._seen = 0  # How many blocks there were at the last call.
        self._watched: set[int] = set()  # The latest of them that are no calls, whose signature may come late.
        self._is_signed = False

    def text_begins(self, index: int, position: int) -> None:
        self._text_starts.setdefault(index, position)

    def for_call(self, index: int, call: Fragment, is_native: bool) -> str:
        self._calls[index] = call, len(self._calls)
        news = self._news(list(self._unsettled(index)))
        says_more_than_the_call = news.keys() != {index} or "extras" in news[index]["block"] or not self._sealed
        return self._packed(news, is_native) if news and says_more_than_the_call else ""

    def for_the_end(self) -> str:
        """A signature that was only replaced goes back in its earlier form, which is as good."""
        if not self._calls:
            return ""
        news = self._news(list(self._fold.drafts))
        had = {index for index, entry in self._sealed.items() if is_signed(entry["block"])}
        is_needed = any(is_signed(entry["block"]) for index, entry in news.items() if index not in had)
        return self._packed(news, False) if is_needed else ""

    def _unsettled(self, call_index: int) -> set[int]:
        """The blocks to look at for this call. Looking at all of them would be quadratic in the number of calls."""
        drafts = self._fold.drafts
        new = set(islice(reversed(drafts), len(drafts) - self._seen))
        self._seen = len(drafts)
        self._watched |= {index for index in new if drafts[index].fields.get("type") not in _CLIENT_CALLS}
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
        return news if self._is_signed or self._fold.facts.get("dialect") in _ALWAYS_SEALED else {}

    def _entry(self, index: int) -> JSON | None:
        draft = self._fold.drafts[index]
        if index in self._calls:
            call, number = self._calls[index]
            return seals.entry_of(call | {"extras": draft.fields.get("extras") or {}}, call_number=number)
        if draft.fields.get("type") in (None, *_CLIENT_CALLS) or is_blank(block := draft.block()):
            return None
        return seals.entry_of(block, self._text_starts.get(index, 0))

    def _packed(self, news: dict[int, JSON], is_native: bool) -> str:
        self._sealed |= news
        answer = Message("", metadata=self._fold.metadata, **self._fold.facts)
        return seals.packed(kept_facts(answer), news, is_native) if answer.dialect else ""
