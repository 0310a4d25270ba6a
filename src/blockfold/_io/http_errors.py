"""An HTTP error status as a `ProviderError`, with the advice in its headers."""

from collections.abc import Mapping
from math import isfinite
from time import time
from typing import Any

from blockfold._errors import ProviderError
from blockfold._errors.reports import reported
from blockfold._json import exact_json

Headers = Mapping[str, str]
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid")


def http_error(status: int, body: Any, headers: Headers) -> ProviderError:
    """Make the `ProviderError` for an HTTP error status. `body` is bytes, text, or what an SDK has parsed of it."""
    if isinstance(body, str):
        body = body.encode(errors="replace")
    if isinstance(body, bytes):
        body = exact_json.loads_or_text(body.removeprefix(b"\xef\xbb\xbf"))
    error = reported(body, status)
    if isinstance(body, str) and body.startswith("<"):
        error.message = "the server answered with an HTML or XML page, which is in .body"
    if status < 400:
        error.message = "the server answered with a redirect: check the URL, or let the client follow redirects"
    named = _in_lower_case(headers)
    advice = named.get("x-should-retry", "").lower()
    if advice in ("true", "false"):  # OpenAI's and Anthropic's SDKs obey it too.
        error.retryable = advice == "true"
    error.retry_after = _retry_after(named)
    add_request_id(error, headers)
    return error


def add_request_id(error: ProviderError, headers: Headers) -> None:
    """Set the error's `request_id` from the response's headers, if they have one."""
    named = _in_lower_case(headers)
    error.request_id = next((named[name] for name in _REQUEST_ID_HEADERS if name in named), error.request_id)


def _in_lower_case(headers: Headers) -> dict[str, str]:
    return {name.lower(): str(value).strip() for name, value in headers.items()}


def _retry_after(headers: Headers) -> float | None:
    """The seconds to wait that `retry-after-ms` or `retry-after` asks for, or None."""
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    wait = headers.get("retry-after", "")
    if not wait or (seconds := _number(wait)) is not None:
        return seconds if wait else None
    from email.utils import mktime_tz, parsedate_tz  # Rarely needed, and slow to import.

    date = parsedate_tz(wait)
    try:
        return max(mktime_tz(date) - time(), 0) if date else None
    except (ValueError, OverflowError):
        return None


def _number(text: str) -> float | None:
    """Parse a finite number that is not negative. Any other text gives None."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if isfinite(number) and number >= 0 else None
