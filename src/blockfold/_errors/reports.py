"""Reads any provider's error body. They differ only in nesting and in field names."""

from typing import Any

from blockfold._errors import ProviderError
from blockfold._errors.delays import delay_in_report
from blockfold._errors.kinds import LABEL_FIELDS, unwrapped


def reported(body: Any, status: int | None = None, header_code: str | None = None) -> ProviderError:
    """The error that a body reports. `header_code` is the code in the response's headers, for a body that has none."""
    fields, innermost = unwrapped(body)
    message = innermost or fields.get("message") or body or "the provider reported an error and gave no details"
    if not isinstance(message, str):
        message = f"{message!s:.1000}"

    # Providers put names and numbers in any of these fields.
    labels = [*(fields.get(key) for key in LABEL_FIELDS), header_code]
    names = [label for label in labels if isinstance(label, str) and label not in ("", "error")]
    numbers = [label for label in labels if type(label) is int]
    codes: list[str | int] = [*names, *numbers]
    request_id = fields.get("request_id")
    return ProviderError(
        message,
        code=next(iter(codes), None),
        status=status or _status_among(numbers, names),
        retry_after=delay_in_report(fields, message),
        body=body,
        request_id=request_id if isinstance(request_id, str) else None,
    )


def _status_among(numbers: list[int], names: list[str]) -> int | None:
    """The first label that is an HTTP error status. litellm's proxy and Azure write it as text."""
    spelled = [int(name) for name in names if len(name) == 3 and name.isdecimal()]
    return next((number for number in numbers + spelled if 400 <= number < 600), None)
