"""What a provider's error means, whatever its words are."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

ErrorKind = Literal[
    "context_overflow",
    "quota",
    "rate_limit",
    "overloaded",
    "content_filter",
    "too_large",
    "authentication",
    "permission",
    "not_found",
    "timeout",
    "bad_request",
    "server_error",
    "other",
]
# Making the same request again may help.
PASSING_KINDS: tuple[ErrorKind, ...] = ("rate_limit", "overloaded", "timeout", "server_error")
# It will not, whatever the status says: OpenAI answers an empty account with 429, and Ollama an overflow with 500.
FINAL_KINDS: tuple[ErrorKind, ...] = ("context_overflow", "quota", "content_filter", "too_large")


LABEL_FIELDS = ("code", "status", "type", "error_type", "__type")
_FINAL_STATUSES = (400, 401, 404, 413)  # These outweigh a code: Groq calls a request that can never fit a rate limit.
_CONFLICT = 409  # A lock, which OpenAI's and Anthropic's SDKs wait out too.
# Z.ai sends an empty balance or a used-up plan with 429, and only these numbers tell them from a rate limit.
_ZAI_QUOTA_CODES = frozenset(map(str, (1113, *range(1308, 1312), *range(1313, 1322))))


class _Signs(NamedTuple):
    """How one kind shows."""

    kind: ErrorKind
    codes: str  # Parts of error codes, in lower case and without underscores, with spaces between them.
    statuses: tuple[int, ...] = ()
    words: str = ""  # A pattern for the message, where providers give this kind no code of its own.
    vague_codes: str = ""  # Like `codes`, but a 4xx status outranks them.


_OVERFLOW_WORDS = "|".join(
    [
        "(prompt|input) (is )?too long",  # Anthropic, Bedrock, Ollama
        "(maximum|max) (context|prompt) length|reduce the length of the messages",  # OpenAI, vLLM, xAI, Groq
        "(exceed|larger than|longer than).{0,60}context (window|length|size|limit)",  # Responses, llama.cpp, SGLang
        "context (window|length|size).{0,20}exceed",  # MiniMax, LM Studio
        "input token count.{0,30}exceeds|exceeds the maximum number of tokens allowed",  # Gemini
        "exceeded model token limit|longer than the maximum model length",  # Kimi, vLLM
        "input tokens exceed|`inputs` tokens .{0,30}must be",  # OpenAI, Hugging Face
        "prompt token count of .{0,20}exceeds|too many tokens:|range of input length",  # Copilot, Cohere, Qwen
    ]
)
_KEY_WORDS = "(incorrect|invalid) (x-)?api.key|api.key (is )?(not valid|invalid|expired)"
_QUOTA_WORDS = "credit balance is too low|insufficient (balance|credits)|your specified.{0,20}usage limits"
_DAILY_WORDS = r"\bper[ -]day\b"  # Groq's and OpenRouter's daily limits have the status and code of a rate limit.
_SHORTER_LIMIT_WORDS = r"\bper[ -](min|sec)"
# Anthropic and Vertex give these the status 400, as if the request were at fault.
_ACCOUNT_WORDS = (
    r"\b(organi[sz]ation|account|project|workspace)\b.{0,60}"
    r"\b(has been|was|is) (disabled|deactivated|suspended|not allowed to use|not authorized to)"
)

# The first kind that shows wins, so the special ones come before those that share their status or code.
_SPECIAL = (
    _Signs(
        "quota",
        "insufficientquota billing spendlimit usagelimit perday quotaexhausted currentquota servicequota creditbalance",
        (402,),
        _QUOTA_WORDS,
    ),
    _Signs("rate_limit", "ratelimit toomanyrequests throttling resourceexhausted", (429,)),
    _Signs(
        "context_overflow",
        "contextlength contextwindow contextsize maxprompttokens toomanyprompttokens",
        words=_OVERFLOW_WORDS,
    ),
    # Gemini and xAI give a bad key the status 400, and AWS gives it 403.
    _Signs(
        "authentication",
        "apikeyinvalid unrecognizedclient invalidsignature incompletesignature expiredtoken",
        words=_KEY_WORDS,
    ),
    _Signs(
        "content_filter",
        "contentfilter contentpolicy biopolicy cyberpolicy policyviolation",
        words="content filtering policy",
    ),
    # Groq's full flex tier has 498, and Bedrock has 403 while a subscription to the model is being set up.
    _Signs(
        "overloaded",
        "overloaded overcapacity capacityexceeded slowdown insufficientsystemresource modelnotready "
        "mpagreementbeingcreated",
        (498, 503, 529),
        vague_codes="unavailable",
    ),
)
# Any error status outranks the codes of these.
_GENERAL = (
    _Signs("too_large", "requesttoolarge", (413,)),
    _Signs("authentication", "authentication unauthenticated unauthorized invalidapikey", (401,)),
    _Signs("permission", "permission accessdenied", (403,)),
    _Signs("not_found", "notfound", (404,)),
    _Signs("timeout", "timeout deadlineexceeded", (408, 504)),
    _Signs("server_error", "servererror apierror internal modelstreamerror networkerror", (424,)),
    _Signs("bad_request", "invalid badrequest validation failedprecondition outofrange dataresidency image"),
)


def kind_of(codes: list[str], status: int | None, message: str) -> ErrorKind:
    """`codes` are all the names that the error has for itself."""
    names = " ".join(codes).lower().replace("_", "")
    is_clients_fault = status is not None and 400 <= status < 500

    def has_code(signs: _Signs) -> bool:
        known = signs.codes if is_clients_fault else f"{signs.codes} {signs.vague_codes}"
        return any(code in names for code in known.split())

    if status in (None, 429) and not _ZAI_QUOTA_CODES.isdisjoint(codes):
        return "quota"
    if (
        status not in _FINAL_STATUSES
        and _has_words(_DAILY_WORDS, message)
        and not _has_words(_SHORTER_LIMIT_WORDS, message)
    ):
        return "quota"
    for signs in _SPECIAL:
        if signs.kind in PASSING_KINDS and status in _FINAL_STATUSES:
            continue
        if _has_words(signs.words, message) or status in signs.statuses or has_code(signs):
            return signs.kind
    if status in (None, 400) and _has_words(_ACCOUNT_WORDS, message):
        return "permission"
    if status is None:
        return next((signs.kind for signs in _GENERAL if has_code(signs)), "other")
    for signs in _GENERAL:
        if status in signs.statuses:
            return signs.kind
    if status >= 500:
        return "server_error"
    if status == 400:  # AWS throttles with this status too, so an exact code counts once nothing final has shown.
        return next((signs.kind for signs in _SPECIAL if has_code(signs)), "bad_request")
    return "bad_request" if status >= 400 else "other"


def _has_words(pattern: str, message: str) -> bool:
    return bool(pattern and re.search(pattern, message[:2000], re.IGNORECASE))


def is_retryable(kind: ErrorKind, status: int | None) -> bool:
    """Whether making the same request again may help after an error of this kind and status."""
    return kind in PASSING_KINDS or (status == _CONFLICT and kind not in FINAL_KINDS)


def unwrapped(body: Any) -> tuple[dict[str, Any], Any]:
    """The fields of all levels, of which the inner ones win, and what is left when no object is."""
    detail = body
    if isinstance(body, list) and body:  # Gemini without `alt=sse`.
        detail = body[0]
    fields: dict[str, Any] = {}
    while isinstance(detail, dict):
        fields |= {key.lower(): value for key, value in detail.items() if value is not None}
        detail = detail.get("error") or detail.get("Error") or detail.get("detail")
    return fields, detail


def kind_of_report(body: Any, code: object, status: int | None, message: str) -> ErrorKind:
    fields, _ = unwrapped(body)
    labels = [code, *(fields.get(key) for key in LABEL_FIELDS), *_detail_codes(fields)]
    upstreams_own = [each.get("raw") for each in objects(fields.get("metadata"))]  # OpenRouter passes it on as text.
    message = " ".join([message, *(raw for raw in upstreams_own if isinstance(raw, str))])
    return kind_of([str(label) for label in labels if _is_code(label)], status, message)


def _is_code(label: object) -> bool:
    return isinstance(label, str) or (type(label) is int and 0 <= label < 10**9)


def _detail_codes(fields: dict[str, Any]) -> Iterator[object]:
    """The codes that stand deeper in an error than its own."""
    for inner in objects(fields.get("metadata")) + objects(fields.get("innererror")):  # OpenRouter's and Azure's.
        yield from (inner.get(key) for key in ("code", "error_type", "provider_code"))
    # Only these tell Anthropic's monthly limit and Gemini's daily one from a rate limit.
    for detail in objects(fields.get("details")):
        yield detail.get("error_code") or detail.get("reason")
        yield from (violation.get("quotaId") for violation in objects(detail.get("violations")))


def objects(value: object) -> list[dict[str, Any]]:
    """The objects in a list, or a single one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
