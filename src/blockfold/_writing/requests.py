"""`from_request`: the history that a gateway's client has sent. The dialects only take their own format apart."""

from typing import Any, cast

from blockfold._chunks.fragments import MEDIA_TYPES
from blockfold._chunks.types import Fragment
from blockfold._data import get, untrusted
from blockfold._data.exact_json import JSON
from blockfold._data.faults import BadData
from blockfold._dialects._common.posted import Posted
from blockfold._messages.content import read_content
from blockfold._messages.errors import BlockfoldError, LimitError, cause_of, request_errors
from blockfold._messages.message import AlreadyRead, Message, blocks_of
from blockfold._messages.stored import Role
from blockfold._reading.decoder import normalize
from blockfold._writing.encoder import TargetName, target_named
from blockfold._writing.kept import is_web_url
from blockfold._writing.seals import Opener

_CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")


def from_request(body: Any, dialect: TargetName | str) -> list[Message]:
    """The messages in a request's history fields. It is the inverse of `to_request`.

    `body` is the parsed request, or its bytes. Tool definitions and settings are left to the caller. The request is
    untrusted: a damaged one raises `InvalidDataError`, and one past a limit of size or nesting raises `LimitError`.

    ```pycon
    >>> history = from_request({"system": "Be brief.", "messages": [{"role": "user", "content": "When?"}]}, "anthropic")
    >>> [(message.role, message.text) for message in history]
    [('system', 'Be brief.'), ('user', 'When?')]

    ```
    """
    speaker = target_named(dialect)
    assert speaker.read_request is not None
    history = _History(speaker.name)
    with request_errors():
        if isinstance(body, (bytes, str)):
            body = untrusted.parsed(body, "the request")
        if not isinstance(body, dict):
            raise BadData(f"the request must be a JSON object, not {type(body).__name__}")
        untrusted.check_size(body, "the request")
        for posted in list(speaker.read_request(untrusted.copied(body, "the request"))):
            with untrusted.within(posted.place):
                history.add(posted)
    return history.messages


class _History:
    def __init__(self, dialect: str) -> None:
        self.messages: list[Message] = []
        self._dialect = dialect
        self._seals = Opener()
        self._open_calls: dict[str | None, dict[str | None, None]] = {}  # The last answer's ids, by name, in order.

    def add(self, posted: Posted) -> None:
        fields: JSON = {"dialect": self._dialect}
        if posted.body is None:
            blocks, _ = read_content(posted.content, self._dialect)
        else:
            blocks, fields["metadata"] = self._read_as_response(posted)
        for block in blocks:
            self._check_url(block)
        if posted.seals:
            restored = self._seals.restored(posted.seals, blocks)
            blocks, fields = restored or (blocks, {"warnings": ["a damaged seal was dropped"]})
        if posted.role == "tool":
            fields |= {"tool_call_id": self._call_id_of(posted), "is_error": posted.failed}
        elif not blocks:
            return
        elif posted.role == "assistant":
            self._expect_results(blocks)
        self.messages.append(Message(AlreadyRead(blocks, (blocks, None)), cast(Role, posted.role), **fields))

    def _read_as_response(self, posted: Posted) -> tuple[list[Fragment], JSON]:
        try:
            answer = normalize(posted.body, self._dialect)
        except LimitError:
            raise
        except BlockfoldError as error:
            raise BadData(cause_of(error).removeprefix("event 1: ")) from None
        blocks = blocks_of(answer)
        texts = [block for block in blocks if block["type"] == "text"]
        parts = [part for part in posted.content if isinstance(part, dict)]
        markers = {key: part[key] for part in parts for key in _CACHE_MARKERS if key in part}
        if texts and markers:
            texts[-1]["extras"] = markers
        return blocks, get.only(answer.metadata, "reasoning_field")

    def _check_url(self, block: Fragment) -> None:
        """A provider would fetch another cloud's URL with the server's own rights. Gemini's API has gs:// itself."""
        url = block.get("url") if block["type"] in MEDIA_TYPES else None
        is_googles_own = self._dialect == "gemini" and url is not None and url.startswith(("gs://", "files/"))
        if url is not None and not is_web_url(url) and not is_googles_own:
            raise BadData("a file's URL must be http, https or data")

    def _expect_results(self, blocks: list[Fragment]) -> None:
        self._open_calls = {}
        for block in blocks:
            if block["type"] in ("tool_call", "invalid_tool_call"):
                self._open_calls.setdefault(block["name"], {})[block["id"]] = None

    def _call_id_of(self, result: Posted) -> str:
        """Gemini's results, and the chat API's older ones, may go by the tool's name and by order."""
        waiting = self._open_calls.get(result.name, {})
        call_id = result.call_id or next(iter(waiting), None)
        if not call_id:
            raise BadData(f"the result of {result.name!r:.70} answers no call")
        waiting.pop(call_id, None)
        return call_id
