"""One request in one format. The dialects spell the settings, and this decides what they are given."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from blockfold import _dialects
from blockfold._chunks.fragments import CLIENT_CALLS
from blockfold._contracts import paths, schemas
from blockfold._contracts.outbound import Target
from blockfold._contracts.settings import Settings, Tool
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, blocks_of
from blockfold._requests.outbound import history_fields
from blockfold._requests.tool_names import ToolNames
from blockfold._transforms.markup.route import CallLimits
from blockfold._transforms.restoring import Restore, format_to_echo

_ABOUT_TOOLS = ("tool_choice", "allowed_tools", "parallel_tool_calls")
_SERVERS_OWN_SPELLING = ("reasoning", "max_tokens", "seed", "service_tier", "temperature", "top_p")
_MAX_WARNINGS = 100
_ANSWER = "Give your final answer by calling this tool."
_ANSWER_FIELD = "value"


class Contents(NamedTuple):
    """What a request holds. `source` is the body that it was read from, if any, with the settings as they were then."""

    messages: Sequence[Message]
    settings: Settings
    tools: list[Tool]
    source: SettingsReader | None
    is_schema_a_class: bool = False  # A Pydantic class, whose schema may be made stricter.
    system: str | None = None


class Translator:
    """Has the result in `body`, `warnings` and `restore`."""

    def __init__(self, contents: Contents, target: Target, server_name: str | None) -> None:
        self._contents, self._target, self._server_name = contents, target, server_name
        self._format: SettingsFormat = _dialects.settings_named(target.dialect)
        self._names = ToolNames(contents.tools, target.dialect, self._format.tool_names)
        self._answer_tool: str | None = None
        self._answer_field: str | None = None
        source = contents.source
        is_own = source is not None and source.dialect == target.dialect
        messages = contents.messages if is_own else list(map(self._names.with_calls_renamed, contents.messages))
        if contents.system:
            messages = [Message(contents.system, "system"), *messages]
        self._messages = messages
        settings, out = self._in_own_format(source) if source and is_own else self._in_another_format()
        # An answer's warnings are about its own stream.
        losses = [warning for message in messages if message.role != "assistant" for warning in message.warnings]
        body = exact_json.plain(settings) | history_fields(messages, target, is_whole=True, warn=losses.append)
        out.warnings += dict.fromkeys(losses)
        self.body = self._format.finish(body, out)
        if _lacks_a_question(messages):
            out.warn('No message is the user\'s. A question needs that role, as in Message(text, "user").')
        if messages and messages[-1].role == "user" and not blocks_of(messages[-1]):
            out.warn("The last message was dropped: it is empty.")
        self.tools = [*self._names.tools, *out.tools]  # As they were sent.
        self.limits = self._call_limits()
        self.warnings = out.warnings[:_MAX_WARNINGS]
        if (more := len(out.warnings) - _MAX_WARNINGS) > 0:
            self.warnings.append(f"{more} more things were dropped or changed.")
        self.restore = Restore(
            self._names.originals, self._answer_tool, format_to_echo(contents.source), self._answer_field
        )

    def _call_limits(self) -> CallLimits:
        """By the request itself, since the target may have no field for them."""
        settings = self._contents.settings
        names = self._names.allowed(settings.get("allowed_tools", [])) or [tool.name for tool in self._names.tools]
        allowed = [] if settings.get("tool_choice") == "none" else names
        answer = [self._answer_tool] if self._answer_tool else []
        return CallLimits(frozenset([*allowed, *answer]), settings.get("parallel_tool_calls") is False)

    def _writer(self, settings: Settings, tools: list[Tool], server_name: str | None) -> SettingsWriter:
        settings = dict(settings)
        if allowed := settings.get("allowed_tools"):
            settings["allowed_tools"] = self._names.allowed(allowed)
        if not tools:
            settings = {name: value for name, value in settings.items() if name not in _ABOUT_TOOLS}
        out = SettingsWriter(settings, tools, self._target, server_name)
        out.called_tools = partial(_called_tools, self._messages)
        out.is_schema_a_class = self._contents.is_schema_a_class
        if source := self._contents.source:
            out.labels = source.labels()
        return out

    def _written(self, out: SettingsWriter) -> SettingsWriter:
        self._format.write(out)
        out.write_fields(self._format.fields)
        out.drop_the_rest()
        return out

    def _prepared(self) -> SettingsWriter:
        out = self._writer(self._contents.settings, self._names.tools, self._server_name)
        if "schema" in out.settings and self._format.needs_answer_tool(out):
            return self._with_answer_tool(dict(self._contents.settings))
        if "schema" in out.settings and self._format.needs_answer_field(out):
            settings = self._contents.settings | {"schema": self._as_field(out.settings["schema"])}
            out = self._writer(settings, self._names.tools, self._server_name)
            out.warn(
                f"The answer's schema went as the field {_ANSWER_FIELD!r} of an object, since the target takes "
                "no other. `restore` takes the answer out again."
            )
        return out

    def _as_field(self, schema: JSON) -> JSON:
        """The schema of an object that holds the answer, for a target that takes no list or other value."""
        self._answer_field = _ANSWER_FIELD
        return schemas.as_field(schema, _ANSWER_FIELD)

    def _in_another_format(self) -> tuple[JSON, SettingsWriter]:
        out = self._written(self._prepared())
        out.warnings += self._names.warnings
        if source := self._contents.source:
            out.warnings += source.doubts
            for path in source.not_understood():
                out.warn(f"{path!r:.100} was dropped: it has no counterpart in {self._target.dialect}.")
        body: JSON = {}
        for path, value in out.fields.items():
            paths.put(body, path, value)
        return body, out

    def _with_answer_tool(self, settings: Settings) -> SettingsWriter:
        """The schema goes as that of a tool which the model must call. `restore` makes text of the call."""
        schema = settings.pop("schema")
        if not schemas.is_object(schemas.with_top_inlined(schema)):
            schema = self._as_field(schema)
        self._answer_tool = self._names.unused("final_answer")
        tool = Tool("function", self._answer_tool, settings.pop("schema_description", _ANSWER), schema)
        mode, allowed = settings.get("tool_choice"), settings.get("allowed_tools")
        if mode == "none" or not self._names.tools:
            settings["allowed_tools"] = [tool.name]
        elif allowed and mode != "required":  # A tool that the client has forced stays forced.
            settings["allowed_tools"] = [*allowed, tool.name]
        settings["tool_choice"] = "required"
        out = self._writer(settings, [*self._names.tools, tool], self._server_name)
        out.warn(
            f"The answer's schema went as the tool {tool.name!r}, so it is not enforced: the target cannot do that."
        )
        return out

    def _in_own_format(self, source: SettingsReader) -> tuple[JSON, SettingsWriter]:
        """The settings as they came. They are written with and without the changes, and only the difference counts."""
        changed = self._changed_since(source)
        settings, tools = self._contents.settings, self._names.tools
        # Another model's rules are no reason to change what the client has said in its own format.
        old = source.settings | {"model": settings.get("model", "")}
        before = self._written(self._writer(old, source.tools if "tools" in changed else tools, None))
        if "schema" in changed:
            after = self._written(self._prepared())
        else:
            after = self._written(self._writer(settings, tools, self._server_name))
        about_a_change = tuple(map(after.label, changed))
        as_it_was = {warning for warning in before.warnings if not warning.startswith(about_a_change)}
        after.warnings = [warning for warning in after.warnings if warning not in as_it_was]

        body: JSON = exact_json.plain(source.native)
        outdated = {path for name in changed for path in source.sources.get(name, ())}
        for path in outdated | (before.fields.keys() - after.fields.keys()):
            paths.remove(body, path, self._format.has_snake_case)
        for path, value in after.fields.items():
            is_outdated = path in changed or any(f"{path}.".startswith(f"{parent}.") for parent in outdated)
            if is_outdated or value != before.fields.get(path):
                paths.put(body, path, value, self._format.has_snake_case)
        return body, after

    def _changed_since(self, source: SettingsReader) -> set[str]:
        """The settings that `replace` has changed, and those that the named server may spell its own way."""
        settings = self._contents.settings
        changed = {name for name in {*settings, *source.settings} if settings.get(name) != source.settings.get(name)}
        if self._contents.tools is not source.tools:
            changed.add("tools")
        if changed & source.tied:
            changed |= source.tied
        if self._server_name and self._format.has_servers:
            changed.update(name for name in _SERVERS_OWN_SPELLING if name in settings)
            out = self._writer(settings, [], self._server_name)
            if "schema" in settings and (self._format.needs_answer_tool(out) or self._format.needs_answer_field(out)):
                changed.add("schema")
        return changed


def _lacks_a_question(messages: Sequence[Message]) -> bool:
    """Whether the conversation is only an assistant's text. That is the role of a `Message` that is given none."""
    said = [message for message in messages if message.role not in ("system", "developer")]
    return bool(said) and all(message.role == "assistant" and not message.tool_calls for message in said)


def _called_tools(messages: Sequence[Message]) -> list[str]:
    """A malformed call counts too, since it goes back to the model with its result."""
    names: dict[str, None] = {}
    for message in messages:
        for block in blocks_of(message) if message.role == "assistant" else ():
            if block["type"] in CLIENT_CALLS and (name := block["name"]):
                names[name] = None
    return list(names)
