"""Tells a family, and whether its answers start inside reasoning, from a chat template. Nothing is rendered."""

import re

from blockfold._transforms.markup.syntax import Family, Start

# A template is of the first family for which it has all the pieces. The order matters where families share tags.
_SIGNS = (
    ("kimi-k3", "<|open|>", "<|sep|>"),
    ("k2-horizon", "<ifm|"),
    ("minimax-m3", "]<]minimax[>["),
    ("minimax-m2", "<minimax:tool_call>"),
    ("deepseek-dsml", "｜DSML｜"),
    ("deepseek-v3", "<｜tool▁sep｜>", "```json"),
    ("deepseek-v3.1", "<｜tool▁sep｜>"),
    ("kimi-k2", "<|tool_call_argument_begin|>"),
    ("muse", "<atem:"),
    ("inkling", "<|content_invoke_tool_json|>"),
    ("solar", "<|tool_call:begin|>"),
    ("harmony", "<|channel|>", "<|message|>"),
    ("functiongemma", "<start_function_call>"),
    ("gemma4", "<|tool_call>"),
    ("command-r", "<|START_ACTION|>"),
    ("apertus", "<|tools_prefix|>"),
    ("seed-oss", "<seed:tool_call>"),
    ("hunyuan3", "<tool_sep", "<arg_key"),
    ("glm", "<arg_key>"),
    ("qwen3-coder", "<function=", "<parameter="),
    ("minicpm5", "<function name=", "<param name="),
    ("functionary", "<function="),
    ("mistral", "[TOOL_CALLS]"),
    ("nemotron-v2", "<TOOLCALL>"),
    ("granite3", "<|tool_call|>"),
    ("pythonic", "<|tool_call_start|>"),
    ("pythonic", "<|tool_list_start|>"),
    ("pythonic", "List of tools: [", "<|im_start|>"),  # LFM2.5's shorter templates write no calls.
    ("minimax-m1", "<tool_calls>", "<beginning_of_sentence>"),
    ("hermes", "<tool_call>", "</tool_call>"),
    ("pythonic", "[func_name1("),
    ("pythonic", "python list", "tool_call"),
    ("pythonic", "tool_call.name + '('"),
    ("llama3", "<|start_header_id|>", '"parameters"'),
    ("llama3", "<|header_start|>", '"parameters"'),
    # These templates write no calls, but tell how their models reason.
    ("deepseek-v3", "<｜Assistant｜>", "<think>"),
    ("hermes", "<|im_start|>", "<think>"),
)
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_CONDITION = re.compile(r"\bif\b")
_ON_UNLESS_REFUSED = re.compile(r"is defined and not \w*thinking|thinking is false")


def family_of(template: str) -> str:
    """The name of the family whose markup a chat template writes."""
    source = _COMMENT.sub("", template).replace('\\"', '"')
    for name, *signs in _SIGNS:
        if all(sign in source for sign in signs):
            return name
    raise ValueError(
        "the chat template is of no known markup family: pass the template's own text, or name a family in Markup()"
    )


def start_by_template(template: str, family: Family) -> Start:
    """Where answers start, as far as the end of the template shows without its variables."""
    if family.reasoning is None or not re.search("think|thought", template, re.IGNORECASE):
        return Start.TEXT
    opening, end = family.reasoning
    _, _, last_part = template.rpartition("add_generation_prompt")
    can_open = re.search(rf"{re.escape(opening)}(?!(?:\\n|\s)*{re.escape(end)})", last_part)
    if can_open and (not _CONDITION.search(last_part) or _ON_UNLESS_REFUSED.search(last_part)):
        return Start.LIKELY_REASONING
    return family.start


def start_by_prompt(prompt: str, family: Family) -> Start:
    """Where the answer to a rendered prompt starts."""
    switches = [template for template, kind in family.switches.items() if kind == "reasoning"]
    openings = [opening for opening, _ in family.reasoning_tags] + switches
    if "".join(prompt[-200:].split()).endswith(tuple("".join(opening.split()) for opening in openings)):
        return Start.REASONING
    # The answer may have been begun for the model, or a message may only name the tag.
    is_open = any(prompt.rfind(opening) > prompt.rfind(end) for opening, end in family.reasoning_tags)
    return Start.LIKELY_TEXT if is_open else Start.TEXT
