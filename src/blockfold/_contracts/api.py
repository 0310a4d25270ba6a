"""What a dialect's folder offers for writing: the rules of its requests, and how blockfold can serve its API."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.names import DialectName
from blockfold._contracts import servers
from blockfold._contracts.encoder import DialectEncoder
from blockfold._contracts.inbound import InboundMessage
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._json.exact_json import JSON


class Allowlist(NamedTuple):
    """What an answer of this provider may hold when it comes back through a browser or a gateway's client.

    It comes back untrusted and goes into a request as it is. So name no type that could make a block a message, and
    name every key that would make the provider open a file.
    """

    text_extras: tuple[str, ...] = ()  # Keys of `extras` whose values must be strings.
    block_types: str = ""  # A pattern for the provider's own names of blocks, which `extras` may hold.
    opaque_types: tuple[str, ...] = ()  # Of non_standard blocks.
    reasoning_fields: str = ""  # A pattern for the `reasoning_field` in the metadata.
    file_keys: tuple[str, ...] = ()  # Those that name a file which the provider holds. They are removed at any depth.
    only_names_file: Callable[[JSON], bool] = lambda _: False  # The provider opens no file for this object.
    # What takes the place of an object that would be invalid without its file, or None for any other object.
    stand_in: Callable[[JSON], JSON | None] = lambda _: None


class Served(NamedTuple):
    """A format that a gateway can serve."""

    encoder: type[DialectEncoder]
    read_history: Callable[[JSON], Iterable[InboundMessage]]
    url_prefixes: tuple[str, ...] = ()  # Of files that its requests may name, beside those on the web.


def _those_that_pass(blocks: list[Fragment], is_whole: Callable[[Fragment], bool]) -> list[Fragment]:
    return list(filter(is_whole, blocks))


class Api(NamedTuple):
    """What one provider's requests take."""

    name: DialectName
    history: Callable[[list[OutboundMessage], Target], JSON]  # Gives the history fields of a request.
    allowlist: Allowlist
    served: Served | None = None
    vendor: str = ""  # Dialects of one vendor share their files.
    otel_provider: str = ""  # The maker of the format, and the request, in OpenTelemetry's words.
    otel_operation: str = "chat"
    max_id_length: int = 64  # Of a call's id.
    has_strict_ids: bool = False  # It refuses a repeated or illegal id, even in an answer of its own dialect.
    has_developer_role: bool = False
    needs_user_first: bool = False  # It refuses a conversation that opens with an answer.
    serves_open_models: bool = False  # Servers of open models speak it, and may put it through a chat template.
    keeps_history: bool = False  # The provider may hold the earlier messages, so a result may come without its call.
    checks_own_calls: bool = False  # Its calls must come back as its own, even if they are not signed.
    wants_unsigned_reasoning: bool = False  # It reads the reasoning that led to a call again.
    # Whether this server may have an answer of this dialect and model back whole.
    takes_answer: Callable[[servers.Server, str | None], bool] = servers.may_have_answered
    # The id of the call that this non_standard value answers, where `Dialect.read_result` cannot read it.
    answered_id: Callable[[JSON], str | None] = lambda _: None
    # What may go back of its answer that broke off. It also gets the test of a whole block that all dialects share.
    whole_blocks: Callable[[list[Fragment], Callable[[Fragment], bool]], list[Fragment]] = _those_that_pass
