"""Turns a provider's answer back into the terms of the request that the client made."""

from collections.abc import Iterable, Mapping

from blockfold._accumulate.block import Block
from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, Draft, extras_of, to_block
from blockfold._chunks.marks import OWN_KEY
from blockfold._chunks.own_metadata import own_fields, with_own_fields
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._json.fence import json_in
from blockfold._transforms.descriptions import Transform
from blockfold._transforms.routes import Passage, Route
from blockfold._transforms.stage import Stage

_FORMAT_SETTINGS = ("json_mode", "schema", "schema_name", "schema_description", "strict_schema")


def format_to_echo(source: SettingsReader | None) -> JSON:
    """The settings by which a client asked for JSON, if it is a Responses client, whose response repeats them."""
    if source is None or source.dialect != "openai-responses":
        return {}
    return {name: source.settings[name] for name in _FORMAT_SETTINGS if name in source.settings}


class Restore(Transform):
    """`originals` has the name and the extras that a call gets, by the name that its tool was sent under.

    A call of `answer_tool` is the answer, and becomes its text. `answer_format` goes into the answer's metadata, for
    the encoder to repeat. Where the answer had to be asked for as a field of an object, `answer_field` names that
    field, and the text is its value alone.
    """

    def __init__(
        self, originals: Mapping[str, Fragment], answer_tool: str | None, answer_format: JSON, answer_field: str | None
    ) -> None:
        self.originals = originals
        self.answer_tool = answer_tool
        self.answer_field = answer_field
        self.answer_format = answer_format

    @property
    def changes_nothing(self) -> bool:
        return not self.originals and self.answer_tool is None and self.answer_field is None and not self.answer_format

    def _stage(self) -> Stage:
        return _RestoringStage(self)


class _RestoringStage(Stage):
    """Routes each client call through `_Call`. Where a call holds the answer, no other text may stand beside it."""

    def __init__(self, restore: Restore) -> None:
        super().__init__(may_hide_text=restore.answer_tool is not None)
        self.restore = restore
        self.has_answer = False
        self._held: list[_HeldText] = []

    def _note(self, metadata: JSON) -> None:
        """Add the requested format to the first chunk's metadata, and to any later value of blockfold's own key."""
        wanted = self.restore.answer_format
        if wanted and (OWN_KEY in metadata or "answer_format" not in own_fields(self.pending.fold.metadata)):
            metadata = with_own_fields(metadata, {"answer_format": exact_json.plain(wanted)})
        super()._note(metadata)

    def route(self, index: int, kind: str) -> Route:
        if kind in CLIENT_CALLS:
            return _Call(self, index)
        if kind == "text" and (self.restore.answer_tool or self.restore.answer_field):
            self._held.append(_HeldText(self.pending, index))
            return self._held[-1]
        return Passage(self.pending, index, kind)

    def flush(self) -> None:
        """Settle the text so far. It goes out unless the answer has come as a call."""
        held, self._held = self._held, []
        if not self.has_answer:
            if self.restore.answer_field:
                self._unwrap(held)
            for text in held:
                text.release()
        elif any(not text.is_blank for text in held):
            self.has_hidden_text = True
            self.warn("text beside the answer's JSON was dropped")

    def _unwrap(self, held: list["_HeldText"]) -> None:
        """Leave only the answer's field of the JSON in these texts. Other text, such as a refusal, stays."""
        for text in held:
            try:
                value = json_in(text.text)
            except ValueError:
                continue
            if isinstance(value, dict) and self.restore.answer_field in value:
                text.rewrite(exact_json.dumps(value[self.restore.answer_field]))

    def finish_reason(self, given: FinishReason) -> FinishReason:
        calls = [route for route in self.routes.values() if isinstance(route, _Call)]
        is_only_the_answer = calls and all(call.is_answer for call in calls)
        return "stop" if given == "tool_call" and is_only_the_answer else given


class _HeldText(Passage):
    """Text that waits until it is known whether it leads up to a tool's call, or would spoil the answer's JSON."""

    def __init__(self, pending: PendingChunk, index: int) -> None:
        super().__init__(pending, index, "text")
        self._draft: Draft | None = Draft()
        self._is_finished = False

    @property
    def text(self) -> str:
        return "" if self._draft is None else str(self._draft.rope("text"))

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    def rewrite(self, text: str) -> None:
        self._draft = Draft()
        self._draft.add(make.text(text))

    def add(self, fragment: Fragment) -> None:
        if self._draft is None:
            super().add(fragment)
        else:
            self._draft.add(fragment)

    def write(self, piece: str) -> None:
        if self._draft is None:
            super().write(piece)
        else:
            self._draft.rope("text").append(piece)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        self._is_finished |= is_finished
        if self._draft is None:
            super().end(is_finished, is_cut)

    def take_back(self, blocks: Iterable[Block]) -> None:
        if self._draft is None:
            super().take_back(blocks)
        else:
            self._draft = Draft()

    def release(self) -> None:
        draft, self._draft = self._draft, None
        if draft is not None and draft.fields:
            self.add(draft.fragment())
            self.end(self._is_finished, is_cut=False)


class _Call(Route):
    """Gives a call the name and kind that the client declared, or makes text of it if it holds the answer."""

    def __init__(self, stage: _RestoringStage, index: int) -> None:
        super().__init__(stage.pending)
        self._stage = stage
        self._restore = stage.restore
        self._block = self.open(index, "tool_call_chunk")
        self._answer = Draft()
        self._is_second_answer = False
        self.is_answer = False

    def blocks(self) -> Iterable[Block]:
        return [self._block]

    def add(self, fragment: Fragment) -> None:
        name = fragment.get("name")
        if name and name == self._restore.answer_tool and not self.is_answer:
            self._become_text()
        if self.is_answer:
            self._answer.add(fragment)
            return
        if name and not self._stage.has_answer:
            self._stage.flush()
        if original := self._restore.originals.get(name or ""):
            extras = extras_of(fragment) | extras_of(original)
            fragment = fragment | original | ({"extras": extras} if extras else {})
        self.pending.send(self._block, fragment)

    def _become_text(self) -> None:
        block, self.is_answer = self._block, True
        self._is_second_answer, self._stage.has_answer = self._stage.has_answer, True
        if block.fields:  # Its arguments have come before its name.
            self._answer.add(block.fragment())
            self.take_back([block])

    def write(self, piece: str) -> None:
        if self.is_answer:
            self._answer.rope("args").append(piece)
        else:
            self.append(self._block, piece)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if self._answer.fields:  # It goes out whole, since a stream and a body space the same arguments differently.
            args, self._answer = to_block(self._answer.fragment())["args"], Draft()
            self._send_answer(args)
        if is_finished and not self._is_second_answer:
            self.pending.announce(self._block)

    def _send_answer(self, args: JSON | str | None) -> None:
        if self._is_second_answer:
            self._stage.has_hidden_text = True
            self._stage.warn("the model gave its answer again, and only the first was kept")
        elif isinstance(args, dict):
            field = self._restore.answer_field
            self.pending.send(self._block, make.text(exact_json.dumps(args.get(field, args) if field else args)))
        else:
            self._stage.warn("the answer is not valid JSON")
            self.pending.send(self._block, make.text(args or ""))
