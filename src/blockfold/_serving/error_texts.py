"""What a failure is called in front of someone who must not see the provider's own words.

Those words may name the account, quote its key, or quote text that a transform has hidden.
"""

from blockfold._errors import (
    BlockfoldError,
    IdleTimeoutError,
    InvalidDataError,
    LimitError,
    ProviderError,
    TruncatedStreamError,
    UnsupportedContentError,
)
from blockfold._errors.kinds import ErrorKind

_BY_KIND: dict[ErrorKind, str] = {
    "context_overflow": "The conversation is too long for the model. Start a new one, or shorten it.",
    "quota": "The service has used up its quota with the model's provider.",
    "rate_limit": "The model has had too many requests. Try again in a moment.",
    "overloaded": "The model is overloaded. Try again in a moment.",
    "content_filter": "The model's provider has blocked this request.",
    "too_large": "The request is too large for the model.",
    "authentication": "The service could not sign in to the model's provider.",
    "permission": "The service is not allowed to use this model.",
    "not_found": "The model, or something that the request names, was not found.",
    "timeout": "The model took too long to answer. Try again.",
    "bad_request": "The model's provider has refused the request.",
    "server_error": "The model's provider has had an error. Try again.",
    "other": "The model could not answer.",
}
_BY_CLASS = {
    IdleTimeoutError: _BY_KIND["timeout"],
    TruncatedStreamError: "The connection to the model failed before the answer was complete. Try again.",
    UnsupportedContentError: "The model cannot take a file or other content in this conversation.",
    InvalidDataError: "The request or the answer was not valid.",
    LimitError: "The request or the answer is too large.",
}


def fixed_sentence(error: BlockfoldError) -> str:
    """One sentence for the error's kind, written for the reader of a chat."""
    if isinstance(error, ProviderError):
        return _BY_KIND[error.kind]
    fitting = (sentence for kind, sentence in _BY_CLASS.items() if isinstance(error, kind))
    return next(fitting, "The model's answer could not be read.")
