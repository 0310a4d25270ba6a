"""What becomes of a block in another provider's request. Whatever has text goes on as text."""

from collections.abc import Callable, Iterator

from blockfold import _dialects
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of, streamed_text, without
from blockfold._contracts.api import Api
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._contracts.servers import ANY_SERVER, CACHE_MARKERS
from blockfold._errors import UnsupportedContentError, cause_of
from blockfold._json import binary, get

Warn = Callable[[str], None]

_SPOKEN_TYPES = ("text", "refusal", "tool_call", *MEDIA_TYPES)
# Where providers' own blocks have words for the model, such as a search result or the summary of a compaction.
_TEXT_KEYS = ("title", "source", "context", "text", "content", "summary", "searchResult", "guardContent")
_TAKE_TITLES = ("anthropic", "bedrock-converse")  # The others have no field for a document's title and context.
_BODY_KEYS = ("text", "content", "summary")


def text_in(block: Fragment) -> str:
    """The words in a block that has no standard form, or "" if it has none beyond a title."""
    pieces = list(_texts_in(block["value"], "")) if block["type"] == "non_standard" else []
    has_body = any(key in _BODY_KEYS for key, _ in pieces)
    return "\n".join(text for _, text in pieces) if has_body else ""


def _texts_in(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.strip():
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item, key)
    elif isinstance(value, dict):
        for inner in _TEXT_KEYS:
            yield from _texts_in(value.get(inner), inner)


def foreign_answer(blocks: list[Fragment], warn: Warn) -> list[Fragment]:
    """What another provider gets of an answer. Reasoning is the model's own affair, so it goes without a warning."""
    kept: list[Fragment] = []
    for block in blocks:
        if kept and _would_run_together(kept[-1], block):
            kept[-1] = kept[-1] | {"text": kept[-1]["text"] + "\n\n"}
        if block["type"] in _SPOKEN_TYPES or _dialects.owner_of_directive(block):
            kept.append(block)
        elif block["type"] == "server_tool_call":
            warn(f"An earlier call of the provider's own tool {block['name']!r:.100} was left out, with its result.")
        elif block["type"] == "non_standard":
            kind = str(block["value"].get("type") or next(iter(block["value"]), ""))
            if words := text_in(block):  # Such as a compaction, which is all that is left of what came before.
                kept.append(make.text(f"{words}\n\n"))
            else:
                warn(f"An earlier answer's {kind!r:.100} block was left out: only its own provider can read it.")
    return kept


def _would_run_together(first: Fragment, second: Fragment) -> bool:
    """Whether these are the texts of two message items, with no white space between them. Their ids do not go on."""
    are_items = all(block["type"] == "text" and "id" in block for block in (first, second))
    if not are_items or first["id"] == second["id"]:
        return False
    return bool(first["text"][-1:].strip() and second["text"][:1].strip())


def checked_input(outbound: OutboundMessage, block: Fragment, origin: str | None) -> Fragment:
    """A block of a system, user or tool message. What the user gave is never dropped in silence."""
    if block["type"] in ("text", "refusal", *MEDIA_TYPES) or _dialects.owner_of_directive(block):
        return block
    if block["type"] != "non_standard":
        raise outbound.refuse(block)
    if origin in (None, outbound.target.dialect):
        return block
    if text := text_in(block):
        return make.text(text)
    raise outbound.refuse(block, f"it is in the spelling of {origin}")


def portable(outbound: OutboundMessage, block: Fragment, origin: str | None, warn: Warn) -> Fragment | None:
    """A block without what only its own provider understands, or None if nothing is left."""
    if _is_foreign_file(block, origin, outbound.target.dialect):
        if "url" not in block and "base64" not in block:
            refusal = outbound.refuse(block, f"the file id belongs to {origin}")
            if outbound.role != "tool" and not outbound.is_tools:
                raise refusal
            warn(_replaced(refusal))
            return make.text(f"[The {block['type']} of this result is held by another provider.]")
        del block["file_id"]
    if "base64" in block:
        block["base64"] = binary.standard_base64(block["base64"])
    if block["type"] == "audio" and outbound.role == "assistant" and (said := extras_of(block).get("transcript")):
        return make.text(said)
    if block["type"] in ("text", "refusal") and not streamed_text(block):
        return None
    if block["type"] == "tool_call":
        return block
    if block["type"] == "text-plain" and "text" in block and outbound.target.dialect not in _TAKE_TITLES:
        heading = [block.get("title"), block.get("context")]
        block["text"] = "\n\n".join([*filter(None, heading), block["text"]])
    if origin and "extras" in block and _may_refuse_markers(outbound.target):
        block["extras"] = get.non_empty(block["extras"], CACHE_MARKERS)
    return without(block, "annotations", "id")


def _may_refuse_markers(target: Target) -> bool:
    """Many servers speak OpenAI's formats, and few of them know another provider's cache markers."""
    return target.server is ANY_SERVER and _dialects.api_named(target.dialect).serves_open_models


def _is_foreign_file(block: Fragment, origin: str | None, dialect: str) -> bool:
    if "file_id" not in block or origin in (None, dialect):
        return False
    vendor = _dialects.api_named(origin).vendor if origin in _dialects.NAMES else ""
    return not vendor or vendor != _dialects.api_named(dialect).vendor


def with_lines_for_refused_media(outbound: OutboundMessage, api: Api, warn: Warn) -> OutboundMessage:
    """A result or an answer in which a line stands for each file that the target cannot take.

    The user can take back neither, so a refusal would end the conversation for good.
    """
    if outbound.role not in ("tool", "assistant") and not outbound.is_tools:
        return outbound
    return outbound.holding(*(_or_a_line(outbound, block, api, warn) for block in outbound.blocks))


def _or_a_line(outbound: OutboundMessage, block: Fragment, api: Api, warn: Warn) -> Fragment:
    if block["type"] in MEDIA_TYPES:
        try:
            api.history([outbound.holding(block)], outbound.target)
        except UnsupportedContentError as refusal:
            warn(_replaced(refusal))
            name = extras_of(block).get("filename") or block.get("mime_type") or block["type"]
            return make.text(f"[A file ({name!s:.200}) is left out here, because this model cannot take it.]")
    return block


def _replaced(refusal: UnsupportedContentError) -> str:
    return f"A line went in the place of a file, since {cause_of(refusal)}."


def with_speaker_named(outbound: OutboundMessage, name: str, warn: Warn) -> OutboundMessage:
    """For a target that has no field for a speaker's name. A model would copy a name that stood before its answers."""
    if outbound.role != "user":
        warn(f"The name {name!r:.100} of an earlier {outbound.role} message was dropped: it has no counterpart.")
        return outbound
    first, *others = outbound.blocks
    if first["type"] == "text":
        return outbound.holding(first | {"text": f"{name}: {first['text']}"}, *others)
    return outbound.holding(make.text(f"{name}:"), first, *others)
