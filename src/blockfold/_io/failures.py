"""Tells whose fault an exception from a source is: the connection's, the provider's or the application's.

Libraries are known by the names of their packages and classes, so that none is imported. What is not known is the
application's. Only a provider's own words are ever quoted, because an error's text may be stored or shown.
"""

import errno
from collections.abc import Iterator
from traceback import walk_tb
from typing import Any

from blockfold._errors import BlockfoldError, MalformedStreamError, ProviderError, TruncatedStreamError
from blockfold._errors.reports import reported
from blockfold._io.http_errors import Headers, http_error

SDK_PACKAGES = (
    *("openai", "anthropic", "google.genai", "botocore", "cohere", "ollama", "mistralai", "huggingface_hub"),
    *("litellm", "groq", "cerebras", "together", "fireworks", "perplexity", "openrouter"),
)
_HTTP_PACKAGES = ("httpx", "httpx2", "httpcore", "httpcore2", "aiohttp", "requests", "urllib3", "http", "h11", "h2")
_SOCKET_PACKAGES = ("builtins", "socket", "ssl", "anyio", "trio", "websockets", "curl_cffi")
_TRANSPORT_PACKAGES = (*_HTTP_PACKAGES, *SDK_PACKAGES, *_SOCKET_PACKAGES)
_BROKEN = {
    *("ConnectionError", "TimeoutError", "SSLError", "IncompleteRead", "BrokenResourceError", "ConnectionClosed"),
    *("NetworkError", "TimeoutException", "RemoteProtocolError", "ProxyError", "CurlError"),  # httpx and its like
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("ChunkedEncodingError", "Timeout", "ProtocolError"),  # requests and urllib3
    *("HTTPClientError", "IncompleteReadError"),  # botocore
    *("APIConnectionError", "NoResponseError", "gaierror"),
}
_BAD_RESPONSE = {"TooManyRedirects", "DecodingError", "APIResponseValidationError", "ResponseParserError"}
_RESPONSES = ("Response", "ClientResponse", "HttpResponse")  # Of httpx, aiohttp and google-genai.
# After the answer has ended, these speak of some other connection, such as the application's to its database.
_NOT_THIS_CONNECTION = {"ConnectionRefusedError", "ConnectError", "ConnectTimeout", "ClientConnectorError"}
_NETWORK_ERRNOS = (None, errno.ENETDOWN, errno.ENETUNREACH, errno.ENETRESET, errno.EHOSTUNREACH, errno.ENOTCONN)
_UNREADABLE = ("JSONDecodeError", "UnicodeDecodeError", "ChecksumMismatch")
# huggingface_hub keeps an error event's type only as the class of its exception.
_HUGGING_FACE_TYPES = {
    "ValidationError": "validation",
    "OverloadedError": "overloaded",
    "GenerationError": "generation",
    "IncompleteGenerationError": "incomplete_generation",
}
_LONGEST_CHAIN = 8


def is_from(module: str, packages: tuple[str, ...]) -> bool:
    """Whether the module is one of these packages, or inside one."""
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def _class_names(failure: BaseException, packages: tuple[str, ...]) -> set[str]:
    """The names of the exception's class and its bases, as far as these packages define them."""
    return {kind.__name__ for kind in type(failure).__mro__ if is_from(kind.__module__, packages)}


def explain(failure: Exception, is_response: bool, has_ended: bool) -> BlockfoldError:
    """Turn an exception from reading a source into a `BlockfoldError`.

    `is_response` says that only an HTTP client's code can have raised it, and `has_ended` that the answer was over.
    """
    if isinstance(failure, BlockfoldError):
        return failure
    name = type(failure).__name__
    error = _recognised(failure, _broken(name), has_ended)
    if error is None and is_response:
        error = _broken(name)
    if error is None:
        error = TruncatedStreamError(f"the source raised {name}")
        error.retryable = False
    error.__cause__ = failure
    return error


def explain_request(failure: Exception) -> BlockfoldError | None:
    """Turn an exception from making a request into a `BlockfoldError`. None if the caller's own code is at fault."""
    if isinstance(failure, BlockfoldError):
        return failure
    failed = TruncatedStreamError(f"the request failed ({type(failure).__name__})")
    error = _recognised(failure, failed, has_ended=False)
    if error is None and _is_about_the_response(failure):
        error = MalformedStreamError(f"the client could not read the response ({type(failure).__name__})")
    if error:
        error.__cause__ = failure
    return error


def _is_about_the_response(failure: Exception) -> bool:
    """Whether the client has failed on what the server sent, and not on the caller's arguments.

    An SDK raises the same `TypeError` or `ValidationError` for both. Only in the first case does it hold a response.
    """
    if _class_names(failure, _TRANSPORT_PACKAGES) & _BAD_RESPONSE:
        return True
    for frame, _ in walk_tb(failure.__traceback__):
        is_sdks = is_from(frame.f_globals.get("__name__", ""), SDK_PACKAGES)
        if is_sdks and any(_is_response(value) for value in frame.f_locals.values()):
            return True
    return False


def _is_response(value: object) -> bool:
    kind = type(value)
    return kind.__name__ in _RESPONSES and is_from(kind.__module__, (*_HTTP_PACKAGES, "google.genai"))


def _recognised(failure: Exception, broken: BlockfoldError, has_ended: bool) -> BlockfoldError | None:
    """The provider's error, `broken` if the connection has failed, or None if the exception shows neither."""
    for link in reversed(list(_unwrapped(failure))):
        if _is_broken_connection(link, has_ended):
            return broken
        if error := _reported(link, has_ended):
            return error
    if (name := type(failure).__name__) in _UNREADABLE:
        return MalformedStreamError(f"the source could not read its own input ({name})")
    return None


def is_break(error: BlockfoldError) -> bool:
    """Whether only the connection has failed, which costs nothing once the provider has ended the answer."""
    return error.retryable and not isinstance(error, ProviderError)


def _broken(name: str) -> TruncatedStreamError:
    return TruncatedStreamError(f"the stream broke off ({name})")


def _unwrapped(failure: BaseException) -> Iterator[BaseException]:
    """Yield an SDK's exception, and then those that it wraps. The innermost knows best: litellm makes up a status."""
    link: BaseException | None = failure
    for _ in range(_LONGEST_CHAIN):
        if link is None:
            return
        yield link
        if _class_names(link, ("litellm",)):
            link = getattr(link, "original_exception", None) or link.__cause__ or link.__context__
        elif _class_names(link, SDK_PACKAGES) and _status(link) is None:
            link = link.__cause__
        else:
            return


def _is_broken_connection(failure: BaseException, has_ended: bool) -> bool:
    names = _class_names(failure, _TRANSPORT_PACKAGES)
    if has_ended and (names & _NOT_THIS_CONNECTION or type(failure) is TimeoutError):
        return False
    if type(failure) is OSError:
        return failure.errno in _NETWORK_ERRNOS
    return bool(names & _BROKEN)


def _reported(failure: BaseException, has_ended: bool) -> ProviderError | None:
    """The provider's error status or event, which a library has raised as an exception of its own."""
    status = _status(failure)
    if status and has_ended:  # The provider's response had a good status, so this is another request's.
        return None
    if not _class_names(failure, SDK_PACKAGES):
        # raise_for_status() may have been called on any service's response, so its body is not quoted.
        is_http = status and _class_names(failure, _HTTP_PACKAGES)
        return http_error(status, None, _headers(failure)) if status and is_http else None
    if not getattr(failure, "operation_name", "Converse").startswith(("Converse", "InvokeModel")):
        return None  # The application's own use of boto3.
    body = _body(failure)
    if status:
        return http_error(status, body, _headers(failure))
    return reported(body) if body else None


def _status(failure: BaseException) -> int | None:
    """The HTTP error status that a library's exception carries, or None."""
    response = getattr(failure, "response", None)
    statuses = [getattr(failure, name, None) for name in ("status_code", "code", "status")]
    statuses += [getattr(response, "status_code", None), _aws_metadata(response).get("HTTPStatusCode")]
    return next((status for status in statuses if type(status) is int and 300 <= status < 600), None)


def _aws_metadata(response: Any) -> dict[str, Any]:
    return response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}


def _headers(failure: BaseException) -> Headers:
    """The response headers that a library's exception carries, if any."""
    response = getattr(failure, "response", None)
    headers = getattr(failure, "headers", None) or getattr(response, "headers", None)
    if headers is None and hasattr(failure.__context__, "response"):  # ollama keeps only httpx's exception.
        headers = getattr(failure.__context__.response, "headers", None)  # type: ignore[union-attr]
    return dict(headers or _aws_metadata(response).get("HTTPHeaders", {}))


def _body(failure: BaseException) -> Any:
    """The provider's error body that an SDK's exception carries, as bytes if possible, or None."""
    if "TextGenerationError" in _class_names(failure, ("huggingface_hub",)):
        return {"error": str(failure), "error_type": _HUGGING_FACE_TYPES.get(type(failure).__name__)}
    is_made_up = _class_names(failure, ("litellm",))  # Its exceptions have an empty response of its own making.
    if _status(failure) and not is_made_up and (content := _content(failure)) is not None:
        return content
    if (text := _text_in_googles_details(failure)) is not None:
        return text
    for name in ("body", "details", "error", "response", "message"):
        value: Any = getattr(failure, name, None)
        if hasattr(value, "model_dump"):  # cohere's is a model.
            value = value.model_dump(exclude_none=True)
        if value and isinstance(value, (dict, list, str)):
            return value
    return None


def _text_in_googles_details(failure: BaseException) -> str | None:
    """A body that was no JSON. google-genai makes up an object for it, with the HTTP reason phrase as its `status`."""
    details = getattr(failure, "details", None)
    if not _class_names(failure, ("google.genai",)) or not isinstance(details, dict):
        return None
    reason = getattr(getattr(failure, "response", None), "reason", None)
    is_made_up = details.keys() == {"message", "status"} and details["status"] == reason
    return str(details["message"]) if is_made_up else None


def _content(failure: BaseException) -> bytes | None:
    """The error response's own bytes, if the SDK has read them and they are not those of a stream that began well."""
    response = getattr(failure, "response", None)
    if getattr(response, "status_code", None) != _status(failure):
        return None
    try:
        content = getattr(response, "content", None)
    except RuntimeError:  # httpx: the response was never read.
        return None
    return content if isinstance(content, bytes) else None
