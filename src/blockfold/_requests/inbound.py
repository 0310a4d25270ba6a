"""`from_request`: the history that a gateway's client has sent. The dialects only take their own format apart."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, MEDIA_TYPES, extras_of
from blockfold._chunks.marks import DECLARED
from blockfold._chunks.names import DialectName, TargetName
from blockfold._contracts.inbound import InboundMessage
from blockfold._decode.decoder import normalize
from blockfold._dialects import served_named
from blockfold._errors import (
    BlockfoldError,
    InvalidDataError,
    LimitError,
    MalformedStreamError,
    cause_of,
    request_errors,
)
from blockfold._json import untrusted
from blockfold._json.exact_json import JSON
from blockfold._json.urls import is_web_url
from blockfold._messages.content import read_json
from blockfold._messages.message import Message, blocks_of, trusted_message
from blockfold._requests.allowlist import allowed_metadata
from blockfold._requests.pairing import as_user_message, is_paired, with_results_in_place
from blockfold._requests.seals import Opener


def from_request(body: Any, dialect: TargetName) -> list[Message]:
    """The messages in a request's history fields. It is the inverse of `to_request`.

    `body` is the parsed request, or its bytes. `Request.from_body` reads the tools and settings too. It is
    untrusted: a damaged one raises `InvalidDataError`, and one past a limit of size or nesting raises `LimitError`.

    ```pycon
    >>> history = from_request({"system": "Be brief.", "messages": [{"role": "user", "content": "When?"}]}, "anthropic")
    >>> [(message.role, message.text) for message in history]
    [('system', 'Be brief.'), ('user', 'When?')]

    ```
    """
    served_named(dialect)
    with request_errors():
        return read_history(*opened(body), dialect)


def opened(body: Any, inspect: Callable[[JSON], None] = lambda _: None) -> tuple[JSON, untrusted.Allowance]:
    """The request as plain JSON that shares nothing with the caller's, and what is left of the limits.

    `inspect` sees it before any NaN or lone surrogate in it is mended.
    """
    allowance = untrusted.Allowance("the request")
    if isinstance(body, (bytes, str)):
        return _as_object(
            untrusted.parsed(body, "the request", allowance, lambda raw: inspect(_as_object(raw)))
        ), allowance
    allowance.check(body)
    inspect(_as_object(body))
    return untrusted.copied(body, "the request"), allowance


def _as_object(request: Any) -> JSON:
    if not isinstance(request, dict):
        raise InvalidDataError(f"the request must be a JSON object, not {type(request).__name__}")
    return request


def read_history(request: JSON, allowance: untrusted.Allowance, dialect: str) -> list[Message]:
    api, served = served_named(dialect)
    history = _History(api.name, served.url_prefixes, allowance)
    for inbound in list(served.read_history(request)):
        try:
            history.add(inbound)
        except MalformedStreamError as error:
            raise InvalidDataError(f"{inbound.place}: {error}") from None
    return history.messages if is_paired(history.messages) else with_results_in_place(history.messages)


class _History:
    """Makes messages of what a dialect has read: it opens seals, checks URLs and pairs results with calls."""

    def __init__(self, dialect: DialectName, url_prefixes: tuple[str, ...], allowance: untrusted.Allowance) -> None:
        self.messages: list[Message] = []
        self._dialect = dialect
        self._url_prefixes = url_prefixes
        self._seals = Opener(allowance)
        self._last_answer: list[Fragment] = []
        self._open_ids: dict[str | None, int] = {}  # How often each id of its calls is still unanswered.
        self._calls_by_name: defaultdict[str | None, deque[str | None]] | None = None  # Until a result needs them.

    def add(self, inbound: InboundMessage) -> None:
        fields: JSON = {"dialect": self._dialect}
        if inbound.is_standard:
            blocks: list[Fragment] = inbound.content  # type: ignore[assignment]
        elif inbound.body is None:
            blocks, _ = read_json(inbound.content, self._dialect)
        else:
            blocks, fields["metadata"] = self._read_as_response(inbound)
        for block in blocks:
            if "url" in block:
                self._check_url(block)
        if inbound.seals:
            namespaces = {block.get("id"): extras_of(block).get("namespace") for block in blocks}
            restored = self._seals.restored(inbound.seals, blocks)
            blocks, fields = restored or (blocks, {"warnings": ["a damaged seal was dropped"]})
            blocks = [_in_namespace(block, namespaces.get(block.get("id"))) for block in blocks]
        fields["role"] = inbound.role
        if inbound.role == "tool":
            fields["tool_call_id"], fields["is_error"] = self._call_id_of(inbound), inbound.failed
        elif not blocks:
            return
        elif inbound.name:
            fields["metadata"] = fields.get("metadata", {}) | {"name": inbound.name}
        if inbound.role == "assistant":
            self._expect_results(blocks)
        message = trusted_message(blocks, fields)
        if inbound.role == "tool" and not message.tool_call_id:
            message = as_user_message(message, inbound.name)
        self.messages.append(message)

    def _read_as_response(self, inbound: InboundMessage) -> tuple[list[Fragment], JSON]:
        try:
            answer = normalize(inbound.body, self._dialect)
        except LimitError:
            raise
        except BlockfoldError as error:
            raise InvalidDataError(cause_of(error).removeprefix("event 1: ")) from None
        blocks = blocks_of(answer)
        texts = [block for block in blocks if block["type"] == "text"]
        if texts and inbound.text_extras:
            texts[-1]["extras"] = inbound.text_extras
        return blocks, allowed_metadata(answer.metadata)

    def _check_url(self, block: Fragment) -> None:
        """A provider would fetch another cloud's URL with the server's own rights."""
        url = block.get("url") if block["type"] in MEDIA_TYPES else None
        if url is not None and not is_web_url(url) and not url.startswith(self._url_prefixes):
            raise InvalidDataError("a file's URL must be http, https or data")

    def _expect_results(self, blocks: list[Fragment]) -> None:
        self._last_answer, self._calls_by_name = blocks, None
        open_ids = self._open_ids = {}
        for call in blocks:
            if call["type"] in CLIENT_CALLS:
                open_ids[call["id"]] = open_ids.get(call["id"], 0) + 1

    def _calls_named(self, name: str) -> deque[str | None]:
        """The ids of the last answer's calls of this tool, in order. The caller takes out those that are answered."""
        if self._calls_by_name is None:
            self._calls_by_name = defaultdict(deque)
            for call in self._last_answer:
                if call["type"] in CLIENT_CALLS:
                    self._calls_by_name[call["name"]].append(call["id"])
        return self._calls_by_name[name]

    def _call_id_of(self, result: InboundMessage) -> str | None:
        """Where no call has its id, a result goes by the tool's name and by order, as Gemini pairs them."""
        call_id = result.call_id
        if call_id not in self._open_ids:
            waiting = self._calls_named(result.name)
            while waiting and not self._open_ids[waiting[0]]:
                waiting.popleft()
            call_id = waiting[0] if waiting else call_id
        if self._open_ids.get(call_id):
            self._open_ids[call_id] -= 1
        return call_id


def _in_namespace(block: Fragment, namespace: object) -> Fragment:
    """A seal gives a call its provider's extras, in the place of the client's, which say what tool it means."""
    extras = extras_of(block)
    if not namespace or "namespace" in extras:
        return block
    return block | {"extras": extras | {DECLARED: {"namespace": namespace}}}
