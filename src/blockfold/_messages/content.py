"""Reads stored content, in any spelling, as standard blocks.

Each entry is tried as a standard block, then in each dialect's spelling, and then in LangChain's other spellings.
What none of them can read is kept as `non_standard`.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

from blockfold import _dialects
from blockfold._chunks import ids, make, shapes
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import FINISHED_CALL, as_fragment, is_blank, is_plain, to_block
from blockfold._chunks.names import DialectName
from blockfold._contracts.dialect import Dialect
from blockfold._errors import MalformedStreamError
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._messages import langchain_spellings

_DEEPEST_COPIED = 50
# The standard blocks, and the dialect whose spelling the content was in, if any shows.
Content = tuple[list[Fragment], DialectName | None]


def read_content(content: str | Sequence[Any], dialect: str | None = None) -> Content:
    """`dialect` is tried first, for a block that two providers spell alike."""
    return read_json(exact_json.mend(content) if isinstance(content, str) else exact_json.plain(content), dialect)


def read_json(content: str | list[Any], dialect: str | None) -> Content:
    """Read content that is plain JSON already as standard blocks, which share its objects."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else [], None
    if all(map(is_plain, content)):  # Most content is, and needs none of the work below.
        return list(content), None
    blocks: list[Fragment] = []
    origin = None
    for entry in content:
        if isinstance(entry, str):
            blocks.append(make.text(entry))
        elif not isinstance(entry, dict):
            blocks.append(make.non_standard({"value": entry}))
        elif is_plain(entry):
            blocks.append(as_fragment(entry))
        else:
            made, spelling = _read_block(entry, dialect)
            blocks += made
            if not any(map(_dialects.owner_of_directive, made)):
                origin = origin or spelling
    _link_calls(blocks)
    return [block for block in blocks if not is_blank(block)], origin


def snapshot(content: Any, copies: dict[int, Any] | None = None, depth: int = 0) -> Any:
    """A copy of the lists and dicts, which shares all else. Cycles and deep nesting are left for reading to refuse."""
    if type(content) not in (list, tuple, dict) or depth > _DEEPEST_COPIED:
        return content
    copies = {} if copies is None else copies
    if id(content) not in copies:
        copies[id(content)] = content
        if isinstance(content, dict):
            copies[id(content)] = {key: snapshot(item, copies, depth + 1) for key, item in content.items()}
        else:
            copies[id(content)] = type(content)(snapshot(item, copies, depth + 1) for item in content)
    return copies[id(content)]


def _read_block(entry: JSON, dialect: str | None) -> Content:
    try:
        fragments, spelling = _fragments(entry, dialect)
    except MalformedStreamError:
        fragments, spelling = [], None
    # A provider's stored call is finished. A stored fragment of a call is not.
    is_finished = entry.get("type") not in tuple(FINISHED_CALL)
    blocks = [_with_required_keys(to_block(fragment, is_finished)) for fragment in fragments]
    # A call may still lack its id here, which `_link_calls` gives it.
    if blocks and all(shapes.is_block(block | {"id": block.get("id") or ""}) for block in blocks):
        return blocks, spelling
    return [make.non_standard(entry)], None


def _with_required_keys(block: Fragment) -> Fragment:
    """A call's type requires some keys even where they are null."""
    if block["type"] in ("tool_call", "server_tool_call", "invalid_tool_call"):
        block.setdefault("id", None)
    if block["type"] == "invalid_tool_call":
        block.setdefault("name", None)
        block.setdefault("args", None)
        block.setdefault("error", None)
    return block


def _fragments(entry: JSON, dialect: str | None) -> Content:
    # LangChain leaves the stream's index on the blocks that it stores.
    native = {key: value for key, value in entry.items() if key != "index"}
    if not _is_standard(native):
        for name, candidate in _candidates(dialect):
            fragments = candidate.read_block(native)
            if fragments is not None:
                return fragments, cast(DialectName, name)
    return list(map(as_fragment, langchain_spellings.read(native))), None


@lru_cache(maxsize=32)
def _candidates(first: str | None) -> list[tuple[str, Dialect]]:
    return sorted(_dialects.every().items(), key=lambda named: named[0] != first)


def _is_standard(block: JSON) -> bool:
    return shapes.is_block(block) and block.keys() <= shapes.SHAPES[block["type"]].__annotations__.keys()


def _link_calls(blocks: list[Fragment]) -> None:
    """Give an id to each call that has none, and to the result that follows it."""
    last_server_id = ""
    linked = [block for block in blocks if block["type"] in ("tool_call", "server_tool_call", "server_tool_result")]
    for position, block in enumerate(linked, 1):
        if block["type"] == "server_tool_result":
            block["tool_call_id"] = block["tool_call_id"] or last_server_id
        elif block["type"] == "server_tool_call":
            block["id"] = last_server_id = block["id"] or ids.derived(None, position, block["name"])
        elif not block["id"]:  # The id that this call gets in a response that has none.
            block["id"] = ids.with_arguments(ids.derived(None, position, block["name"]), block["args"])
