"""`Request` and `Translation`: all of a request, from any client to any provider."""

# A request works on copies of itself.
# ruff: noqa: SLF001

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Self, Unpack

from blockfold import _dialects
from blockfold._chunks.names import DialectName, TargetName
from blockfold._contracts import servers
from blockfold._contracts.outbound import Target
from blockfold._contracts.servers import ServerName
from blockfold._contracts.settings import CHECKS, MODES, TEXT, Effort, Settings, checked
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._errors import InvalidDataError, request_errors
from blockfold._io.asynchronous import Stream, stream
from blockfold._io.blocking import SyncStream, stream_sync
from blockfold._json import untrusted
from blockfold._messages.message import Message
from blockfold._requests.definitions import as_json, definitions_of, is_model, tools_in
from blockfold._requests.given_messages import GivenMessages, messages_in
from blockfold._requests.inbound import opened, read_history
from blockfold._requests.sending import send, server_of
from blockfold._requests.translation import Contents, Translator
from blockfold._requests.typing_aids import RequestChanges
from blockfold._transforms.descriptions import Transform


@dataclass(frozen=True)
class Translation:
    """A request in one provider's format.

    `body` is what to send. `warnings` has a sentence for each thing that was dropped or changed. `restore` is a
    transform that gives the answer's calls the names and kinds that the request declared.

    Past 100 warnings, one more gives the count of the rest. Gemini's and Bedrock's bodies have no model and no
    `stream`, which belong in the URL.

    ```pycon
    >>> sent = Request([Message("When?", "user")], model="claude-x", seed=7).translate("anthropic")
    >>> sent.warnings
    ["'seed' was dropped: anthropic has no field for it."]

    ```
    """

    __module__ = "blockfold"
    body: dict[str, Any]
    warnings: list[str]
    restore: Transform = field(compare=False, repr=False)


class Request:
    """A whole request, in no provider's format. A setting that is None is left to the provider.

    A message is a `Message`, a string, which is the user's, or a dict with `role` and `content`. `system` goes first.
    `tools` are definitions in any format's spelling, or Pydantic models. `tool_choice` is `"auto"`, `"none"`,
    `"required"` or the name of the tool to call, and `allowed_tools` narrows it. `schema` is the answer's JSON
    Schema or Pydantic model. `reasoning` is False, True, an effort or a budget of tokens. A bad value raises
    `InvalidDataError`.

    ```pycon
    >>> tide = {"name": "tide", "parameters": {"type": "object", "properties": {"port": {"type": "string"}}}}
    >>> request = Request([Message("When?", "user")], model="m", tools=[tide], tool_choice="tide")
    >>> request.translate("anthropic").body["tool_choice"]
    {'type': 'tool', 'name': 'tide'}

    ```
    """

    __module__ = "blockfold"
    messages: Sequence[Message]
    system: str | None
    model: str | None
    tools: Sequence[Any]
    tool_choice: str | None
    allowed_tools: Sequence[str]
    parallel_tool_calls: bool | None
    schema: Mapping[str, Any] | None
    json_mode: bool | None
    reasoning: Effort | int | None
    show_reasoning: bool | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    frequency_penalty: float | None
    presence_penalty: float | None
    stop: Sequence[str]
    seed: int | None
    stream: bool | None
    _contents: Contents

    def __init__(
        self,
        messages: GivenMessages,
        *,
        system: str | None = None,
        model: str | None = None,
        tools: Sequence[Any] = (),
        tool_choice: str | None = None,
        allowed_tools: Sequence[str] = (),
        parallel_tool_calls: bool | None = None,
        schema: Mapping[str, Any] | type | None = None,
        json_mode: bool | None = None,
        reasoning: Effort | int | None = None,
        show_reasoning: bool | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        frequency_penalty: float | None = None,
        presence_penalty: float | None = None,
        stop: Sequence[str] = (),
        seed: int | None = None,
        stream: bool | None = None,
    ) -> None:
        arguments = locals()
        self._hold(Contents((), {}, [], None), {name: arguments[name] for name in _ARGUMENTS})

    def _hold(self, contents: Contents, changes: dict[str, Any]) -> None:
        contents = _changed(contents, changes)
        _check_choice(contents)
        shown = {name: contents.settings.get(name) for name in _ARGUMENTS}
        shown |= {name: tuple(contents.settings.get(name, ())) for name in ("stop", "allowed_tools")}
        shown |= {"messages": contents.messages, "system": contents.system}
        shown["tools"] = tuple(changes.get("tools", vars(self).get("tools", ())))
        vars(self).update(shown, _contents=contents)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Request cannot be changed: use replace({name}=...)")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"system": None, **state})  # Older pickles lack it.

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Request):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _ARGUMENTS)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name in _ARGUMENTS if (value := getattr(self, name)) not in (None, ()))
        return f"Request({', '.join(given)})"

    @classmethod
    def from_body(cls, body: Any, dialect: TargetName) -> Self:
        """Read a client's whole request: the parsed body, or its bytes.

        It is untrusted, as for `from_request`, and a damaged setting raises an `InvalidDataError` that names it.
        Gemini's clients give the model and the wish to stream in the URL, so add those with `replace`.
        """
        api, _ = _dialects.served_named(dialect)
        spelling = _dialects.settings_named(api.name)

        def check_settings(inbound: dict[str, Any]) -> None:
            untrusted.check_undamaged(spelling.settings_of(inbound))

        with request_errors():
            plain, allowance = opened(body, check_settings)
            source = spelling.read_body(plain, api.name)
            messages = read_history(plain, allowance, api.name)
            request = object.__new__(cls)
            vars(request)["tools"] = source.definitions
            request._hold(Contents(tuple(messages), source.settings, source.tools, source), {})
        return request

    def replace(self, **changes: Unpack[RequestChanges]) -> Self:
        """A copy in which the named arguments have new values. All else that a client has sent stays."""
        if unknown := changes.keys() - _ARGUMENTS:
            raise TypeError(f"Request has no argument {min(unknown)!r}")
        request = copy(self)
        request._hold(self._contents, dict(changes))
        return request

    __replace__ = replace  # For copy.replace, from Python 3.13.

    def translate(
        self,
        dialect: DialectName,
        *,
        server: ServerName | None = None,
        sdk: bool = False,
        system_in_place: bool = False,
    ) -> Translation:
        """The request in that format. The options are those of `to_request`, and cover the settings too.

        With `sdk=True`, pass the body to the official SDK as `**sent.body`: fields that OpenAI's or Anthropic's SDK
        does not list are in `extra_body`, google-genai gets `model` and `config`, and boto3 `modelId`.

        The answer's schema goes as that of a tool named `final_answer` for these:

        - Claude and Bedrock, with a schema that they cannot enforce, or a model that enforces none, such as Claude
          Sonnet 4 or Nova;
        - Gemini 1 and 2, and Cohere, beside function tools;
        - the servers `anthropic` and `deepseek`.

        Any other text, or a second answer, is then dropped with a warning in the message. A tool, and OpenAI's answer,
        must be an object. There a list or any other value is asked for as an object's field `value`, with a warning,
        and `restore` takes it out again once the answer is whole.

        A schema is strict only if it meets all the target's rules, which are in the `schemas.py` in its folder:

        - OpenAI needs closed objects with every field required. It takes no map, tuple, value of any type, `allOf`,
          `oneOf` or `$ref` into a property. A schema may have 10 levels, 5,000 properties and 1,000 enum values. A
          Pydantic class, as an answer or a tool, is made strict as OpenAI's SDK does it. A `$ref` with other keys
          beside it moves into an `anyOf`.
        - Claude and Bedrock need closed objects, and those of an answer are closed for you. They take no map, value of
          any type, recursion, `allOf` with several parts or `$ref` into a property. A request may have 20 strict tools,
          24 optional parameters and 16 unions. From Claude 5.6, with `server="anthropic"`, the only limit is 256 tools.
          An answer's `oneOf` becomes `anyOf`.

        In a class for OpenAI and an answer for Claude, a keyword that cannot be enforced goes into a description, with
        a warning. Examples are `uniqueItems`, a `pattern` with a lookaround and, for Claude, `minimum`.
        """
        translator = self._translator(dialect, server, sdk, system_in_place)
        return Translation(translator.body, translator.warnings, translator.restore)

    def _translator(self, dialect: DialectName, server: ServerName | None, sdk: bool, in_place: bool) -> Translator:
        target = Target(_dialects.api_named(dialect).name, servers.named(server), sdk, in_place, self.model)
        return Translator(self._contents, target, server and server.strip().lower())

    def send(
        self,
        create: Callable[..., Any],
        dialect: DialectName,
        *,
        server: ServerName | None = None,
        sdk: bool = True,
        transforms: Sequence[Transform] = (),
        system_in_place: bool = False,
        think_tags: tuple[str, str] | None = None,
        max_bytes: int | None = DEFAULT_MAX_BYTES,
        idle_timeout: float | None = None,
    ) -> Stream:
        """The stream of `create(**body)`, where `body` is this request as a streaming one in that format.

        `create` is an SDK's method, or any function that gives a source. The stream's first read calls it. Pass
        `sdk=False` if it posts the body itself. The answer's calls have the names that the request declared, a `Markup`
        in `transforms` knows the tools, and the translation's warnings are the message's. In a run, an answer with a
        `schema` goes to the page as data. The other arguments are those of `translate` and `stream`.

        ```python
        request = Request(["When is low tide?"], model="m")
        answer = request.send(lambda **body: fake_stream("At noon.", "anthropic"), "anthropic")
        assert (await answer.collect()).text == "At noon."
        ```
        """
        streaming = self.replace(stream=True)
        translate = partial(streaming._translator, dialect, server or server_of(create), sdk, system_in_place)
        open_stream = partial(
            stream, dialect=_answers_in(server), think_tags=think_tags, max_bytes=max_bytes, idle_timeout=idle_timeout
        )
        return send(translate, create, open_stream, transforms, self.model, self._is_typed)

    def send_sync(
        self,
        create: Callable[..., Any],
        dialect: DialectName,
        *,
        server: ServerName | None = None,
        sdk: bool = True,
        transforms: Sequence[Transform] = (),
        system_in_place: bool = False,
        think_tags: tuple[str, str] | None = None,
        max_bytes: int | None = DEFAULT_MAX_BYTES,
    ) -> SyncStream:
        """The blocking stream of `create(**body)`. It takes the arguments of `send`, but no `idle_timeout`."""
        streaming = self.replace(stream=True)
        translate = partial(streaming._translator, dialect, server or server_of(create), sdk, system_in_place)
        open_stream = partial(stream_sync, dialect=_answers_in(server), think_tags=think_tags, max_bytes=max_bytes)
        return send(translate, create, open_stream, transforms, self.model, self._is_typed)

    @property
    def _is_typed(self) -> bool:
        return self.schema is not None or bool(self.json_mode)


_ARGUMENTS = tuple(name for name in Request.__annotations__ if not name.startswith("_"))


def _answers_in(server: ServerName | None) -> Literal["text"] | None:
    """A model behind a bare chat template answers in plain text. Any server's format is recognised."""
    return "text" if servers.named(server) is servers.SERVERS["template"] else None


def _changed(contents: Contents, changes: dict[str, Any]) -> Contents:
    """`changes["tools"]` becomes the checked copy of them."""
    settings = contents.settings | _settings_in(changes)
    contents = contents._replace(settings={name: value for name, value in settings.items() if value not in (None, [])})
    if "messages" in changes:
        contents = contents._replace(messages=messages_in(changes["messages"]))
    if "system" in changes:
        contents = contents._replace(system=checked(changes["system"], TEXT, "system") or None)
    if "schema" in changes:
        contents = contents._replace(is_schema_a_class=is_model(changes["schema"]))
    if "tools" in changes:
        changes["tools"] = definitions_of(changes["tools"] or ())
        in_the_history = [tool for tool in contents.tools if tool.origin and tool.native is None]
        contents = contents._replace(tools=[*tools_in(changes["tools"]), *in_the_history])
    return contents


def _settings_in(changes: dict[str, Any]) -> Settings:
    settings = {name: value for name, value in changes.items() if name in CHECKS}
    if "schema" in settings:  # What a client has said about its own schema does not hold for another.
        settings |= {"schema_name": _name_of(settings["schema"]), "schema_description": None, "strict_schema": None}
    if isinstance(settings.get("stop"), str):
        settings["stop"] = [settings["stop"]]
    if settings.get("reasoning") in ("none", "off", 0):
        settings["reasoning"] = False
    if "tool_choice" in settings:
        settings.setdefault("allowed_tools", None)
        if isinstance(choice := settings["tool_choice"], str) and choice not in MODES:
            settings |= {"tool_choice": "required", "allowed_tools": [choice]}
    if settings.get("schema") is not None:
        settings.setdefault("json_mode", None)  # A schema says more.
    return {name: checked(as_json(value, name), CHECKS[name], name) for name, value in settings.items()}


def _name_of(schema: Any) -> str | None:
    if is_model(schema):
        return str(schema.__name__)
    if schema is not None and not isinstance(schema, Mapping):
        raise InvalidDataError("'schema' must be a JSON Schema or a Pydantic class")
    return None


def _check_choice(contents: Contents) -> None:
    declared = {tool.name for tool in contents.tools}
    for name in contents.settings.get("allowed_tools", ()):
        if name not in declared:
            raise InvalidDataError(
                f"{_field_of_choice(contents)!r} names the tool {name!r:.100}, which is not declared"
            )


def _field_of_choice(contents: Contents) -> str:
    if contents.source and (paths := contents.source.sources.get("allowed_tools")):
        return paths[-1]
    return "tool_choice" if contents.settings.get("tool_choice") == "required" else "allowed_tools"
