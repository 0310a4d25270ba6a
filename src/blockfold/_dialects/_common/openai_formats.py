"""What both of OpenAI's formats write alike."""

from blockfold._chunks.fragment_types import Note
from blockfold._data.error_kinds import ErrorKind
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.encoder import Stretch, input_detail, output_detail
from blockfold._dialects._common.failure import ErrorSpelling, Failure, spelled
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
    error = {"message": message, "type": spelling.type, "param": None, "code": spelling.code or failure.code}
    return status, {"error": error}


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


def url_citation(note: Note, entry: Stretch, shift: int = 0) -> JSON:
    """The fields that OpenAI requires. A citation with no offsets covers its whole block."""
    end = note["end_index"] if "end_index" in note else sum(map(len, entry.pieces))
    offsets = {"start_index": shift + note.get("start_index", 0), "end_index": shift + end}
    return {"url": note["url"], "title": note.get("title", ""), **offsets}
