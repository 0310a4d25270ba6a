"""Tells the Realtime API's events from those of the Responses API, whose names they share."""

from blockfold._json import get
from blockfold._json.exact_json import JSON


def is_of_realtime(event: JSON) -> bool:
    """Whether an event about a response is the Realtime API's. That gives each event an id, and numbers none."""
    if "response" in event:
        return get.optional_obj(event, "response").get("object") == "realtime.response"
    return "response_id" in event and "event_id" in event and "sequence_number" not in event
