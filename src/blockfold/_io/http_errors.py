"""An HTTP error status as a `ProviderError`, with the advice in its headers."""

import re
from collections.abc import Mapping
from typing import Any

from blockfold._errors import ProviderError
from blockfold._errors.delays import delay_in_headers
from blockfold._errors.reports import reported
from blockfold._json import exact_json

Headers = Mapping[str, str]
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid")
_PAGE_START = r"(?i)\s*<(!doctype|html|head|body|\?xml)"


def http_error(status: int, body: Any, headers: Headers) -> ProviderError:
    """Make the `ProviderError` for an HTTP error status. `body` is bytes, text, or what an SDK has parsed of it."""
    if isinstance(body, str):
        body = body.encode(errors="replace")
    if isinstance(body, bytes):
        body = exact_json.loads_or_text(body.removeprefix(b"\xef\xbb\xbf"))
    named = _in_lower_case(headers)
    error = reported(body, status, _code_in(named))
    # An SDK or a relay may have put a page into an error of its own, as the message.
    if (isinstance(body, str) and body.lstrip().startswith("<")) or re.match(_PAGE_START, error.message):
        error.message = "the server answered with an HTML or XML page, which is in .body"
        error.args = (error.message,)
    if status < 400:
        error.message = "the server answered with a redirect: check the URL, or let the client follow redirects"
    advice = named.get("x-should-retry", "").lower()
    if advice in ("true", "false"):  # OpenAI's and Anthropic's SDKs obey it too.
        error.retryable = advice == "true"
    if (delay := delay_in_headers(named)) is not None:
        error.retry_after = delay
    add_request_id(error, headers)
    return error


def add_request_id(error: ProviderError, headers: Headers) -> None:
    """Set the error's `request_id` from the response's headers, if they have one."""
    named = _in_lower_case(headers)
    error.request_id = next((named[name] for name in _REQUEST_ID_HEADERS if name in named), error.request_id)


def _in_lower_case(headers: Headers) -> dict[str, str]:
    return {name.lower(): str(value).strip() for name, value in headers.items()}


def _code_in(headers: Headers) -> str:
    """The error's code in AWS's or Azure's header, or an empty text. AWS writes `namespace#Code:url`."""
    code = headers.get("x-amzn-errortype") or headers.get("x-ms-error-code", "")
    return code.partition(":")[0].rpartition("#")[2]
