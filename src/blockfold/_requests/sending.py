"""Makes the stream of a request: it calls the user's function with the translated body, and reads the answer."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

from blockfold._contracts.servers import ServerName
from blockfold._errors import BlockfoldError
from blockfold._io.intake import Reading, engine_of
from blockfold._json.exact_json import JSON
from blockfold._requests.translation import Translator
from blockfold._transforms.descriptions import Markup, Transform, for_request

# The SDKs that speak the chat format to one server, by their packages.
_SERVERS: dict[str, ServerName] = {
    "mistralai": "mistral",
    "groq": "groq",
    "cerebras": "cerebras",
    "litellm": "litellm",
    "openrouter": "openrouter",
}
_STREAM_FIELDS = ("stream", "stream_options")
_ReadingT = TypeVar("_ReadingT", bound=Reading)


def server_of(create: Callable[..., Any]) -> ServerName | None:
    """The server that this function is known to call."""
    function = create.func if isinstance(create, partial) else create
    return _SERVERS.get(str(getattr(function, "__module__", "")).partition(".")[0])


def send(
    translate: Callable[[], Translator],
    create: Callable[..., Any],
    open_stream: Callable[..., _ReadingT],
    transforms: Sequence[Transform],
    model: str | None,
    is_typed: bool,
) -> _ReadingT:
    if not callable(create):
        raise TypeError(f"expected the function that sends a request, not {type(create).__name__}: do not call it")
    try:
        sent = translate()
    except BlockfoldError as error:  # As the stream's own error it is in a step, which is all that a `Discard` takes.
        return open_stream(partial(_fail, error))
    request = partial(create, **_as_arguments(sent.body, create))
    reading = open_stream(request, transforms=_in_order(sent, transforms))
    engine_of(reading).tell_request(model, is_typed, sent.warnings)
    return reading


def _fail(error: BlockfoldError) -> NoReturn:
    raise error


def _as_arguments(body: JSON, create: Callable[..., Any]) -> JSON:
    """The body as the keyword arguments that this function takes."""
    try:
        parameters = inspect.signature(create).parameters
    except ValueError:
        return body
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return body
    if "extra_body" in body and "extra_body" not in parameters:  # mistralai names its server's own fields itself.
        body = {key: value for key, value in body.items() if key != "extra_body"} | body["extra_body"]
    # A method that always streams, such as Anthropic's `messages.stream`, has no parameter for that.
    return {key: value for key, value in body.items() if key in parameters or key not in _STREAM_FIELDS}


def _in_order(sent: Translator, transforms: Sequence[Transform]) -> list[Transform]:
    """The model knows the tools as they were sent, so its markup is read before they get their own names back."""
    tools = [{"name": tool.name, "parameters": tool.schema or {}} for tool in sent.tools if tool.is_clients]
    ordered = [for_request(each, tools, sent.limits) if isinstance(each, Markup) else each for each in transforms]
    if not sent.restore.changes_nothing:
        after_markup = max((at for at, each in enumerate(ordered, 1) if isinstance(each, Markup)), default=0)
        ordered.insert(after_markup, sent.restore)
    return ordered
