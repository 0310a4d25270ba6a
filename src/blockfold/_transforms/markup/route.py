"""Makes blocks of what the markup's reader finds in one text block."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from blockfold._accumulate.block import Block
from blockfold._chunks import ids
from blockfold._chunks.fragment_types import OFFSET_KEYS, AnyAnnotation, FinishReason, Fragment
from blockfold._chunks.fragments import WITHDRAWN, Draft, delta_fragment, without
from blockfold._errors import LimitError
from blockfold._json import exact_json
from blockfold._transforms.markup.advice import advice_on
from blockfold._transforms.markup.parser import Parser
from blockfold._transforms.markup.scanner import Emit, Scanner
from blockfold._transforms.markup.syntax import WRONG_MARKUP, Start, Syntax
from blockfold._transforms.routes import Passage, ProseRoute, Route
from blockfold._transforms.stage import Stage

MAX_BLOCKS = 10_000  # From one text. Every index is multiplied by it, which leaves room for them in their order.
_LARGE_INDEX = 2**39  # From here on, that could pass 2**53, which is the most that JavaScript holds exactly.
_MAX_WARNINGS = 20
_MAX_COMPARISONS = 64  # With the server's reasoning. Each reads all of it.


class CallLimits(NamedTuple):
    """Which calls a request allows. A model that writes markup is held to that by nobody else."""

    names: frozenset[str] | None = None  # None allows any.
    is_single: bool = False

    def objection(self, name: str | None, calls_so_far: int) -> str | None:
        if self.names is not None and name not in self.names:
            return "the request does not allow a call of this tool"
        if self.is_single and calls_so_far:
            return "the request allows only one call at a time"
        return None


class MarkupStage(Stage):
    """The work of `Markup`, and what its routes share."""

    def __init__(self, syntax: Syntax, start: Start, limits: CallLimits) -> None:
        super().__init__()
        self.limits = limits
        self.runnable_count = 0
        self.syntax = syntax
        self.call_ids: dict[Block, str] = {}  # Of the calls that were read from the text.
        self.unique_ids = ids.UniqueIds()
        self._answer_start = start
        self._reasoning_blocks: list[Block] = []  # The server's own.
        self._comparisons = 0
        self._large: dict[int, int] = {}  # Such indexes, numbered as they came.
        self._first_text: int | None = None
        self._unmatched: Counter[tuple[bool, str]] = Counter()
        self._warned: set[str] = set()

    def route(self, index: int, kind: str) -> Route:
        position = index if index < _LARGE_INDEX else _LARGE_INDEX + self._large.setdefault(index, len(self._large))
        first_index = position * MAX_BLOCKS
        if kind == "text":
            self._first_text = index if self._first_text is None else self._first_text
            return _MarkupRoute(self, first_index, self._answer_start if index == self._first_text else Start.TEXT)
        if kind == "tool_call_chunk":
            return _ServersCall(self, first_index)
        passage = Passage(self.pending, first_index, kind)
        if kind == "reasoning":
            self._reasoning_blocks.append(passage.block)
        return passage

    def waits_for_the_reason(self, route: Route) -> bool:
        return isinstance(route, _MarkupRoute)

    def finish_reason(self, given: FinishReason) -> FinishReason:
        has_call = any(call.finished and call.block()["type"] == "tool_call" for call in self.call_ids)
        return "tool_call" if given == "stop" and has_call else given

    def is_double(self, call: Block, is_from_text: bool) -> bool:
        """Some servers parse a call and leave its markup in the text. Of such a pair, the first to finish stays."""
        if call.whole_arguments is None or call.extra(WITHDRAWN):
            return False
        content = exact_json.dumps([call.fields.get("name"), _with_sorted_keys(call.whole_arguments)])
        if self._unmatched[not is_from_text, content]:
            self._unmatched[not is_from_text, content] -= 1
            return True
        self._unmatched[is_from_text, content] += 1
        return False

    def servers_reasoning(self) -> str:
        self._comparisons += bool(self._reasoning_blocks)
        blocks = self._reasoning_blocks if self._comparisons <= _MAX_COMPARISONS else []
        return "".join("".join(str(block.streamed).split()) for block in blocks)

    def warn_once(self, warning: str) -> None:
        if warning not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(warning)
            self.warn(warning)


def _with_sorted_keys(value: Any) -> Any:
    """Ollama sorts the keys of the calls that it parses."""
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
    return list(map(_with_sorted_keys, value)) if isinstance(value, list) else value


class _ServersCall(Passage):
    """A call that the server has parsed itself. It is taken back if the text has given the same call first."""

    def __init__(self, stage: MarkupStage, index: int) -> None:
        super().__init__(stage.pending, index, "tool_call_chunk")
        self._stage = stage
        self._is_double = False

    def add(self, fragment: Fragment) -> None:
        if not self._is_double:
            super().add(fragment)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if is_finished and not self._is_double and self._stage.is_double(self.block, is_from_text=False):
            self._is_double = True
            self.take_back([self.block])
        super().end(is_finished, is_cut)


class _MarkupRoute(ProseRoute):
    """It is the reader's sink. Each prose block is one unbroken stretch of the text, so citations only shift."""

    def __init__(self, stage: MarkupStage, first_index: int, start: Start) -> None:
        super().__init__(stage.pending)
        self._stage = stage
        self._first_index = first_index
        self._scanner = Scanner()
        self._reading = Parser(self._scanner, stage.syntax, self).read(start)
        self._blocks: list[Block] = []
        self._texts: list[Block] = []
        self._text_starts: list[int] = []
        self._fields = Draft()  # The original block's id and extras, which each text gets.
        self._kind = "text"
        self._prose: Block | None = None
        self._space: list[str] = []  # It is framing if markup follows.
        self._repeat: list[str] | None = None  # Reasoning that may be the server's over again.
        self._held_calls: list[Block] | None = None  # Whole calls that may yet turn out to be drafts in reasoning.
        self._has_whole_call = False

    def blocks(self) -> Iterable[Block]:
        return self._blocks

    def write(self, piece: str) -> None:
        if self._scanner.feed(piece):
            if self._scanner.is_over:  # A source of chunks has added to a block that it had finished.
                self.write_prose(piece)
            next(self._reading, None)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if not self._scanner.is_over:
            self._scanner.is_over, self._scanner.is_cut = True, is_cut
            next(self._reading, None)
            self.hold_calls(False)
            self._give_advice()
        self._release_repeat()
        if self._space and (self._prose or not self.has_changed):
            space, self._space = "".join(self._space), []
            self.append(self._prose or self._open_prose(len(space)), space)
        if not self._texts and not self.has_changed:  # An empty text may still have a signature.
            self._open_prose(0)
        self.send_held()
        if is_finished and self._prose:
            self.pending.announce(self._prose)

    def _give_advice(self) -> None:
        if not self._has_whole_call:
            prose = "".join(str(text.streamed) for text in self._texts)
            if warning := advice_on(self._scanner.since(0), prose, self._stage.syntax):
                self._stage.warn_once(warning)

    def send_fields(self, fields: Fragment) -> None:
        if fields := without(fields, "type"):
            self._fields.add(fields)
            for text in self._texts:
                self.pending.send(text, text.blank() | fields)

    def send_note(self, note: AnyAnnotation) -> None:
        """It goes to the text in which it starts, or to the last one if it has no offsets."""
        if not self._texts:
            self.switch_to("text")
            self._open_prose(0)
        offsets = [key for key in OFFSET_KEYS if key in note]
        position = max(bisect_right(self._text_starts, note[offsets[0]]) - 1, 0) if offsets else -1
        text, moved = self._texts[position], note.copy()
        for key in offsets if self.has_changed else ():
            moved[key] = min(max(note[key] - self._text_starts[position], 0), len(text.streamed))
        self.pending.send(text, text.blank() | {"annotations": [moved]})

    def _open_block(self, kind: str, fields: Fragment) -> Block:
        if len(self._blocks) == MAX_BLOCKS:
            raise LimitError(f"the markup of one text makes more than {MAX_BLOCKS:,} blocks")
        block = self.open(self._first_index + len(self._blocks), kind)
        self._blocks.append(block)
        self.pending.send(block, delta_fragment(block.index, kind, "") | fields)
        return block

    def _open_prose(self, length_so_far: int) -> Block:
        is_text = self._kind == "text"
        self._prose = self._open_block(self._kind, self._fields.fragment() if is_text else {})
        if is_text:
            self._texts.append(self._prose)
            self._text_starts.append(self._scanner.offset - length_so_far)
        return self._prose

    def write_prose(self, text: str) -> None:
        if self._prose and text and not self._space and not text[-1].isspace():  # The hot path.
            self.append(self._prose, text)
            return
        words = text.rstrip()
        if not words:
            if text:
                self._space.append(text)
            return
        ending = text[len(words) :]
        if self._space:
            words = "".join(self._space) + words
        self._space = [ending] if ending else []
        if self._prose:
            self.append(self._prose, words)
        elif self._repeat is not None:
            self._repeat.append(words)
        elif self._kind == "reasoning" and self.servers_reasoning():
            self._repeat = [words]
        else:
            self.append(self._open_prose(len(words) + len(ending)), words)

    def servers_reasoning(self) -> str:
        return self._stage.servers_reasoning()

    def _release_repeat(self) -> None:
        reasoning, self._repeat = "".join(self._repeat or ()), None
        if reasoning and "".join(reasoning.split()) not in self.servers_reasoning():
            self.append(self._open_prose(0), reasoning)

    def switch_to(self, kind: str) -> None:
        self._release_repeat()
        if self._prose:
            self.pending.announce(self._prose)
        self._kind, self._prose, self._space = kind, None, []
        self.has_changed = True

    def open_call(self, name: str | None, call_id: str | None) -> Emit:
        self.switch_to("text")
        stage = self._stage
        # The word sets these ids apart from those that the dialect derives for the server's own calls.
        derived = ids.derived(self.pending.fold.facts.get("id"), len(stage.call_ids) + 1, f"markup {name}")
        claimed = stage.unique_ids.claim(call_id) if call_id else derived
        call = self._open_block("tool_call_chunk", {"id": claimed, "name": name})
        stage.call_ids[call] = claimed
        arguments, pieces, place = call.rope("args"), self.pending.pieces, call.place

        def write(piece: str) -> None:  # The hot path of a long argument.
            if piece:
                arguments.append(piece)
                pieces.append((place, piece))

        return write

    def finish_call(self, name: str | None, call_id: str | None) -> None:
        """The name and the id may have come after the arguments."""
        stage, call = self._stage, self._blocks[-1]
        final_id = stage.call_ids[call]
        if ids.is_derived(final_id) and call_id:
            final_id = stage.unique_ids.claim(call_id)
        elif ids.is_derived(final_id) and "id" not in self.pending.fold.facts:
            final_id = ids.with_arguments(final_id, call.whole_arguments)
        if (final_id, name) != (call.fields["id"], call.fields["name"]):
            self.pending.send(call, call.blank() | {"id": final_id, "name": name})
        self._has_whole_call = True
        if self._held_calls is None:
            self._announce_call(call)
        else:
            self._held_calls.append(call)

    def hold_calls(self, is_holding: bool) -> None:
        held, self._held_calls = self._held_calls, [] if is_holding else None
        for call in held or ():
            self._announce_call(call)

    def _announce_call(self, call: Block) -> None:
        stage, name = self._stage, call.fields["name"]
        if stage.is_double(call, is_from_text=True):
            self.take_back([call])
        elif objection := stage.limits.objection(name, stage.runnable_count):
            self.pending.send(call, call.blank() | {"extras": {WITHDRAWN: objection}})
        elif stage.limits.is_single:
            stage.runnable_count += call.whole_arguments is not None
        call.drop_parsed_arguments()
        self.pending.announce(call)

    def replace_arguments(self, arguments: str) -> None:
        call = self._blocks[-1]
        self.pending.send(call, call.fragment() | {"args": arguments, "replace": True})

    def drop_prose_from(self, offset: int) -> None:
        prose = self._prose
        if prose is None or self._kind != "text" or offset >= self._text_starts[-1] + len(prose.streamed):
            return
        if kept := str(prose.streamed)[: max(offset - self._text_starts[-1], 0)].rstrip():
            self.pending.send(prose, prose.fragment() | {"text": kept, "replace": True})
        else:
            self.take_back([self._texts.pop()])
            self._text_starts.pop()
            self._prose = None

    def start_over(self) -> None:
        self.take_back(self._blocks)
        self._texts, self._text_starts, self._space = [], [], []
        self._kind, self._prose, self._repeat, self._held_calls = "text", None, None, None
        self._has_whole_call = False

    def lacks_end_of_reasoning(self) -> None:
        self._stage.warn_once(
            "the reasoning's end tag never came, so the whole answer is reasoning: is starts_in_reasoning right?"
        )

    def reject_call(self, written: str, slip: str) -> None:
        call = self._blocks[-1]
        extras = {WITHDRAWN: f"{WRONG_MARKUP}: {slip}"}
        self.pending.send(call, call.fragment() | {"args": written, "extras": extras, "replace": True})
        self.pending.announce(call)

    def lacks_schema(self, tool: str | None, key: str) -> None:
        self._stage.warn_once(f"no schema in tools= tells the type of {key!r} in {tool!r}, so it was read as a string")

    def take_back(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._stage.call_ids.pop(block, None)
        super().take_back(blocks)
