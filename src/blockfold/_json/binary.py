"""Base64, as providers write it."""

from binascii import a2b_base64, b2a_base64


def to_base64(data: bytes | bytearray) -> str:
    return b2a_base64(data, newline=False).decode()


def standard_base64(text: str) -> str:
    """Google's SDK writes the URL-safe alphabet."""
    return text.replace("-", "+").replace("_", "/")


def from_base64(text: str) -> bytes:
    """Either alphabet, with or without padding. Raises ValueError for what is neither."""
    return a2b_base64(standard_base64(text) + "==")


def to_url_base64(data: bytes) -> str:
    """With only the characters that every provider allows in an id."""
    return to_base64(data).rstrip("=").replace("+", "-").replace("/", "_")


def is_base64(text: str) -> bool:
    try:
        return bool(a2b_base64(standard_base64(text), strict_mode=True))
    except ValueError:
        return False
