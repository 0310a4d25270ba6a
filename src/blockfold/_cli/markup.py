"""`--markup`, and the file that `--tools` names."""

from pathlib import Path
from typing import Any

from blockfold._errors import BlockfoldError
from blockfold._json import exact_json
from blockfold._transforms.descriptions import Markup, Transform
from blockfold._transforms.markup.families import is_family
from blockfold._transforms.markup.recognition import family_of
from blockfold._transforms.markup.schemas import schemas_of
from blockfold._transforms.markup.template_files import template_at

_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")  # Windows PowerShell's `>` writes UTF-16.


def transforms_for(markup: str | None, tools_file: str | None, starts_in_reasoning: bool) -> list[Transform]:
    """`markup` is a family, a chat template's file or a model's folder. A wrong argument raises `ValueError`."""
    if markup is None:
        return []
    try:
        tools = [] if tools_file is None else _tools_in(Path(tools_file).read_bytes())
    except OSError as error:
        raise ValueError(f"--tools {tools_file}: {error.strerror}") from None
    except (ValueError, TypeError, BlockfoldError) as error:
        raise ValueError(f"--tools {tools_file}: {error}") from None
    if is_family(markup) or not Path(markup).exists():
        return [Markup(markup, tools=tools, starts_in_reasoning=starts_in_reasoning or None)]
    template = template_at(Path(markup))
    if starts_in_reasoning:
        return [Markup(family_of(template), tools=tools, starts_in_reasoning=True)]
    return [Markup.from_template(template, tools=tools)]


def _tools_in(data: bytes) -> list[Any]:
    try:
        text = data.decode("utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig")
        tools, _ = exact_json.loads(text.encode())
    except ValueError as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    if isinstance(tools, dict):
        tools = tools.get("toolConfig", tools) if "tools" not in tools else tools  # Bedrock's request.
        tools = tools.get("tools") if isinstance(tools, dict) else None
    if not isinstance(tools, list):
        raise ValueError('it must hold a list of tool definitions, or a request body with "tools"')
    if tools and not schemas_of(tools):
        raise ValueError("none of its definitions has a name")
    return tools
