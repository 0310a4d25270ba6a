"""Hands parsed events to the right dialect, and tells errors and whole bodies from the rest."""

from contextlib import suppress
from typing import Any

from blockfold import _dialects
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.dialect import Dialect, Options, Reader
from blockfold._dialects._common.writer import Writer
from blockfold._messages.errors import BlockfoldError, MalformedStreamError, provider_error

_MAX_UNTELLING_EVENTS = 100
_KEEP_ALIVES: tuple[JSON, ...] = ({}, {"type": "ping"}, {"type": "keepalive"}, {"type": "heartbeat"})
_COMPLAINT_FIELDS = ("detail", "message", "Message", "errors", "msg", "__type")
_ASK = f"pass dialect= as one of {', '.join(_dialects.NAMES)}"


class Events:
    def __init__(self, out: Writer, dialect: Dialect | None, options: Options) -> None:
        self._out = out
        self._dialect = dialect
        self._options = options
        self._untelling: list[JSON] = []
        self.expect_body = False
        self.reader: Reader | None = None

    def read(self, event: Any) -> None:
        if not isinstance(event, dict):
            raise MalformedStreamError("it is not a JSON object")
        if self.reader is None and "version" in event and "content_blocks" in event:
            raise MalformedStreamError(
                "this is blockfold's own stored format and no provider's: open it with Message.from_dict or "
                "Chunk.from_dict"
            )
        failed, is_first = _is_error(event), self.reader is None
        reader = self.reader or self._recognise(event, failed)
        # Gemini's body is also an event. It counts as a body only where the caller says that it is one.
        is_body = reader and is_first and reader.is_body(event) and (self.expect_body or not reader.is_event(event))
        if failed:
            if reader and (is_body or reader.is_event(event)) and event.get("type") != "error":
                with suppress(MalformedStreamError):  # Content and usage may share an event with the error, which wins.
                    (reader.read_body if is_body else reader.read_event)(event)
            raise provider_error(exact_json.clean(event))
        if reader and is_body:
            reader.read_body(event)
            reader.end()
        elif reader:
            reader.read_event(event)

    def notice(self, error_body: JSON) -> None:
        """An error that the framing reported may still tell the dialect."""
        if self.reader is None:
            self._recognise(error_body, failed=True)

    def _recognise(self, event: JSON, failed: bool) -> Reader | None:
        matches = _dialects.matching(event)
        if self._dialect in matches or (self._dialect is None and len(matches) == 1):
            self._start(self._dialect or matches[0])
        elif failed:
            return None
        elif self._dialect and matches:
            raise MalformedStreamError(
                f"this looks like {matches[0].name}, not {self._dialect.name}: "
                f"pass dialect={matches[0].name!r}, or leave it out"
            )
        elif matches:
            raise MalformedStreamError(f"this could be {' or '.join(match.name for match in matches)}: {_ASK}")
        elif event not in _KEEP_ALIVES:
            self._untelling.append(event)
            if len(self._untelling) > _MAX_UNTELLING_EVENTS:
                raise self._unrecognised()
        return self.reader

    def _start(self, dialect: Dialect) -> None:
        self.reader = dialect.reader(self._out, self._options)
        self._out.answer.set("dialect", dialect.name)
        if self._options.think_tags and not self.reader.reads_think_tags:
            self._out.answer.warn(f"think_tags has no effect on {dialect.name}")
        held, self._untelling = self._untelling, []
        for event in held:
            self.reader.read_event(event)

    def done(self) -> None:
        if self.reader:
            self.reader.read_done()

    def diagnose(self, is_body: bool) -> BlockfoldError | None:
        """Why the events told no dialect, if there were any. `is_body` says that they were plain JSON."""
        if not self._untelling:
            return None
        first = self._untelling[0]
        complains = any(first.get(field) and not isinstance(first[field], dict) for field in _COMPLAINT_FIELDS)
        if len(self._untelling) == 1 and (complains or (is_body and self._dialect)):
            return provider_error(exact_json.clean(first))
        return self._unrecognised()

    def _unrecognised(self) -> BlockfoldError:
        keys = f"the first event has the keys {list(self._untelling[0])!r:.200}"
        if self._dialect:
            return MalformedStreamError(f"no event is one of {self._dialect.name} ({keys}): check dialect=")
        return MalformedStreamError(f"cannot tell which provider's format this is ({keys}): {_ASK}")


def _is_error(event: JSON) -> bool:
    return bool(event.get("error")) or "error" in (event.get("type"), event.get("event_type"), event.get("object"))
