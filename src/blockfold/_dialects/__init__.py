"""The dialects, and how one is recognised.

Each has a folder, which knows no `Message`, no I/O and no other dialect. Adding one takes that folder and its name in
`_chunks/names.py`.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, get_args

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.names import NAMES as NAMES
from blockfold._chunks.names import READ_NAMES, SESSION_NAMES
from blockfold._chunks.names import DialectName as DialectName
from blockfold._chunks.names import TargetName as TargetName
from blockfold._contracts.dialect import Dialect
from blockfold._json.exact_json import JSON

if TYPE_CHECKING:
    from blockfold._contracts.api import Api, Served
    from blockfold._contracts.router import Router
    from blockfold._contracts.settings_format import SettingsFormat


_FOLDERS = {
    "openai-chat": "openai.chat",
    "openai-responses": "openai.responses",
    "gemini": "google.gemini",
    "gemini-interactions": "google.interactions",
    "bedrock-converse": "bedrock",
    "openai-realtime": "openai.realtime",
    "gemini-live": "google.live",
}


# What the first event of a stream has as a rule: this `type`, or this key if it has no type.
_FIRST_SIGNS = {
    "choices": "openai-chat",
    "response.created": "openai-responses",
    "message_start": "anthropic",
    "candidates": "gemini",
    "event_type": "gemini-interactions",
    "messageStart": "bedrock-converse",
    "done": "ollama",
    "message-start": "cohere",
}


@cache
def _load(name: str) -> Dialect:
    """A dialect loads on first use, which keeps `import blockfold` quick."""
    dialect: Dialect = import_module(_folder(name)).DIALECT
    return dialect


@cache
def every() -> dict[str, Dialect]:
    """All the dialects that have requests and stored content, by name."""
    return {name: _load(name) for name in NAMES}


def _folder(name: str) -> str:
    return f"{__name__}.{_FOLDERS.get(name, name.replace('-', '_'))}"


@cache
def api_named(name: str) -> "Api":
    api: Api = import_module(f"{_folder(named(name).name)}.api").API
    return api


@cache
def settings_named(name: str) -> "SettingsFormat":
    settings: SettingsFormat = import_module(f"{_folder(named(name).name)}.settings").SETTINGS
    return settings


@cache
def router_named(name: str) -> "type[Router]":
    """What sorts the frames of a connection in this dialect."""
    router: type[Router] = import_module(f"{_folder(named(name, SESSION_NAMES).name)}.router").ROUTER
    return router


def every_api() -> list["Api"]:
    return list(map(api_named, NAMES))


def served_named(name: str) -> tuple["Api", "Served"]:
    api = api_named(name)
    if api.served is None:
        raise ValueError(f"blockfold reads {api.name}, but writes only {', '.join(get_args(TargetName))}")
    return api, api.served


def named(name: str, among: tuple[str, ...] = NAMES) -> Dialect:
    """The dialect of this name, in any letter case and with `_` for `-`."""
    spelled = str(name).strip().lower().replace("_", "-")
    if spelled not in among:
        raise ValueError(f"unknown dialect {name!r}: choose one of {', '.join(among)}")
    return _load(spelled)


def likely(event: JSON) -> Dialect | None:
    """The dialect whose streams usually open with an event like this. No other dialect is loaded or asked."""
    kind = event.get("type")
    if type(kind) is str:
        return _load(_FIRST_SIGNS[kind]) if kind in _FIRST_SIGNS else None
    signs = _FIRST_SIGNS.keys() & event.keys()
    return _load(_FIRST_SIGNS[signs.pop()]) if len(signs) == 1 else None


def matching(event: JSON) -> list[Dialect]:
    """The dialects that this event or body can belong to. Only a single one tells anything."""
    dialects = map(_load, READ_NAMES)
    return [dialect for dialect in dialects if dialect.reader.is_event(event) or dialect.reader.is_body(event)]


def owner_of_directive(block: Fragment) -> Dialect | None:
    """The dialect that this block steers, if it is no content. It says nothing of whose the blocks beside it are."""
    if block["type"] != "non_standard":
        return None
    return next((dialect for dialect in every().values() if dialect.is_directive(block["value"])), None)
