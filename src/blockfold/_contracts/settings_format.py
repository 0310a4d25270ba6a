"""What a dialect's `settings.py` says of its format."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from blockfold._contracts.settings import Field, Tool
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._json.exact_json import JSON


class SettingsFormat(NamedTuple):
    """One dialect's settings."""

    fields: Mapping[str, Field]
    write: Callable[[SettingsWriter], None]  # All that `fields` does not cover.
    read: Callable[[SettingsReader], None] | None = None
    # The tools in one definition, or None if it is of a type that only its server knows.
    read_tool: Callable[[JSON], list[Tool] | None] = lambda _: None
    history_fields: tuple[str, ...] = ()
    tool_names: str = r"[A-Za-z0-9_-]{1,64}"
    # Whether the answer's schema can only go as a tool's.
    needs_answer_tool: Callable[[SettingsWriter], bool] = lambda _: False
    # Whether the answer's schema can only go as that of a field in an object.
    needs_answer_field: Callable[[SettingsWriter], bool] = lambda _: False
    # The final pass over each request body: remove what the server rejects, and convert values for the SDK.
    finish: Callable[[JSON, SettingsWriter], JSON] = lambda body, _: body
    is_tool: Callable[[JSON], bool] = lambda _: False  # Whether a definition from anywhere is in its spelling.
    owns_other_tools: bool = False  # It has too many types of tool to list, so it gets those that no format claims.
    # A function that stands by itself, if its schema is in a language of this format's own.
    read_bare_function: Callable[[JSON], Tool | None] = lambda _: None
    # For what the history's fields hold beside messages, such as tools. It gets the whole body.
    read_beside_messages: Callable[[SettingsReader, JSON], None] | None = None
    has_servers: bool = False  # Named servers spell some settings their own way.
    has_snake_case: bool = False  # It takes each field in that spelling too.

    def settings_of(self, body: JSON) -> JSON:
        return {key: value for key, value in body.items() if key not in self.history_fields}

    def read_body(self, body: JSON, dialect: str) -> SettingsReader:
        reader = SettingsReader(self.settings_of(body), dialect, self.read_tool, self.has_snake_case)
        reader.read_fields(self.fields)
        if self.read:
            self.read(reader)
        if self.read_beside_messages:
            self.read_beside_messages(reader, body)
        return reader
