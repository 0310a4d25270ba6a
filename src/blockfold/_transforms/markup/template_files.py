"""Finds a chat template in a file or in a model's folder, as Hugging Face lays one out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from blockfold._json import exact_json

# A template for tool use comes first, since the default one beside it may write no calls.
_FILES = (
    "additional_chat_templates/tool_use.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "tokenizer_config.json",
)
_MAX_BYTES = 16_000_000  # Anything larger is a model's weights.


def template_at(path: Path) -> str:
    """The text of the chat template in a file or a folder. Raises `ValueError` if there is none."""
    files = [path / name for name in _FILES if (path / name).is_file()] if path.is_dir() else [path]
    for file in files:
        if template := _template_in(file):
            return template
    raise ValueError(f"{path} holds no chat template: name a model's folder, or one of {', '.join(_FILES[1:])}")


def _template_in(file: Path) -> str | None:
    with file.open("rb") as opened:
        data = opened.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        return None
    text = data.decode("utf-8-sig", errors="replace")
    if file.suffix != ".json":
        return text
    try:
        settings, _ = exact_json.loads(text.encode())
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON ({error})") from None
    return chosen_template(settings.get("chat_template")) if isinstance(settings, dict) else None


def chosen_template(templates: Any) -> str | None:
    """A tokenizer's `chat_template`. Of several named ones it gives that for tool use, or else the default."""
    if isinstance(templates, list):
        templates = {each.get("name"): each.get("template") for each in templates if isinstance(each, dict)}
    if isinstance(templates, Mapping):
        templates = templates.get("tool_use") or templates.get("default")
    return templates if isinstance(templates, str) else None
