"""The dialects, and how one is recognised.

Each has a folder, which knows no `Message`, no I/O and no other dialect. Adding one takes that folder and its name in
`_common/names.py`.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, get_args

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.names import NAMES as NAMES
from blockfold._chunks.names import DialectName as DialectName
from blockfold._chunks.names import TargetName as TargetName
from blockfold._contracts.dialect import Dialect
from blockfold._json.exact_json import JSON

if TYPE_CHECKING:
    from blockfold._contracts.api import Api, Served
    from blockfold._contracts.settings_format import SettingsFormat


_FOLDERS = {
    "openai-chat": "openai.chat",
    "openai-responses": "openai.responses",
    "gemini": "google.gemini",
    "gemini-interactions": "google.interactions",
    "bedrock-converse": "bedrock",
}


@cache
def every() -> dict[str, Dialect]:
    """They load on first use, which keeps `import blockfold` quick."""
    return {name: import_module(_folder(name)).DIALECT for name in NAMES}


def _folder(name: str) -> str:
    return f"{__name__}.{_FOLDERS.get(name, name)}"


@cache
def api_named(name: str) -> "Api":
    api: Api = import_module(f"{_folder(named(name).name)}.api").API
    return api


@cache
def settings_named(name: str) -> "SettingsFormat":
    settings: SettingsFormat = import_module(f"{_folder(named(name).name)}.settings").SETTINGS
    return settings


def every_api() -> list["Api"]:
    return list(map(api_named, NAMES))


def served_named(name: str) -> tuple["Api", "Served"]:
    api = api_named(name)
    if api.served is None:
        raise ValueError(f"blockfold reads {api.name}, but writes only {', '.join(get_args(TargetName))}")
    return api, api.served


def named(name: str) -> Dialect:
    try:
        return every()[str(name).strip().lower().replace("_", "-")]
    except KeyError:
        raise ValueError(f"unknown dialect {name!r}: choose one of {', '.join(NAMES)}") from None


def matching(event: JSON) -> list[Dialect]:
    """The dialects that this event or body can belong to. Only a single one tells anything."""
    return [dialect for dialect in every().values() if dialect.reader.is_event(event) or dialect.reader.is_body(event)]


def owner_of_directive(block: Fragment) -> Dialect | None:
    """The dialect that this block steers, if it is no content. It says nothing of whose the blocks beside it are."""
    if block["type"] != "non_standard":
        return None
    return next((dialect for dialect in every().values() if dialect.is_directive(block["value"])), None)
