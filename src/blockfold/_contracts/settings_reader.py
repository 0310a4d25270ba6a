"""Reads a client's settings, and keeps track of the fields that it has understood. The rest cannot go elsewhere."""

from collections.abc import Callable, Mapping
from typing import Any

from blockfold._contracts import paths
from blockfold._contracts.settings import CHECKS, EFFORTS, LIST, TEXT, Check, Field, Settings, Tool, checked
from blockfold._errors import InvalidDataError
from blockfold._json import untrusted
from blockfold._json.exact_json import JSON


class SettingsReader:
    """One request's settings as they came, and what has been made of them."""

    def __init__(
        self, native: JSON, dialect: str, read_tool: Callable[[JSON], list[Tool] | None], has_snake_case: bool
    ) -> None:
        self.native = native
        self.dialect = dialect
        self.settings: Settings = {}
        self.sources: dict[str, list[str]] = {}  # The paths that each setting was read from.
        self.tools: list[Tool] = []
        self.definitions: list[JSON] = []  # Of the tools, as they came.
        self.tied: frozenset[str] = frozenset()  # Settings that can only be written anew together.
        self.doubts: list[str] = []  # Warnings for any other format.
        self._has_snake_case = has_snake_case
        self._understood: set[tuple[str, ...]] = set()
        self._read_tool = read_tool

    def read_fields(self, fields: Mapping[str, Field]) -> None:
        for name, field in fields.items():
            if name == "stop" and isinstance(stop := self.peek(field.path), str):
                self.set(name, [stop] if stop else None, field.path)
            elif field.words is None:
                self.take(name, field.path)
            else:
                word = self.peek(field.path, TEXT)
                for ours in (ours for ours, theirs in field.words.items() if theirs == word):
                    self.set(name, ours, field.path)

    def peek(self, path: str, check: Check | None = None) -> Any:
        value, keys = paths.find(self.native, path, self._has_snake_case)
        return checked(value, check, ".".join(keys)) if check else value

    def set(self, name: str, value: Any, *sources: str) -> None:
        if value is not None and value != []:
            _, keys = paths.find(self.native, sources[-1], self._has_snake_case)
            self.settings[name] = checked(value, CHECKS[name], ".".join(keys) or sources[-1])
        self.sources.setdefault(name, []).extend(sources)
        self.pass_over(*sources)

    def take(self, name: str, path: str) -> None:
        """Where two fields say the same setting, the first counts and the second is not understood."""
        if name not in self.settings:
            self.set(name, self.peek(path, CHECKS[name]), path)

    def take_effort(self, path: str) -> None:
        effort = (self.peek(path, TEXT) or "").lower()
        if "reasoning" not in self.settings and effort in ("none", *EFFORTS):
            self.set("reasoning", effort != "none" and effort, path)

    def pass_over(self, *fields: str) -> None:
        """These have been understood, or concern only the wire."""
        self._understood.update(paths.find(self.native, path, self._has_snake_case)[1] for path in fields)

    def pass_over_checked(self, **checks: Check) -> None:
        """These concern only the wire, but a damaged one is still the client's error."""
        for path, check in checks.items():
            self.peek(path, check)
        self.pass_over(*checks)

    def pass_over_default(self, path: str, check: Check, default: Any) -> None:
        if self.peek(path, check) == default:
            self.pass_over(path)

    def take_tools(self, path: str) -> None:
        self.add_tools(self.peek(path, LIST) or [], path)
        self.sources.setdefault("tools", []).append(path)
        self.pass_over(path)

    def add_tools(self, definitions: list[Any], name: str, is_declared: bool = True) -> None:
        """Tools that are not declared stand in the history, where their own format finds them."""
        with untrusted.each_within(definitions, name) as listed:
            for _, definition in listed:
                tools = self._read_tool(definition)
                if tools is None:
                    kind = checked(definition.get("type"), TEXT, "type")
                    if not kind:
                        raise InvalidDataError("this is no tool's definition")
                    tools = [Tool("other", kind)]
                native = definition if is_declared else None
                self.tools += [tool._replace(origin=self.dialect, native=native) for tool in tools]
        if is_declared:
            self.definitions += definitions

    def choose(self, mode: str | None, names: list[Any], *sources: str) -> None:
        self.set("tool_choice", mode, *sources)
        self.set("allowed_tools", names, *sources)

    def labels(self) -> dict[str, str]:
        """What to call each setting in a warning: the fields in which the client gave it."""
        labels = {}
        for name, sources in self.sources.items():
            if given := [repr(path) for path in dict.fromkeys(sources) if self.peek(path) is not None]:
                labels[name] = " with ".join(given)
        return labels

    def not_understood(self) -> list[str]:
        return list(paths.others(self.native, self._understood))
