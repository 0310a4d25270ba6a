"""Checks requests against the official SDKs' own request types."""

import base64
import collections.abc
import types
import typing
from functools import cache

import anthropic.types.beta as anthropic
import botocore.session
import botocore.validate
import cohere
import ollama
import openai.types.chat
import openai.types.responses
import pydantic
import typing_extensions
from google.genai import interactions
from google.genai import types as genai

LISTS = (list, collections.abc.Iterable, collections.abc.Sequence)


@cache
def fields_of(shape):
    hints = typing_extensions.get_type_hints(shape, include_extras=True)
    marks = {key: typing.get_origin(hint) for key, hint in hints.items()}
    required = {
        key
        for key, mark in marks.items()
        if mark is typing.Required or (key in shape.__required_keys__ and mark is not typing.NotRequired)
    }
    return hints, required


def faults(value, shape, where=""):
    """Why the value does not fit. pydantic would skip the items of an Iterable, and let unknown keys through."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if hasattr(shape, "__value__"):
        return faults(value, shape.__value__, where)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return faults(value, arguments[0], where)
    if origin in (typing.Union, types.UnionType):
        options = [faults(value, option, where) for option in arguments]
        return min(
            options,
            key=lambda found: (any(fault.startswith((f"{where}:", f"{where}.type:")) for fault in found), len(found)),
        )
    if typing_extensions.is_typeddict(shape) and isinstance(value, dict):
        hints, required = fields_of(shape)
        found = [f"{where}.{key}: missing" for key in required - value.keys()]
        for key, item in value.items():
            found += faults(item, hints[key], f"{where}.{key}") if key in hints else [f"{where}.{key}: unknown"]
        return found
    if origin in LISTS or getattr(origin, "__name__", "") == "SequenceNotStr":
        if not isinstance(value, list):
            return [f"{where}: not a list"]
        return [fault for at, item in enumerate(value) for fault in faults(item, arguments[0], f"{where}[{at}]")]
    if origin is typing.Literal:
        fits = value in arguments
    else:
        kind = origin or shape
        fits = shape in (typing.Any, object) or (
            not typing_extensions.is_typeddict(kind) and isinstance(value, (int, float) if kind is float else kind)
        )
    return [] if fits else [f"{where}: {value!r:.40} is no {shape!s:.60}"]


def _pydantic_faults(value, shape):
    try:
        pydantic.TypeAdapter(shape).validate_python(value)
    except pydantic.ValidationError as error:
        return [str(error)]
    return []


@cache
def _converse():
    return botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape


def request_faults(dialect, fields):
    """`fields` are to_request's with sdk=True."""
    match dialect:
        case "openai-chat":
            return faults(fields["messages"], list[openai.types.chat.ChatCompletionMessageParam])
        case "openai-responses":
            return faults(fields["input"], openai.types.responses.ResponseInputParam)
        case "anthropic":
            system = faults(fields.get("system", []), list[anthropic.BetaTextBlockParam])
            return system + faults(fields["messages"], list[anthropic.BetaMessageParam])
        case "gemini":
            config = _pydantic_faults(fields.get("config", {}), genai.GenerateContentConfig)
            return config + _pydantic_faults(fields["contents"], list[genai.Content])
        case "gemini-interactions":
            # The SDK's type lacks the stand-in signature that the server wants on another provider's call.
            stand_in = base64.b64encode(b"skip_thought_signature_validator").decode()
            steps = [{key: value for key, value in step.items() if value != stand_in} for step in fields["input"]]
            return faults(steps, list[interactions.StepParam])
        case "bedrock-converse":
            report = botocore.validate.ParamValidator().validate({"modelId": "m", **fields}, _converse())
            return [report.generate_report()] if report.has_errors() else []
        case "ollama":
            # The client wraps each image like this before it validates.
            wrapped = [m | {"images": [{"value": data} for data in m.get("images", ())]} for m in fields["messages"]]
            return _pydantic_faults(wrapped, list[ollama.Message])
        case "cohere":
            return _pydantic_faults(fields["messages"], list[cohere.ChatMessageV2])
