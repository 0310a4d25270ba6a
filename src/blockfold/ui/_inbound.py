"""Makes messages again from the parts that a browser posts, with the help of each step's record where there is one."""

from collections import Counter, deque
from math import inf
from typing import Any, NamedTuple, get_args

from blockfold._chunks import make, shapes
from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, PROSE_TYPES, as_fragment, streamed_text, with_text
from blockfold._chunks.own_metadata import OwnMetadata, with_own_fields
from blockfold._chunks.stored import Role
from blockfold._errors import InvalidDataError
from blockfold._json import get, untrusted
from blockfold._json.exact_json import JSON
from blockfold._messages.message import AlreadyRead, Message
from blockfold._requests.allowlist import checked_block, checked_facts, checksum
from blockfold.blocks import UsageMetadata
from blockfold.ui import _files
from blockfold.ui._approvals import ApprovalId, Secret, is_signed, rounded
from blockfold.ui._record import DENIED, VERSION

NOT_APPROVED = "The user has not approved this call."
_DENIAL = "The user denied this call."


class Outcome(NamedTuple):
    """A call's result."""

    blocks: list[Fragment]
    failed: bool
    order: float = inf  # Among the results that the server gave.
    denied_call: str = ""  # The page's id of the call, if the user has just denied it.

    def as_message(self, call_id: str | None) -> Message:
        metadata = {DENIED: self.denied_call} if self.denied_call else None
        return message_of_blocks(self.blocks, "tool", tool_call_id=call_id, is_error=self.failed, metadata=metadata)


class InboundPart:
    """One thing that the page shows of an answer: prose, a file or a call."""

    def __init__(self, key: str, block: Fragment, is_done: bool = True) -> None:
        self.key = key
        self.block = block
        self.is_done = is_done
        self.outcome: Outcome | None = None
        self.is_approved = False
        self.approval = ApprovalId(key)  # As it was posted with the user's answer.

    @property
    def is_cut(self) -> bool:
        return not self.is_done and self.outcome is None


class Record:
    """A step's record as it has come back. `_record.py` writes it."""

    def __init__(self, place: str, fields: JSON) -> None:
        self.place = place  # What to call it in an error.
        self.fields = fields
        self.is_used = False  # A record makes one answer, so that a post cannot multiply its blocks.
        self.awaited = set(fields["shown"])  # The keys of its parts that have not been met yet.


Owners = dict[str, deque[Record]]  # By a part's key. Some servers give the calls of several answers one id.


def opened_record(text: str, place: str) -> Record:
    fields = untrusted.parsed(text, "the step's record")
    if not isinstance(fields, dict) or fields.get("version") != VERSION:
        raise InvalidDataError("the step's record is damaged, or from a newer blockfold")
    untrusted.required(fields, "shown", dict)
    return Record(place, fields)


def checked_role(inbound: JSON, others: tuple[str, ...], allow_system: bool) -> str:
    role: str = untrusted.required(inbound, "role", str).lower()
    if role in ("system", "developer") and not allow_system:
        raise InvalidDataError(f"a browser may not post a {role} message: pass allow_system=True if it may")
    if role not in ("system", "developer", "user", "assistant", *others):
        raise InvalidDataError(f"{role!r:.40} is not a role")
    return role


def message_of_blocks(blocks: list[Fragment], role: Role, **fields: Any) -> Message:
    """The blocks are taken as they are. Reading them as content would let a post pass for a provider's own spelling."""
    return Message(AlreadyRead(blocks, (blocks, None)), role, **fields)


def outcome_of(output: object, failed: bool, marks: JSON) -> Outcome:
    order = get.integer(marks, "order")
    if "content" in marks:  # A failure is shown as text alone.
        output = marks["content"]
    if marks.get("blocks") and isinstance(output, list):
        blocks = [_result_block(block) for _, block in untrusted.each(output, "output")]
    else:
        blocks = [make.text(text)] if (text := make.arguments(output)) else []
    return Outcome(blocks, failed, inf if order is None else order)


def denial(reason: str, page_id: str = "") -> Outcome:
    """`page_id` is given if the user has just denied the call, so that the page is still to be told."""
    return outcome_of(f"{_DENIAL} {reason}".strip(), True, {})._replace(denied_call=page_id)


def reason_of_denial(text: str) -> str | None:
    """The user's reason for a denial, which may be empty. None if `text` is not a denial."""
    return text.removeprefix(_DENIAL).strip() if text == _DENIAL or text.startswith(f"{_DENIAL} ") else None


def _result_block(block: JSON) -> Fragment:
    if not shapes.is_block(block):
        raise InvalidDataError("a block of the result is damaged")
    if block["type"] == "text":
        return make.text(block["text"])
    if block["type"] not in MEDIA_TYPES:
        raise InvalidDataError(f"a result from a browser cannot hold a {block['type']} block")
    media = as_fragment(block)
    filename = get.text(get.obj(block, "extras"), "filename")
    return _files.inbound_file(_files.url_of(media) or "", _files.mime_type_of(media), filename)


def owners_of(records: list[Record]) -> Owners:
    owners: Owners = {}
    for record in records:
        for key in record.awaited:
            owners.setdefault(key, deque()).append(record)
    return owners


def steps_of(parts: list[InboundPart | None], owners: Owners, secret: Secret | None) -> list[Message]:
    """The answers and results of one turn. None stands where the protocol shows that a step has ended."""
    steps: list[tuple[Record | None, list[InboundPart]]] = []
    record: Record | None = None
    has_ended = True
    for part in parts:
        if part is None:
            has_ended = True
            continue
        is_awaited = record is not None and part.key in record.awaited
        own = None if is_awaited else _unused_record(owners, part.key)
        # A part with no record of its own, such as one that the user wrote, joins the step that it stands in.
        if own or (has_ended and not is_awaited):
            record = own
            steps.append((record, []))
        if record:
            record.awaited.discard(part.key)
        steps[-1][1].append(part)
        has_ended = False
    return [message for record, own_parts in steps for message in _Step(own_parts, secret).messages(record)]


def _unused_record(owners: Owners, key: str) -> Record | None:
    while records := owners.get(key):
        record = records.popleft()
        if not record.is_used:
            record.is_used = True
            return record
    return None


class _Step:
    """Makes one answer and its results again, from its parts and its record."""

    def __init__(self, parts: list[InboundPart], secret: Secret | None) -> None:
        self._parts = parts
        self._secret = secret
        self._dialect: str | None = None
        self._by_key = {part.key: part for part in parts}
        self._blocks: list[Fragment] = []
        self._calls: list[tuple[Fragment, InboundPart]] = []
        self._edited: dict[str, bool] = {}  # For each part whose text is not what was sent: whether it is taken yet.

    def messages(self, record: Record | None) -> list[Message]:
        fields: JSON = {"complete": not any(part.is_cut for part in self._parts), "metadata": {}}
        shown: JSON = {}
        if record:
            with untrusted.within(record.place):
                shown = record.fields["shown"]
                fields = _facts(record.fields)
                self._dialect = fields["dialect"]
                self._restore(record.fields)
        for part in self._parts:
            if part.key in shown:
                continue
            is_cut_call = part.is_cut and part.block["type"] == "tool_call"
            self._add(call_block(part.key, part.block["name"] or "", None) if is_cut_call else part.block, part)
        self._tell_calls_apart()
        own = self._approvals() | OwnMetadata(typed=record is not None and record.fields.get("typed") is True)
        fields["metadata"] = with_own_fields(fields["metadata"], own)
        answers = [message_of_blocks(self._blocks, "assistant", **fields)] if self._blocks else []
        return answers + self._results()

    def _approvals(self) -> OwnMetadata:
        """A signature is checked against the call as it would be run, with the numbers that the record has restored."""
        claims = [(call, part) for call, part in self._calls if part.is_approved]
        call_ids = [call["id"] or "" for call, _ in claims]
        if self._secret is None:
            return {"unproven": call_ids}
        for call, part in claims:
            if part.approval.page_id != part.key or not is_signed(part.approval, call, self._secret):
                raise InvalidDataError(
                    f"the server has not asked for the approval of {part.key!r:.60} with these arguments"
                )
        if len({part.key for _, part in claims}) < len(claims):
            raise InvalidDataError("a call is approved twice")
        return {"approved": call_ids}

    def _checked(self, block: Fragment) -> Fragment:
        return checked_block(block, self._dialect)

    def _add(self, block: Fragment, part: InboundPart) -> None:
        if block["type"] == "tool_call":
            self._calls.append((block, part))
        if block["type"] not in PROSE_TYPES or streamed_text(block):
            self._blocks.append(block)
        if block["type"] == "server_tool_call" and part.outcome:
            output = "".join(map(streamed_text, part.outcome.blocks))
            self._blocks.append(make.server_result(block["id"] or "", output, part.outcome.failed))

    def _results(self) -> list[Message]:
        outcomes = [(part.outcome, call["id"]) for call, part in self._calls if part.outcome]
        return [outcome.as_message(call_id) for outcome, call_id in sorted(outcomes, key=lambda pair: pair[0].order)]

    def _tell_calls_apart(self) -> None:
        """Where the server gave several calls one id, they keep the page's, which results and approvals use."""
        uses = Counter(call["id"] for call, _ in self._calls)
        for call, part in self._calls:
            if uses[call["id"]] > 1:
                call["id"] = part.key

    def _restore(self, record: JSON) -> None:
        for part in self._parts:
            is_prose = part.block["type"] in PROSE_TYPES
            if is_prose and record["shown"].get(part.key) != checksum(streamed_text(part.block)):
                self._edited[part.key] = False
        room = sum(len(streamed_text(part.block)) for part in self._parts)
        for entry in get.objs(record, "blocks"):
            block = as_fragment(untrusted.required(entry, "block", dict))
            if "spans" in entry:
                room -= self._restore_prose(block, untrusted.required(entry, "spans", list), room)
            elif "key" not in entry:
                self._blocks.append(self._checked(block))
            elif (key := untrusted.required(entry, "key", str)) in self._by_key:
                self._restore_whole(block, self._by_key.pop(key))

    def _restore_prose(self, block: Fragment, spans: list[Any], room: int) -> int:
        """Restore a block's text from the parts. Return the length used, which a forged record must not multiply."""
        if block.get("type") not in PROSE_TYPES or not all(map(_is_span, spans)):
            raise InvalidDataError("an echoed block is damaged")
        length: int = sum(end - start for _, start, end in spans)
        if all(key in self._by_key and key not in self._edited for key, _, _ in spans):
            if length > room:
                raise InvalidDataError("an echoed block is longer than its part")
            text = "".join(streamed_text(self._by_key[key].block)[start:end] for key, start, end in spans)
            self._blocks.append(self._checked(with_text(block, text)))
            return length
        for key, _, _ in spans:  # A signature or a citation no longer fits, so only the text goes on.
            if key in self._by_key and not self._edited.get(key):
                self._edited[key] = True
                self._add(self._by_key[key].block, self._by_key[key])
        return 0

    def _restore_whole(self, block: Fragment, part: InboundPart) -> None:
        inbound = part.block
        if block.get("type") in MEDIA_TYPES:
            self._blocks.append(self._checked(block | as_fragment(get.only(inbound, "base64", "url"))))
        elif block.get("type") != "tool_call":
            self._blocks.append(self._checked(block))
        elif inbound["type"] != "tool_call":
            self._add(inbound, part)
        else:
            is_unchanged = "args" in block and rounded(block["args"]) == rounded(inbound["args"])
            call = self._checked(block if is_unchanged else block | {"args": inbound["args"]})
            # A result that is yet to come must find the call in the browser.
            self._add(call if part.outcome else call | {"id": part.key}, part)


def _is_span(span: object) -> bool:
    return isinstance(span, list) and list(map(type, span)) == [str, int, int] and 0 <= span[1] <= span[2]


def _facts(record: JSON) -> JSON:
    usage, reason = record.get("usage"), record.get("finish_reason")
    return checked_facts(record) | {
        "id": get.text(record, "id") or None,
        "usage": usage if shapes.fits(usage, UsageMetadata) else None,
        "finish_reason": reason if reason in get_args(FinishReason) else None,
        "complete": record.get("complete") is True,
    }


def call_block(call_id: str, name: str, args: object, on_server: bool = False) -> Fragment:
    """`args` that are no object make an invalid call."""
    if not call_id or not name:
        raise InvalidDataError("a tool call needs an id and a name")
    if isinstance(args, dict):
        return {"type": "server_tool_call" if on_server else "tool_call", "id": call_id, "name": name, "args": args}
    error = "the call was cut off, or its arguments are not a JSON object"
    return {"type": "invalid_tool_call", "id": call_id, "name": name, "args": make.arguments(args), "error": error}
