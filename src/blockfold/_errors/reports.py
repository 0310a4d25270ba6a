"""Reads any provider's error body. They differ only in nesting and in field names."""

from typing import Any

from blockfold._errors import ProviderError
from blockfold._errors.kinds import FINAL_KINDS, LABEL_FIELDS, PASSING_KINDS, kind_of, kind_of_report, unwrapped

_CONFLICT = 409  # A lock, which OpenAI's and Anthropic's SDKs wait out too.


def reported(body: Any, status: int | None = None) -> ProviderError:
    fields, innermost = unwrapped(body)
    message = innermost or fields.get("message") or body or "the provider reported an error and gave no details"
    report = ProviderError(message if isinstance(message, str) else f"{message!s:.1000}", body=body)

    # Providers put names and numbers in any of these fields.
    labels = [fields.get(key) for key in LABEL_FIELDS]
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
