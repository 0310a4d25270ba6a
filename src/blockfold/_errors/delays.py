"""Finds how long a provider asks its client to wait: in the headers, in the error's fields, or in its words."""

import re
from collections.abc import Iterator, Mapping
from math import isfinite
from time import time
from typing import Any

from blockfold._errors.kinds import objects

# Each field's name, in lower case and without underscores, with the seconds in its unit.
_FIELDS = {
    "retrydelay": 1,  # google.rpc.RetryInfo
    "retryafterms": 0.001,
    "retryafter": 1,
    "retryafterseconds": 1,  # OpenRouter
    "resetsinseconds": 1,  # ChatGPT's backend
    "estimatedtime": 1,  # Hugging Face, while it loads a model
}
_UNITS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}  # By how their names begin.
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?![a-z])"
# Inside a stream, OpenAI, Azure and Groq have no other place for the wait. Groq's may read "1m26.4s".
_ADVICE = rf"(?:(?:try again|retry) (?:in|after)|wait(?: for)?) ((?:{_AMOUNT} ?)+)"


def delay_in_headers(headers: Mapping[str, Any]) -> float | None:
    """The seconds to wait that `retry-after-ms` or `retry-after` asks for, or None."""
    named = {name.lower(): value for name, value in headers.items()}
    if (milliseconds := _number(named.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    wait = named.get("retry-after")
    if (seconds := _number(wait)) is not None or not isinstance(wait, str):
        return seconds
    from email.utils import mktime_tz, parsedate_tz  # Rarely needed, and slow to import.

    try:
        date = parsedate_tz(wait)
        return max(mktime_tz(date) - time(), 0) if date else None
    except (ValueError, OverflowError):
        return None


def delay_in_report(fields: dict[str, Any], message: str) -> float | None:
    """The seconds to wait that an error's fields ask for, or else its words. None if neither does."""
    for place in (fields, *objects(fields.get("details")), *objects(fields.get("metadata"))):
        for delay in _delays_in(place):
            if delay is not None:
                return delay
    if (delay := _delay_in_words(message)) is not None:
        return delay
    return _until_openrouters_reset(fields)


def _until_openrouters_reset(fields: dict[str, Any]) -> float | None:
    """OpenRouter says when a rate limit ends, in milliseconds since 1970, among the headers in an error's metadata."""
    for metadata in objects(fields.get("metadata")):
        for headers in objects(metadata.get("headers")):
            if (moment := _number(headers.get("X-RateLimit-Reset"))) is not None:
                return max(moment / 1000 - time(), 0)
    return None


def _delays_in(place: dict[str, Any]) -> Iterator[float | None]:
    """Read each field of this object that may hold a wait, the most exact first. An unreadable one gives None."""
    yield from map(delay_in_headers, objects(place.get("headers")))  # A relay passes its upstream's headers on.
    named = {name.lower().replace("_", ""): value for name, value in place.items()}
    for name, unit in _FIELDS.items():
        if (amount := _duration(named.get(name))) is not None:
            yield amount * unit
    if (moment := _number(named.get("resetsat"))) is not None:  # ChatGPT's backend, in seconds since 1970.
        yield max(moment - time(), 0)


def _duration(value: object) -> float | None:
    """A number, or a protobuf `Duration`, which is text such as "0.5s" in JSON and an object in an SDK's dump."""
    if isinstance(value, dict):
        seconds, nanos = _number(value.get("seconds", 0)), _number(value.get("nanos", 0))
        if seconds is None or nanos is None or not (seconds or nanos):
            return None
        return seconds + nanos / 1e9
    return _number(value.removesuffix("s") if isinstance(value, str) else value)


def _delay_in_words(message: str) -> float | None:
    advice = re.search(_ADVICE, message[:2000].lower())
    if advice is None:
        return None
    return sum(float(amount) * _seconds_in(unit) for amount, unit in re.findall(_AMOUNT, advice[1]))


def _seconds_in(unit: str) -> float:
    return next(seconds for start, seconds in _UNITS.items() if unit.startswith(start))


def _number(value: object) -> float | None:
    """A finite number that is not negative, from a number or its text. Any other value gives None."""
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if isfinite(number) and number >= 0 else None
