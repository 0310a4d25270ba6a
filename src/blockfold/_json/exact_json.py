"""Exact JSON. orjson does the work wherever it is exact, and the standard library does the rest.

orjson rounds integers beyond 64 bits, rejects lone surrogates and raw control characters, writes NaN as null, and
writes only 254 levels.
"""

import json
import math
from contextlib import suppress
from enum import Enum
from typing import Any

import orjson

from blockfold._errors import InvalidDataError, LimitError
from blockfold._json.binary import to_base64

JSON = dict[str, Any]

MAX_DEPTH = 400  # Python's own json, == and deepcopy still cope with this many levels.
MAX_VALUES = 1_000_000  # In one document. Three bytes of JSON can make an object of seventy.
_COUNTED_AT_ONCE = 1 << 18  # Bytes.
_ENVELOPE_DEPTH = 16  # An event wraps arguments in a few levels of its own.
SMALL = 1 << 14  # An event past this size is handled so as to save memory, and not time.
# orjson sets aside many times its input's size, so larger input goes to the standard library. A stream's peak memory
# matters more than a request's, and an agent's requests are as a rule larger than a stream's events.
_ORJSON_LIMIT = 1 << 17
ORJSON_LIMIT_FOR_REQUESTS = 1 << 21

_LONGEST_SHOWN = 200
_WHITE_SPACE = " \t\r\n"
# Leaves only what the checks below look at: every digit becomes 0, every opening bracket {, and what may stand before a
# number a colon.
_OUTLINE = bytes.maketrans(b"123456789[,- \t\r\n", b"000000000{::::::")
_LONG_NUMBER = b"0" * 19
_OPENING_BRACE = ord("{")
_SHORTEST_TOO_DEEP = 2 * MAX_DEPTH  # Bytes.

# Both are exact for strings, but not for every number.
loads_fast = orjson.loads
dumps_fast = orjson.dumps
_ONLY_PLAIN_TYPES = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS
_lenient = json.JSONDecoder(strict=False)


def loads_ordinary(data: bytes) -> JSON | None:
    """Parse a small, valid JSON object that holds no huge number. Returns None for all else, which needs `loads`."""
    # The hot path: nearly every event is such.
    size = len(data)
    if not 0 < size < SMALL or data[0] != _OPENING_BRACE:
        return None
    outline = data.translate(_OUTLINE)
    if outline.find(_LONG_NUMBER) >= 0 and _starts_a_long_number(outline):
        return None
    if size > _SHORTEST_TOO_DEEP and outline.count(_OPENING_BRACE) > MAX_DEPTH:
        return None
    try:
        return loads_fast(data)  # type: ignore[no-any-return]
    except ValueError:
        return None


def loads(data: bytes | bytearray, orjson_limit: int = _ORJSON_LIMIT) -> tuple[Any, bool]:
    """Parse an event. The flag says that it may hold lone surrogates or NaN, which `clean` removes.

    A bytearray is emptied on the way, so that a large event is not held three times over.
    """
    if len(data) < orjson_limit:
        outline = data.translate(_OUTLINE)
        if outline.find(_LONG_NUMBER) < 0 or not _starts_a_long_number(outline):  # `in` takes twice as long.
            try:
                value = orjson.loads(data)
            except orjson.JSONDecodeError:
                pass  # It may only be stricter than servers are.
            else:
                if len(data) > _SHORTEST_TOO_DEEP and outline.count(b"{") > MAX_DEPTH:
                    check_depth(value, MAX_DEPTH + _ENVELOPE_DEPTH)
                return value, False
    text = data.decode("utf-8", "surrogatepass")
    if isinstance(data, bytearray):
        data.clear()
    try:
        value = _lenient.decode(text)
    except RecursionError:
        raise too_deep() from None
    check_depth(value, MAX_DEPTH + _ENVELOPE_DEPTH)
    return value, True


def _starts_a_long_number(outline: bytes | bytearray) -> bool:
    """Whether a run of 19 digits may be an integer that orjson would round. Most are inside an id or a fraction."""
    return b":" + _LONG_NUMBER in outline or b"{" + _LONG_NUMBER in outline or outline.startswith(_LONG_NUMBER)


def check_values(data: bytes | bytearray, name: str = "the JSON") -> None:
    """Refuse a document of more than `MAX_VALUES` values before it is parsed."""
    if len(data) > MAX_VALUES and _count_marks(data) > MAX_VALUES and count_values(data) > MAX_VALUES:
        raise LimitError(f"{name} holds more than {MAX_VALUES:,} values")


def _count_marks(data: bytes | bytearray) -> int:
    """Each value follows a comma or an opening bracket."""
    return data.count(b",") + data.count(b"[") + data.count(b"{")


def count_values(data: bytes | bytearray) -> int:
    """The commas and opening brackets outside strings, as far as it takes to pass `MAX_VALUES`."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = quotes = 0
    for start in range(0, len(unescaped), _COUNTED_AT_ONCE):
        stretches = unescaped[start : start + _COUNTED_AT_ONCE].split(b'"')
        count += _count_marks(b"".join(stretches[quotes % 2 :: 2]))
        quotes += len(stretches) - 1
        if count > MAX_VALUES or quotes > 4 * MAX_VALUES:  # A key and a value have four quotes between them.
            return MAX_VALUES + 1
    return count


def loads_or_text(data: bytes) -> Any:
    """An error's body, which need not be JSON."""
    try:
        return clean(loads(data)[0])
    except (ValueError, LimitError):
        return data.decode("utf-8-sig", "replace").strip()[:1000]


def too_deep() -> LimitError:
    return LimitError(f"the JSON is nested more than {MAX_DEPTH} levels deep")


def check_depth(value: Any, limit: int = MAX_DEPTH) -> None:
    """Walks level by level, since recursion is what too deep a value would break."""
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep()


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.30} is not a JSON number")
    return number


_strict = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def parse_arguments(text: str) -> JSON:
    """A tool call's arguments, with every digit kept. Raises ValueError with the reason if they are no JSON object."""
    outline = text.encode(errors="replace").translate(_OUTLINE) if len(text) < SMALL else b""
    if outline and outline.find(_LONG_NUMBER) < 0 and outline.count(b"{") <= MAX_DEPTH:
        try:
            if type(quick := orjson.loads(text)) is dict:
                return quick
        except orjson.JSONDecodeError:
            pass  # The standard library is more lenient, and words the reason.
    try:
        value = parse_strictly(text)
    except LimitError as limit:
        raise ValueError(str(limit)) from None
    if not isinstance(value, dict):
        raise ValueError("the top level is not an object")
    return value


def parse_strictly(text: str, until: tuple[str, ...] = ()) -> Any:
    """A model's JSON, with every digit kept and no NaN. A mark in `until` may follow it, and then anything."""
    if len(text) > MAX_VALUES:
        check_values(text.encode(errors="replace"))
    try:
        value, end = _strict.raw_decode(text, len(text) - len(text.lstrip(_WHITE_SPACE)))
    except RecursionError:
        raise too_deep() from None
    rest = text[end:].lstrip(_WHITE_SPACE)
    if rest and not rest.startswith(until):
        raise json.JSONDecodeError("Extra data", text, len(text) - len(rest))
    if text.count("[") + text.count("{") > MAX_DEPTH:
        check_depth(value)
    return clean(value) if "\\ud" in text or "\\uD" in text else value


def arguments_or_none(text: str) -> JSON | None:
    """A tool call's arguments, or None if the text is no JSON object."""
    try:
        return parse_arguments(text)
    except ValueError:
        return None


def split_documents(text: str) -> list[str]:
    """The JSON documents that stand one after another in the text, or none if anything else does."""
    documents, position = [], 0
    try:
        check_values(text.encode(errors="replace"))
        while (start := text.find("{", position)) >= 0 and not text[position:start].strip():
            position = _strict.raw_decode(text, start)[1]
            documents.append(text[start:position])
    except (ValueError, RecursionError, LimitError):
        return []
    return [] if text[position:].strip() else documents


def mend(text: str) -> str:
    """Join surrogate pairs, and turn lone surrogates into U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean(value: Any) -> Any:
    """A copy that any JSON writer accepts: no lone surrogates, and null for NaN and infinity."""
    if isinstance(value, str):
        return mend(value)
    if isinstance(value, dict):
        return dict(zip(map(mend, value), map(clean, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(clean, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _wire_form(value: Any) -> Any:
    """What an SDK's value was on the wire."""
    if isinstance(value, (bytes, bytearray)):
        return to_base64(value)
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "model_dump"):
        # The openai and anthropic SDKs remember which nulls the server sent. The others fill in nulls of their own.
        as_sent = type(value).__module__.partition(".")[0] in ("openai", "anthropic")
        return value.model_dump(
            by_alias=True, exclude_unset=as_sent, exclude_none=not as_sent, exclude=_SDK_ADDITIONS, warnings=False
        )
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"expected JSON data or an SDK's model, not {type(value).__name__}")


# Fields that SDKs put on their objects, and that no server sent.
_SDK_ADDITIONS = {"snapshot", "parsed", "sdk_http_response", "automatic_function_calling_history"}
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_wire_form)


_finite_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, skipkeys=True, default=lambda _: None)


def is_damaged(value: Any) -> bool:
    """Whether it holds something that `clean` would change."""
    with suppress(orjson.JSONEncodeError):  # Mostly orjson can vouch for it, which takes a fifth of the time.
        data = orjson.dumps(value, option=_ONLY_PLAIN_TYPES)
        if b"null" not in data or orjson.loads(data) == value:  # It writes NaN as null.
            return False
    try:
        _finite_encoder.encode(value).encode()
    except ValueError:
        return True
    return False


def dumps(value: Any) -> str:
    """Compact JSON text that loses nothing. SDK models, enums and bytes are written as they were on the wire."""
    try:
        return _encoder.encode(value)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:  # A cycle, or an integer of too many digits.
        raise InvalidDataError(f"it cannot be written as JSON ({error})") from None


def dumps_parsed(value: Any) -> str:
    """The text that `dumps` gives, for a value that has only JSON's own types. It is quicker."""
    try:
        data = dumps_fast(value)
    except orjson.JSONEncodeError:  # A huge integer, a lone surrogate, or deep nesting.
        return dumps(value)
    # orjson writes NaN as null, and has its own spelling for a very small or very large float.
    outline = data.translate(_OUTLINE)
    may_differ = outline.find(b"null") >= 0 or outline.find(b"0e") >= 0 or data.find(b"0.0000") >= 0
    return dumps(value) if may_differ else data.decode()


def encode(value: Any) -> bytes:
    """`dumps` as UTF-8. A lone surrogate passes, so that the reader of the bytes can mend it."""
    return dumps(value).encode("utf-8", "surrogatepass")


def escape(text: str) -> str:
    """The text as it stands between the quotes of a JSON string."""
    return json.encoder.encode_basestring(text)[1:-1]


def plain(value: Any, orjson_limit: int = _ORJSON_LIMIT) -> Any:
    """A deep copy made of JSON's own types."""
    try:
        data = orjson.dumps(value, option=_ONLY_PLAIN_TYPES)  # NaN becomes null, as in `clean`.
    except orjson.JSONEncodeError:  # It holds an SDK's value, or something that orjson cannot write exactly.
        return clean(_lenient.decode(dumps(value)))
    return orjson.loads(data) if len(data) < orjson_limit else _lenient.decode(data.decode())


def shortened(value: Any) -> Any:
    """A copy for a repr, in which no string is long enough to flood a log."""
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(shortened, value))
    if isinstance(value, str) and len(value) > _LONGEST_SHOWN:
        return f"{value[:_LONGEST_SHOWN]}... ({len(value):,} characters)"
    return value
