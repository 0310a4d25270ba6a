"""Drives a dialect's encoder: it decides what of an answer goes out, when, and how it ends. The encoder only spells."""

import re
from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple, cast

from blockfold._chunks import ids, make
from blockfold._chunks.chunk import Chunk, Delta, delta
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import PROSE_TYPES, Draft, extras_of, is_malformed
from blockfold._contracts.encoder import DialectEncoder, Ending, Heading, Seal, Stretch
from blockfold._contracts.failure import Failure
from blockfold._dialects import served_named
from blockfold._dialects.openai.formats import is_custom
from blockfold._gateway.call_queue import CallQueue
from blockfold._gateway.sealer import Sealer
from blockfold._json.braces import is_left_open
from blockfold._messages.message import Message, chunk_of
from blockfold._runs.items import Discard
from blockfold._serving.listener import Listener, Part, ShownCall
from blockfold._serving.steps import StepTracker
from blockfold._transforms.markup.syntax import WRONG_MARKUP

_JOIN_TEXTS = ("openai-chat", "gemini")
_SOURCES_WITH_ONE_TEXT = (None, "text", "openai-chat", "ollama")
_CUT_SHORT: dict[str | None, Ending] = {
    "length": "length",
    "context_exceeded": "context_exceeded",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}


class Options(NamedTuple):
    """What the caller has asked of an encoder."""

    model: str | None = None
    verbatim: bool = False
    live_arguments: bool = False
    has_seals: bool = True


class AnswerWriter(Listener):
    """Writes a stream, a run or a message as one answer in a provider's format.

    `is_run` says that the server may answer calls itself, so calls wait until it is known which stay open.
    """

    is_ui = False

    def __init__(self, dialect: str, options: Options, is_run: bool = False) -> None:
        api, served = served_named(dialect)
        self.dialect = api.name
        self._encoder_class = served.encoder
        self._options = options
        self._is_run = is_run
        self._streams_arguments = options.live_arguments and served.encoder.streams_arguments and not is_run
        self._encoder: DialectEncoder | None = None
        self._text_length = 0
        self._used_ids = ids.UniqueIds()
        self._has_begun_blind = False  # A keep-alive has opened the answer before anything was known of it.
        self.steps = StepTracker(self)
        self._retraction = ""  # Why a call that has gone out must not be run after all.
        self._live: ShownCall | None = None  # The call whose arguments are going out.
        self._sent_call: Fragment = {}  # The last call, as its opening went out.
        self._prose = Stretch(make.text())  # The last stretch of prose.
        self._later: list[Callable[[], None]] = []  # What waits for that call to end.
        self._begin_step()

    def _begin_step(self) -> None:
        self.walker = self.steps.begin_answer()
        self._fold: Fold = self.walker.fold
        self._sealer = Sealer(self._fold)
        self._entries: dict[int, Stretch] = {}
        self._queue = CallQueue()  # A run's calls wait there until the end, since it may still answer them.
        self._has_cut_call = False
        self._has_malformed_call = False  # One that this format cannot carry.
        self._has_split_block = False
        self._has_slip = False  # The model has finished a call, but written it wrongly.
        self._last_text: Stretch | None = None
        self._has_had_call = False  # Since that text.

    @property
    def encoder(self) -> DialectEncoder:
        """The dialect's encoder, which is made on first use, since the first chunk may have no id or model."""
        if self._encoder is None:
            self._encoder = self._encoder_class(self._heading())
            self._encoder.begin()
        elif self._has_begun_blind and self._fold.drafts:
            self._has_begun_blind = False
            self._encoder.adopt(self._heading())
        return self._encoder

    def keep_alive(self) -> bytes:
        if self._encoder_class.keep_alive is not None:
            return self._encoder_class.keep_alive
        self._has_begun_blind |= self._encoder is None and not self._fold.drafts
        self.encoder.send_progress()
        return self.take()

    def _heading(self) -> Heading:
        facts = self._fold.facts
        is_native = facts.get("dialect") == self.dialect and not self._is_run
        names = facts.get("id"), self._options.model or facts.get("model")
        return Heading(*names, is_native, is_native and self._options.verbatim, facts.get("usage"), self._fold.metadata)

    def take(self) -> bytes:
        if self._encoder is None:
            return b""
        frames = self._encoder.frames
        data = b"".join(frames)
        frames.clear()
        return data

    def add_delta(self, delta: Delta) -> bytes | None:
        """The hot path: the bytes for a delta of the block that grew last. None if the delta needs `walker.add`."""
        progress = self.walker.grow(delta) if self._live is None else None
        if progress is None:
            return None
        if progress.part is None:  # A call, which goes out when it has finished.
            return b""
        self._prose.pieces.append(delta.piece)
        return self._encoder.frame_of(delta.piece)  # type: ignore[union-attr]

    # Steps and results

    def add(self, item: Chunk | Message | Discard) -> None:
        """Take a run's next item. A step ends when the next begins, or when the run discards it."""
        numbers = self.steps.numbers
        if isinstance(item, Discard):
            if numbers.named_by(item) == numbers.last:  # Any other step has ended already.
                self._end_step(is_discarded=True)
        elif isinstance(item, Chunk) or item.role == "assistant":
            if numbers.begins_step(item) and self._fold.step is not None:
                self._end_step()
            self.walker.add(chunk_of(item) if isinstance(item, Message) else item)
        elif item.role == "tool":
            self._queue.remove_answered(item.tool_call_id)

    def _end_step(self, is_discarded: bool = False) -> None:
        is_given_up = is_discarded or not self._fold.facts["complete"]
        if is_given_up and any(entry.kind == "text" for entry in self._entries.values()):
            # What it had said cannot be taken back, and must not run into the next try.
            self._fold.facts["complete"] = False
            self.walker.add(delta((max(self._fold.drafts) + 1, "text"), "\n\n", None, self._fold.step or 0))
        self.steps.end_answer()
        self._begin_step()  # The loop has gone on without the calls that are still open.

    # What the walker tells

    def part_starts(self, part: Part) -> None:
        if self._live:
            self._later.append(partial(self.part_starts, part))
        else:
            self._open_prose(part.index)

    def _open_prose(self, index: int, is_empty: bool = False) -> None:
        earlier = self._entries.get(index)
        gap = "" if earlier else self._gap_before(self._fold.drafts[index])
        self._text_length += len(gap)
        entry = Stretch(self._fold.drafts[index], self._text_length, earlier.freeze() if earlier else 0)
        entry.is_empty = is_empty
        self._entries[index] = self._prose = entry
        self._sealer.prose_begins(index, entry)
        self._has_split_block |= earlier is not None
        self.encoder.open_prose(entry)
        if gap:
            self.encoder.add_piece(gap)
            cast(Stretch, self._last_text).pieces.append(gap)
        if entry.kind == "text":
            self._last_text, self._has_had_call = entry, False

    def _gap_before(self, draft: Draft) -> str:
        """What keeps a text apart from the last one, in a format whose clients join all texts.

        A source with only one text has several only if `Markup` has cut it at a call, and dropped the white space.
        """
        last = self._last_text
        is_cut_at_markup = self._fold.facts.get("dialect") in _SOURCES_WITH_ONE_TEXT and draft.fields["type"] == "text"
        if self.dialect not in _JOIN_TEXTS or not (is_cut_at_markup and self._has_had_call and last and last.pieces):
            return ""
        return "" if last.pieces[-1][-1:].isspace() or str(draft.rope("text"))[:1].isspace() else "\n\n"

    def part_grows(self, part: Part, piece: str) -> None:
        if self._live:
            self._later.append(partial(self.part_grows, part, piece))
        else:
            self._prose.pieces.append(piece)
            self._encoder.add_piece(piece)  # type: ignore[union-attr]

    def part_ends(self, part: Part) -> None:
        if self._live:
            self._later.append(partial(self.part_ends, part))
            return
        if part.kind == "text" or (part.kind == "refusal" and not self.encoder.has_refusals):
            self._text_length += sum(map(len, self._prose.pieces))
        self.encoder.close_prose(self._prose)

    def annotation(self, index: int, annotation: AnyAnnotation) -> None:
        """Send nothing: an encoder reads annotations from their block."""

    def whole_block(self, index: int, block: Fragment) -> None:
        if self._live:
            self._later.append(partial(self.whole_block, index, block))
        elif block["type"] not in PROSE_TYPES:
            self.encoder.put(Stretch(self._fold.drafts[index]))
        elif self.encoder.is_native:
            self._open_prose(index, is_empty=True)
            self.encoder.close_prose(self._prose)

    def call_starts(self, call: ShownCall) -> None:
        self._has_had_call = True
        fields = self._fold.drafts[call.index].fields
        is_function = "block_type" not in extras_of(fields) and not is_custom(fields)
        is_next = self._live is None and not self._queue and call.index <= self.walker.first_open_call
        if self._streams_arguments and is_next and not call.on_server and is_function and fields.get("name"):
            self._live = call
            self._open_call(call.index, fields | {"type": "tool_call", "id": call.id, "name": call.name, "args": {}})

    def call_grows(self, call: ShownCall, piece: str) -> None:
        if call is self._live:
            self.encoder.add_piece(piece)

    def call_ends(self, call: ShownCall, block: Fragment) -> None:
        if self._live and call is not self._live:
            self._later.append(partial(self.call_ends, call, block))
            return
        is_sent = block["type"] == "tool_call" or (not call.on_server and self._judge_invalid(block))
        if call is self._live:
            self._end_live_call(call, block)
        elif block["type"] == "server_tool_call":
            self.encoder.put(Stretch(self._fold.drafts[call.index]))
        elif is_sent:
            self._queue.add(call.index, block)
        self._send_due_calls()

    def _judge_invalid(self, call: Fragment) -> bool:
        """Note what an invalid call means for the ending, and return whether it goes out all the same.

        A model that finished a call with bad JSON should hear of that from the client. But many clients would repair
        arguments that are only left open, and run them.
        """
        self._has_slip |= is_malformed(call) or (call.get("error") or "").startswith(WRONG_MARKUP)
        if not is_malformed(call) or self._fold.facts.get("finish_reason") != "tool_call":
            self._has_cut_call = True
            return False
        can_be_sent = self._encoder_class.has_text_arguments and not is_left_open(call["args"])
        self._has_malformed_call |= not can_be_sent
        return can_be_sent

    def _send_due_calls(self) -> None:
        if self._queue and not self._is_run and self._live is None:
            for index, call in self._queue.take_before(self.walker.first_open_call):
                self._send_call(index, call)

    def _end_live_call(self, call: ShownCall, block: Fragment) -> None:
        if call.is_stale or block.get("name") != self._sent_call["name"]:
            self._retraction = "the provider has changed a call that had begun to go out"
        elif block["type"] == "tool_call" or (self._fold.facts["complete"] and not self._has_malformed_call):
            self.encoder.close_call(block | {"id": self._sent_call["id"]})
        self._live = None
        later, self._later = self._later, []
        for action in later:
            action()

    def call_is_withdrawn(self, call: ShownCall, reason: str) -> None:
        self._has_cut_call = True
        if not self._queue.remove(call.index) and not self._is_run:
            self._retraction = f"a call that has gone out must not be run: {reason}"

    def _open_call(self, index: int, block: Fragment) -> Fragment:
        encoder = self.encoder
        call_id = block.get("id") or encoder.made_up_id("call")
        if encoder.illegal_in_id and not encoder.is_verbatim:
            call_id = re.sub(encoder.illegal_in_id, "_", call_id)
        if encoder.needs_unique_ids and self._may_repeat(call_id):
            call_id = ids.with_suffix(call_id, self._fold.facts.get("id") or encoder.made_up_id("answer"))
        call = self._sent_call = block | {"id": self._used_ids.claim(call_id)}
        self._sealer.call_begins(index, call)
        encoder.open_call(call, self._sealer.for_call(index, encoder.is_native) if self._seals() else Seal())
        return call

    def _may_repeat(self, call_id: str) -> bool:
        """Whether another answer may hold a call with this id. An answer in its own dialect stays as it came."""
        facts = self._fold.facts
        if facts.get("dialect") == self.dialect:
            return False
        if ids.is_derived(call_id):
            return "id" not in facts
        return "dialect" in facts and ids.is_counted(call_id)

    def _seals(self) -> bool:
        return self._options.has_seals and self.encoder.needs_seal(self._has_split_block)

    def _send_call(self, index: int, block: Fragment) -> None:
        call = self._open_call(index, block)
        self.encoder.add_piece(make.arguments(call["args"]))
        self.encoder.close_call(call)

    # The end

    def end(self, failure: Failure | None) -> Failure | None:
        """Write the answer's end. Return the failure that was written, or None if the answer ended as a success."""
        self.steps.end_answer()
        if failure := failure or self._own_failure():
            self.encoder.fail(failure)
            return failure
        for index, block in self._queue.take_before(inf):
            self._send_call(index, block)
        self.encoder.heading = self._heading()
        self.encoder.finish(self._ending(), self.steps.usage, self._sealer.for_the_end() if self._seals() else Seal())
        return None

    def _own_failure(self) -> Failure | None:
        """Why an answer whose source has not failed still cannot end as a success."""
        facts = self._fold.facts
        if not facts["complete"] or facts.get("finish_reason") == "error":
            return Failure("The answer was stopped or failed before it was complete.")
        if self._retraction:
            return Failure(f"The answer is void, because {self._retraction}.")
        if self._has_malformed_call:
            return Failure("The model wrote a tool call whose arguments are not a JSON object.")
        if self._has_slip and not self._used_ids and facts.get("finish_reason") == "stop":  # No limit was met.
            return Failure("The model wrote a tool call wrongly, so it cannot be run.")
        return None

    def _ending(self) -> Ending:
        if ending := _CUT_SHORT.get(self._fold.facts.get("finish_reason")):
            return ending
        if self._used_ids and not (self._streams_arguments and self._has_cut_call):
            return "tool_call"
        return "length" if self._has_cut_call else "stop"
