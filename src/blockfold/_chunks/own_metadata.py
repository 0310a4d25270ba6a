"""What blockfold itself records about a message. It all stands under one key of the message's metadata.

The other keys are the provider's. A dialect renames a provider's field of that name, so nothing that a provider sends
can pass for an approval.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict, cast

from blockfold._chunks.marks import OWN_KEY, UPSTREAMS_KEY
from blockfold._json import get
from blockfold._json.exact_json import JSON

Ending = Literal["finished", "stopped", "failed"]


class OwnMetadata(TypedDict, total=False):
    """The fields under that key. docs/compatibility.md describes them for those who read stored data."""

    # On an answer
    typed: bool  # Its text is the JSON that the request has asked for.
    answer_format: JSON  # The settings by which a gateway's client asked for JSON, if its response repeats them.
    approved: list[str]  # The ids of the calls that the user has approved.
    unproven: list[str]  # The ids of calls that a browser claims were approved, with nothing to prove it.
    # On any message of a turn
    data_before: list[JSON]  # The stored `Data` that came before the turn's first message.
    data_after: list[JSON]  # The stored `Data` that came between this message and the next.
    ending: Ending  # On the last message of a run that was stopped or has failed.
    # On a user's message
    mid_turn: bool  # A run has yielded it, so it begins no turn.
    run_ids: list[str]  # Of the AG-UI runs that have asked for an answer to it.
    retries: int  # How often its answer was regenerated, or it was edited.
    removed_calls: dict[str, bool]  # The ids of the calls that those retries have removed, and if each was approved.


def own_fields(metadata: Mapping[str, Any]) -> OwnMetadata:
    return cast(OwnMetadata, get.optional_obj(cast(JSON, metadata), OWN_KEY))


def with_own_fields(metadata: Mapping[str, Any], fields: OwnMetadata) -> JSON:
    """A copy of the metadata with these fields set. An empty value removes its field."""
    own = {name: value for name, value in (own_fields(metadata) | fields).items() if value}
    others = {key: value for key, value in metadata.items() if key != OWN_KEY}
    return others | get.non_empty({OWN_KEY: own})


def needs_version_4(metadata: Mapping[str, Any]) -> bool:
    """Whether `migrated` would misread this metadata if it were stored under an earlier version."""
    return OWN_KEY in metadata or "approved" in metadata


def migrated(metadata: JSON) -> JSON:
    """Metadata of format versions 1 to 3, which kept approvals among the provider's fields."""
    moved = {UPSTREAMS_KEY if key == OWN_KEY else key: value for key, value in metadata.items()}
    approved = moved.get("approved")
    if approved and isinstance(approved, list) and all(isinstance(call_id, str) for call_id in approved):
        moved[OWN_KEY] = OwnMetadata(approved=moved.pop("approved"))
    return moved
