"""Hands parsed events to the right dialect, and tells errors and whole bodies from the rest."""

from contextlib import suppress

from blockfold import _dialects
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.reader import Options, Reader
from blockfold._contracts.dialect import Dialect
from blockfold._errors import BlockfoldError, MalformedStreamError, ProviderError, second_response
from blockfold._errors.reports import reported
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

_MAX_UNTELLING_EVENTS = 100
_KEEP_ALIVES: tuple[JSON, ...] = ({}, {"type": "ping"}, {"type": "keepalive"}, {"type": "heartbeat"})
# Where web frameworks and AWS put the reason, in a body that has no `error`.
_COMPLAINT_FIELDS = ("detail", "message", "Message", "errors", "msg", "__type")
_ASK = f"pass dialect= as one of {', '.join(_dialects.NAMES)}"


class Events:
    """Recognises the dialect from the first telling event, and then passes each event to its reader."""

    __slots__ = ("_options", "_out", "_untelling", "dialect", "expects_body", "has_read_past_the_end", "reader")

    def __init__(self, out: Builder, dialect: Dialect | None, options: Options) -> None:
        self._out = out
        self.dialect = dialect
        self._options = options
        self.expects_body = False  # The input is known to be one whole body.
        self.has_read_past_the_end = False  # Some servers send usage or citations after their end marker.
        self._untelling: list[JSON] = []  # Events from before the dialect was known, which it will read first.
        self.reader: Reader | None = None

    def read(self, event: JSON) -> None:
        """Read an event that is the first, that follows the end marker, or that may report an error."""
        has_failed = ("error" in event or "error" in event.values()) and _reports_failure(event)
        if self.reader is None:
            self._read_first(event, has_failed)
        elif has_failed:
            _read_beside_error(self.reader, event, is_body=False)
        elif self._out.ended:
            self._read_past_the_end(self.reader, event)
        else:
            self.reader.read_event(event)
        if has_failed:
            raise reported(exact_json.clean(event))

    def _read_first(self, event: JSON, has_failed: bool) -> None:
        """Recognise the dialect. Unless the event tells none, read it as the start of a stream or as a whole body."""
        likely = self.dialect or _dialects.likely(event)
        if likely and likely.reader.is_event(event) and not (has_failed or self.expects_body):
            self._start(likely).read_event(event)
            return
        reader = self._recognise(event, has_failed)
        if reader is None:
            return
        is_body = self._is_body(reader, event)
        if has_failed:
            _read_beside_error(reader, event, is_body)
        elif is_body:
            reader.read_body(event)
            reader.end()
        else:
            reader.read_event(event)

    def _read_past_the_end(self, reader: Reader, event: JSON) -> None:
        """Read an event that follows the end marker. The whole body of another answer raises."""
        if self._is_second_body(reader, event):
            raise second_response()
        self.has_read_past_the_end = True
        reader.read_event(event)

    def _is_body(self, reader: Reader, event: JSON) -> bool:
        """Whether to read this as a whole body. Gemini's body is also an event, so there the caller's word decides."""
        return (self.expects_body or not reader.is_event(event)) and reader.is_body(event)

    def _is_second_body(self, reader: Reader, event: JSON) -> bool:
        """Whether this is the whole body of another answer. Some gateways follow a stream with its own body."""
        is_own = event.get("id") is not None and event.get("id") == self._out.answer.id
        return reader.is_body(event) and not reader.is_event(event) and not is_own

    def notice(self, error: BlockfoldError) -> None:
        """Recognise the dialect from the body of an error that the framing reported, if it is not known yet."""
        if self.reader is None and isinstance(error, ProviderError) and isinstance(error.body, dict):
            self._recognise(error.body, has_failed=True)

    def _recognise(self, event: JSON, has_failed: bool) -> Reader | None:
        """Ask every dialect about an event. Returns the reader if just one knows it, and else holds the event."""
        if "version" in event and "content_blocks" in event:
            raise MalformedStreamError(
                "this is blockfold's own stored format and no provider's: open it with Message.from_dict or "
                "Chunk.from_dict"
            )
        matches = _dialects.matching(event)
        if self.dialect in matches or (self.dialect is None and len(matches) == 1):
            self._start(self.dialect or matches[0])
        elif has_failed:
            return None  # The provider's error says more than one about the dialect would.
        elif self.dialect and matches:
            raise MalformedStreamError(
                f"this looks like {matches[0].name}, not {self.dialect.name}: "
                f"pass dialect={matches[0].name!r}, or leave it out"
            )
        elif matches:
            raise MalformedStreamError(f"this could be {' or '.join(match.name for match in matches)}: {_ASK}")
        elif event not in _KEEP_ALIVES:
            self._untelling.append(event)
            if len(self._untelling) > _MAX_UNTELLING_EVENTS:
                raise self._unrecognised()
        return self.reader

    def _start(self, dialect: Dialect) -> Reader:
        """Make the dialect's reader, and give it the events that came before the dialect was known."""
        self.reader = dialect.reader(self._out, self._options)
        self._out.answer.set_fact("dialect", dialect.name)
        if self._options.think_tags and not self.reader.reads_think_tags:
            self._out.answer.warn(f"think_tags has no effect on {dialect.name}")
        while self._untelling:
            self.reader.read_event(self._untelling.pop(0))
        return self.reader

    def done(self) -> None:
        """Pass a `[DONE]` marker on to the reader, if there is one."""
        if self.reader:
            self.reader.read_done()

    def diagnose(self, is_body: bool) -> BlockfoldError | None:
        """Why the events told no dialect, if there were any. `is_body` says that they were plain JSON."""
        if not self._untelling:
            return None
        first = self._untelling[0]
        complains = any(first.get(field) and not isinstance(first[field], dict) for field in _COMPLAINT_FIELDS)
        lacks_its_answer = is_body and self.dialect is not None
        if len(self._untelling) == 1 and (complains or lacks_its_answer):
            return reported(exact_json.clean(first))
        return self._unrecognised()

    def _unrecognised(self) -> BlockfoldError:
        keys = f"the first event has the keys {list(self._untelling[0])!r:.200}"
        if self.dialect:
            return MalformedStreamError(f"no event is one of {self.dialect.name} ({keys}): check dialect=")
        return MalformedStreamError(f"cannot tell which provider's format this is ({keys}): {_ASK}")


def _reports_failure(event: JSON) -> bool:
    return bool(event.get("error")) or "error" in (event.get("type"), event.get("event_type"), event.get("object"))


def _read_beside_error(reader: Reader, event: JSON, is_body: bool) -> None:
    """Read the content and usage that share an event with an error. A fault in them is ignored."""
    if event.get("type") == "error":
        return
    with suppress(MalformedStreamError):
        if is_body:
            reader.read_body(event)
        elif reader.is_event(event):
            reader.read_event(event)
