"""Reads any provider's error body. They differ only in nesting and in field names."""

from collections.abc import Iterator
from typing import Any

from blockfold._json import get
from blockfold._json.error_kinds import FINAL_KINDS, PASSING_KINDS, ErrorKind, kind_of
from blockfold._json.exact_json import JSON
from blockfold._json.faults import Reported

_CONFLICT = 409  # A lock, which OpenAI's and Anthropic's SDKs wait out too.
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

    kind = kind_of_report(body, None, report.status, report.message)
    is_passing = kind in PASSING_KINDS or report.status == _CONFLICT or kind_of(names, None, "") in PASSING_KINDS
    report.retryable = is_passing and kind not in FINAL_KINDS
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


def kind_of_report(body: Any, code: object, status: int | None, message: str) -> ErrorKind:
    fields, _ = _unwrapped(body)
    labels = [code, *(fields.get(key) for key in _LABEL_FIELDS), *_detail_codes(fields)]
    upstreams_own = get.side_obj(fields, "metadata").get("raw")  # OpenRouter passes it on as text.
    if isinstance(upstreams_own, str):
        message = f"{message} {upstreams_own}"
    return kind_of([label for label in labels if isinstance(label, str)], status, message)


def _detail_codes(fields: JSON) -> Iterator[object]:
    """Only these tell Anthropic's monthly limit and Gemini's daily one from a rate limit."""
    for detail in get.side_objs(fields, "details"):
        yield detail.get("error_code") or detail.get("reason")
        yield from (violation.get("quotaId") for violation in get.side_objs(detail, "violations"))
