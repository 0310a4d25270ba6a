"""Reads any provider's error body. They differ only in nesting and in field names."""

from typing import Any

from blockfold._data.exact_json import JSON
from blockfold._data.faults import Reported

# A timeout, a lock, Bedrock's failed model and a rate limit. Every status from 500 up is retryable too.
_RETRYABLE_STATUSES = {408, 409, 424, 429}
# Parts of error codes, in lower case and without underscores, that name a passing fault.
_PASSING_FAULTS = (
    *("overloaded", "overcapacity", "unavailable", "insufficientsystemresource", "modelnotready"),
    *("ratelimit", "toomanyrequests", "throttling", "resourceexhausted"),
    *("servererror", "apierror", "internal", "modelstreamerror"),
    *("timeout", "deadlineexceeded", "networkerror"),
)
_LABEL_FIELDS = ("code", "status", "type", "error_type", "__type")


def reported(body: Any, status: int | None = None) -> Reported:
    fields, innermost = _unwrapped(body)
    message = innermost or fields.get("message") or body or "the provider reported an error and gave no details"
    report = Reported(message if isinstance(message, str) else f"{message!s:.1000}", body)

    # Providers put names and numbers in any of these fields.
    labels = [fields.get(key) for key in _LABEL_FIELDS]
    names = [label for label in labels if isinstance(label, str) and label not in ("", "error")]
    numbers = [label for label in labels if type(label) is int]
    codes: list[str | int] = [*names, *numbers]
    report.code = next(iter(codes), None)
    report.status = status or next((number for number in numbers if 400 <= number < 600), None)

    words = " ".join(names).lower().replace("_", "")
    report.retryable = _is_passing(words, report.status) and not _is_out_of_money(words, fields)
    if isinstance(request_id := fields.get("request_id"), str):
        report.request_id = request_id
    return report


def _unwrapped(body: Any) -> tuple[JSON, Any]:
    """The fields of all levels, of which the inner ones win, and what is left when no object is."""
    detail = body
    if isinstance(body, list) and body:  # Gemini without `alt=sse`.
        detail = body[0]
    fields: JSON = {}
    while isinstance(detail, dict):
        fields |= {key.lower(): value for key, value in detail.items() if value is not None}
        detail = detail.get("error") or detail.get("Error") or detail.get("detail")
    return fields, detail


def _is_passing(words: str, status: int | None) -> bool:
    if status is not None and (status >= 500 or status in _RETRYABLE_STATUSES):
        return True
    return any(fault in words for fault in _PASSING_FAULTS)


def _is_out_of_money(words: str, fields: JSON) -> bool:
    """OpenAI answers an empty account with 429, and Anthropic a monthly limit. No wait mends either."""
    details = fields.get("details")
    if isinstance(details, dict) and details.get("error_code") == "enforced_spend_limit_reached":
        return True
    return "insufficientquota" in words
