"""Writes settings in one format. A setting that nothing has taken ends as a warning, so none can go in silence."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from blockfold._contracts.outbound import Target
from blockfold._contracts.settings import DEFAULTS, Field, Settings, Tool, are_texts
from blockfold._json.exact_json import JSON

_IN_THE_URL = ("model", "stream")  # Where a format has no field for them.
_ABOUT_THE_SCHEMA = ("schema_name", "strict_schema")  # A format that has no field for them always enforces a schema.


class SettingsWriter:
    """Hands a dialect the settings and tools to spell, and collects its `fields` by dotted path, and the warnings."""

    def __init__(self, settings: Settings, tools: list[Tool], target: Target, server_name: str | None) -> None:
        self.settings = settings
        self.tools = tools
        self.target = target
        self.server_name = server_name
        self.model: str = settings.get("model", "")
        self.fields: JSON = {}
        self.warnings: list[str] = []
        self.called_tools: Callable[[], list[str]] = list  # Finds the tools that the history has calls of.
        self.is_schema_a_class = False  # The answer's schema is a Pydantic class's, and may be made stricter.
        self.labels: Mapping[str, str] = {}  # What the client calls each setting.
        self._untaken = dict(settings)
        self._not_allowed: list[str] = []  # The tools that `narrow` has left out.

    def take(self, name: str) -> Any:
        return self._untaken.pop(name, None)

    def put(self, path: str, value: Any) -> None:
        if value is not None and value != []:
            self.fields[path] = value

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)

    def label(self, name: str) -> str:
        return self.labels.get(name, repr(name))

    def drop(self, name: str, reason: str) -> None:
        if self.take(name) not in (None, DEFAULTS.get(name)):
            self.warn(f"{self.label(name)} was dropped: {reason}.")

    def change(self, name: str, old: object, new: object, reason: str) -> None:
        self.warn(f"{self.label(name)} was changed from {old!r} to {new!r}: {reason}.")

    def override(self, name: str, value: object, reason: str) -> None:
        """Change a setting before it is taken."""
        self.change(name, self.settings.get(name), value, reason)
        self.settings[name] = self._untaken[name] = value

    def drop_each(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self.drop(name, reason)

    def warn_of_described(self, keywords: list[str], schema: str) -> None:
        """Name the keywords of a schema that the model is only told of."""
        if keywords:
            self.warn(f"{', '.join(keywords)} in {schema} went into descriptions: the target cannot enforce that.")

    def warn_of_merged(self, tool: str) -> None:
        """Name a tool whose schema was made one object."""
        self.warn(f"The alternatives of the tool {tool!r:.100} went into a description: the target takes none there.")

    def warn_of_choices(self, field: str) -> None:
        """Name a field that asked for several answers. Each would be paid for, and a message holds only one."""
        self.warn(f"{field!r} was dropped: only one choice can come back.")

    def stop_forcing(self) -> None:
        """Let a model that takes no forced tool choose for itself."""
        if self.settings.get("tool_choice") == "required":
            self.override("tool_choice", "auto", "this model cannot be forced to call a tool")

    def write_fields(self, fields: Mapping[str, Field]) -> None:
        for name, field in fields.items():
            if name in self._untaken:
                self.put(field.path, self._fitted(name, field))

    def _fitted(self, name: str, field: Field) -> Any:
        """A list is cut and a number is moved into its range. Any other value goes whole or not at all."""
        dialect = self.target.dialect
        if _is_refused(self._untaken[name], field):
            self.drop(name, f"{dialect} does not take this value")
            return None
        value = self.take(name)
        if field.words:
            return field.words[value]
        if isinstance(value, list) and len(value) > field.most:
            self.warn(f"{self.label(name)} was cut to its first {field.most}: {dialect} takes no more.")
            return value[: int(field.most)]
        if type(value) in (int, float) and not field.least <= value <= field.most:
            nearest = min(max(value, field.least), field.most)
            self.change(name, value, nearest, f"that is the nearest that {dialect} takes")
            return nearest
        return value

    def drop_the_rest(self) -> None:
        for name in list(self._untaken):
            if name not in (*_IN_THE_URL, *_ABOUT_THE_SCHEMA):
                self.drop(name, f"{self.server_name or self.target.dialect} has no field for it")

    def spell_tools(self, spell: Callable[[Tool, JSON], JSON | None]) -> list[JSON]:
        """`spell` gets each tool and its options, and removes those that it has used. It gives None to drop the tool.

        A tool in the target's own spelling goes as it came. `tools` then holds only those that go.
        """
        natives: dict[int, JSON] = {}  # One definition may hold several tools.
        unused: dict[str, list[str]] = {}
        sent = []
        for tool in self.tools:
            options = dict(tool.options)
            if tool.origin == self.target.dialect:
                native, options = tool.native, {}
            elif (native := spell(tool, options)) is None:
                self.warn(f"The tool {tool.name!r:.100} was dropped: {self.target.dialect} cannot take it here.")
                continue
            if native is not None:
                natives[id(native)] = native
            sent.append(tool)
            for key in (key for key, value in options.items() if value is not False):
                unused.setdefault(key, []).append(tool.name)
        for key, names in unused.items():
            self.warn(f"{key!r:.100} was dropped from {_listed(names)}: {self.target.dialect} cannot take it there.")
        if self._not_allowed and not sent:
            self.warn(f"No tool was sent, since the choice of tools does not allow {_listed(self._not_allowed)}.")
        self.tools = sent
        return list(natives.values())

    @property
    def can_search_tools(self) -> bool:
        """Tools stay deferred only beside the server's tool search, which in turn needs a deferred tool."""
        has_search = any(tool.kind == "tool_search" for tool in self.tools)
        return has_search and any(tool.options.get("defer_loading") for tool in self.tools)

    def keeps_strict(self, tool: Tool, options: JSON, is_possible: bool) -> bool:
        """Where it is not possible, that counts as an option that was not used."""
        if tool.strict and not is_possible:
            options["strict"] = True
        return tool.strict and is_possible

    def withhold_tools(self) -> None:
        """For a format that has no choice of "none"."""
        self.tools = []
        self.take("tool_choice")
        self.warn(f"'tools' was dropped: {self.target.dialect} has no other way to say that none may be called.")

    def narrow(self, takes_one: bool) -> None:
        """For a format with no list of allowed tools: send only those. `takes_one` says that it can force one."""
        allowed = self.settings.get("allowed_tools")
        is_forced = allowed and len(allowed) == 1 and self.settings.get("tool_choice") == "required"
        if not allowed or (takes_one and is_forced and allowed[0] in self.functions):
            return
        wanted = set(self.take("allowed_tools"))
        # A definition that also holds an unwanted tool would bring it along, so its tools are spelled anew.
        mixed = {id(tool.native) for tool in self.tools if tool.name not in wanted}
        self._not_allowed = [tool.name for tool in self.tools if tool.name not in wanted]
        kept = [tool for tool in self.tools if tool.name in wanted]
        self.tools = [tool._replace(origin="") if id(tool.native) in mixed else tool for tool in kept]

    def narrow_to_server_tools(self) -> None:
        """For a format whose list of allowed tools can name only the client's."""
        if not self.functions.keys() >= set(self.settings.get("allowed_tools", ())):
            self.narrow(takes_one=False)

    @property
    def functions(self) -> dict[str, Tool]:
        """The tools that the client runs, by name."""
        return {tool.name: tool for tool in self.tools if tool.is_clients}

    def choice(self) -> tuple[str | None, list[str]]:
        """The mode and the allowed tools, as far as those are sent. Call it after `spell_tools`."""
        if not self.tools:
            self.take("allowed_tools")
            self.drop("tool_choice", "no tool could be sent")
            self.drop("parallel_tool_calls", "no tool could be sent")
            return None, []
        sent = {tool.name for tool in self.tools}
        wanted = self.take("allowed_tools") or []
        allowed = [name for name in wanted if name in sent]
        if wanted and not allowed:
            self.drop("tool_choice", "its tools could not be sent")
        return self.take("tool_choice"), allowed


def _is_refused(value: Any, field: Field) -> bool:
    if field.words is not None:
        return value not in field.words
    if isinstance(value, dict) and field.most < math.inf:  # Gateways take any metadata, and providers only strings.
        return len(value) > field.most or not are_texts(value.values())
    return isinstance(value, str) and len(value) > field.most


def _listed(names: Iterable[str]) -> str:
    first, *more = names
    return f"the tool {first!r:.100}" + (f" and {len(more)} more" if more else "")
