"""What both of OpenAI's formats write alike."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.encoder import Stretch, input_detail, output_detail
from blockfold._contracts.failure import ErrorSpelling, Failure, spelled
from blockfold._contracts.outbound import OutboundMessage
from blockfold._errors.kinds import PASSING_KINDS, ErrorKind, kind_of
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_INVALID = "invalid_request_error"
_ERRORS: dict[ErrorKind, ErrorSpelling] = {
    "context_overflow": ErrorSpelling(_INVALID, 400, "context_length_exceeded", "Over the maximum context length"),
    "quota": ErrorSpelling("insufficient_quota", 429, "insufficient_quota"),
    "rate_limit": ErrorSpelling("rate_limit_error", 429, "rate_limit_exceeded"),
    "overloaded": ErrorSpelling("server_error", 503, "server_is_overloaded"),
    "content_filter": ErrorSpelling(_INVALID, 400, "content_filter"),
    "authentication": ErrorSpelling("authentication_error"),
    "permission": ErrorSpelling("permission_error"),
    "timeout": ErrorSpelling("timeout_error"),
    "bad_request": ErrorSpelling(_INVALID),
    "server_error": ErrorSpelling("server_error"),
}


def error_response(failure: Failure) -> tuple[int, JSON]:
    status, spelling, message = spelled(failure, _ERRORS)
    code = spelling.code or (None if _invites_a_vain_retry(failure) else failure.code)
    return status, {"error": {"message": message, "type": spelling.type, "param": None, "code": code}}


def _invites_a_vain_retry(failure: Failure) -> bool:
    """Whether the provider's own code says "try again" of a request that can never succeed."""
    return failure.kind not in PASSING_KINDS and kind_of([failure.code or ""], None, "") in PASSING_KINDS


def usage_fields(usage: UsageMetadata, input_key: str, output_key: str) -> JSON:
    inputs = {
        "cached_tokens": input_detail(usage, "cache_read"),
        "cache_write_tokens": input_detail(usage, "cache_creation"),
    }
    outputs = {"reasoning_tokens": output_detail(usage, "reasoning")}
    for details, audio in ((inputs, input_detail(usage, "audio")), (outputs, output_detail(usage, "audio"))):
        if audio:
            details["audio_tokens"] = audio
    return {
        input_key: usage["input_tokens"],
        f"{input_key}_details": inputs,
        output_key: usage["output_tokens"],
        f"{output_key}_details": outputs,
        "total_tokens": usage["input_tokens"] + usage["output_tokens"],
    }


def is_custom(call: Fragment) -> bool:
    """Whether the client declared this call's tool as one of free text, which went upstream as a function."""
    return bool(get.optional_obj(extras_of(call), DECLARED).get("is_custom"))


def custom_input(call: Fragment) -> str:
    """Arguments of any other shape go as their text, so that the tool can say what is wrong with them."""
    args = call.get("args")
    text = args.get("input") if isinstance(args, dict) else None
    return text if isinstance(text, str) else make.arguments(args)


def url_citation(note: AnyAnnotation, entry: Stretch, shift: int = 0) -> JSON:
    """The fields that OpenAI requires. A citation with no offsets covers its whole block."""
    end = note["end_index"] if "end_index" in note else sum(map(len, entry.pieces))
    offsets = {"start_index": shift + note.get("start_index", 0), "end_index": shift + end}
    return {"url": note["url"], "title": note.get("title", ""), **offsets}


def openai_file(outbound: OutboundMessage, block: Fragment, url_key: str | None) -> JSON:
    """The fields of a file in either of OpenAI's APIs. Inline data needs a filename.

    `url_key` is the field for a URL, or None where the API takes none.
    """
    named = get.only(extras_of(block), "filename")
    if "file_id" in block:
        return {"file_id": block["file_id"], **named}
    if "url" in block and url_key:
        return {url_key: outbound.url(block), **named}
    if outbound.native and "mime_type" not in block:
        return {"file_data": block.get("base64", ""), **named}
    mime_type, data = outbound.inline(block)
    if not named and not outbound.native:
        from mimetypes import guess_extension  # Rarely needed, and slow to import.

        named = {"filename": "document" + (guess_extension(mime_type) or "")}
    return {"file_data": f"data:{mime_type};base64,{data}", **named}
