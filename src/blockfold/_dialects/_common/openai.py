"""What both of OpenAI's formats write alike."""

from blockfold._chunks.types import Note
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.speaker import Entry, Failure, input_detail, output_detail
from blockfold.blocks import UsageMetadata

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(failure: Failure) -> JSON:
    kind = _ERROR_TYPES.get(failure.status, "server_error" if failure.status >= 500 else "invalid_request_error")
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}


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


def url_citation(note: Note, entry: Entry, shift: int = 0) -> JSON:
    """The fields that OpenAI requires. A citation with no offsets covers its whole block."""
    end = note["end_index"] if "end_index" in note else sum(map(len, entry.pieces))
    offsets = {"start_index": shift + note.get("start_index", 0), "end_index": shift + end}
    return {"url": note["url"], "title": note.get("title", ""), **offsets}
