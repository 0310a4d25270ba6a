"""Each model family's markup, as a row of data. `docs/transforms.md` says which models write which."""

from blockfold._transforms.markup.json_calls import Envelope, JSONArguments
from blockfold._transforms.markup.literals import Literals
from blockfold._transforms.markup.syntax import Family, Form, Start
from blockfold._transforms.markup.tags import Tags

_THINK = ("<think>", "</think>")
_JSON, _ENVELOPE, _KEYWORDS = JSONArguments(), Envelope(), Literals("(")
_HARMONY_NAME = r"(?:functions\.)?(.+)"
_HARMONY_TAIL = "<|call|> <|start|>assistant"
_M3 = "]<]minimax[>["


def _objects(opening: str, closing: str = "") -> Form:
    return Form(opening, "", _ENVELOPE, closing=closing)


def _bare_objects(closing: str = "") -> Form:
    return Form("", "", _ENVELOPE, closing=closing, is_marked=False, marker="{")


def _wrapped(tag: str, head: str, tags: Tags, tail: str) -> Form:
    return Form(f"<{tag}>", head, tags, tail, f"</{tag}>")


def _invokes(wrapper: str, prefix: str, attributes: str = "", string_type: str = "") -> Form:
    tags = Tags(f'<{prefix}parameter name="{{key}}"{attributes}>', f"</{prefix}parameter>", string_type=string_type)
    return _wrapped(wrapper, f'<{prefix}invoke name="{{name}}">', tags, f"</{prefix}invoke>")


def _functions(wrapper: str, is_padded: bool) -> Form:
    return _wrapped(wrapper, "<function={name}>", Tags("<parameter={key}>", "</parameter>", is_padded), "</function>")


def _keys_and_values(spelling: str, after_name: str = "", is_wrapped: bool = True) -> Form:
    """GLM's tags. `spelling` puts a family's prefix or suffix on each."""
    calls, call, key, value = map(spelling.format, ("tool_calls", "tool_call", "arg_key", "arg_value"))
    tags = Tags(f"<{key}>{{key}}</{key}> <{value}>", f"</{value}>")
    form = _wrapped(calls, f"<{call}>{{name}}{after_name}", tags, f"</{call}>")
    return form if is_wrapped else form._replace(opening="", closing="")


def _k2_horizon() -> tuple[Form, ...]:
    """Its template has three formats: tags, tags that also state each value's type, and JSON."""
    form = _keys_and_values("ifm|{}")
    key, value = "<ifm|arg_key>{key}</ifm|arg_key>", "<ifm|arg_value>"
    tags = Tags(
        f"{key} {value}", "</ifm|arg_value>", typed_opening=f"{key} <ifm|arg_type>{{type}}</ifm|arg_type> {value}"
    )
    return form._replace(grammar=tags), form._replace(head="<ifm|tool_call>", grammar=_ENVELOPE)


def _kimi_k2(section: str) -> Form:
    head = "<|tool_call_begin|>{id}<|tool_call_argument_begin|>"
    form = Form(f"<|{section}_begin|>", head, _JSON, "<|tool_call_end|>", f"<|{section}_end|>")
    return form._replace(name_pattern=r"(?:functions\.)?(.+?)(?::\d+)?")


def _deepseek(head: str, tail: str = "") -> Form:
    head, tail = f"<｜tool▁call▁begin｜>{head}", f"{tail} <｜tool▁call▁end｜>"
    return Form("<｜tool▁calls▁begin｜>", head, _JSON, tail, "<｜tool▁calls▁end｜>")


def _switches(reasoning: list[str], text: list[str]) -> dict[str, str]:
    return dict.fromkeys(reasoning, "reasoning") | dict.fromkeys(text, "text")


FAMILIES = {
    "apertus": Family((Form("<|tools_prefix|> [", "", Envelope(name_is_key=True), closing="] <|tools_suffix|>"),)),
    "command-r": Family(
        (_objects("<|START_ACTION|> [", "] <|END_ACTION|>"),),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        _switches([], ["<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>"]),
    ),
    "deepseek-dsml": Family(
        (
            _invokes("｜DSML｜tool_calls", "｜DSML｜", ' string="{type}"', string_type="true"),
            _invokes("｜DSML｜function_calls", "｜DSML｜", ' string="{type}"', string_type="true"),
            # What a server leaves if it strips special tokens.
            _invokes("tool_calls", "", ' string="{type}"', string_type="true")._replace(is_marked=False),
            _invokes("function_calls", "", ' string="{type}"', string_type="true")._replace(is_marked=False),
        ),
        _THINK,
    ),
    "deepseek-v3": Family((_deepseek("function<｜tool▁sep｜>{name} ```json", "```"),), _THINK),
    "deepseek-v3.1": Family((_deepseek("{name}<｜tool▁sep｜>"),), _THINK),
    "functionary": Family((Form("", "<function={name}>", _JSON, "</function>"),)),
    "functiongemma": Family(
        (Form("", "<start_function_call> call:{name}", Literals("{", "<escape>", True), "<end_function_call>"),),
        switches=_switches([], ["<start_function_response>", "<end_of_turn>"]),
    ),
    "gemma4": Family(
        tuple(
            Form("", f"<|tool_call> {word}:{{name}}", Literals("{", '<|"|>'), "<tool_call|>") for word in ("call", "")
        ),
        ("<|channel>thought", "<channel|>"),
        _switches([], ["<|tool_response>", "<turn|>", "<eos>"]),  # It stops with these, and some servers pass them on.
    ),
    "glm": Family((_keys_and_values("{}", is_wrapped=False),), _THINK),
    "granite3": Family((_objects("<|tool_call|> [", "]"), _objects("<tool_call> [", "]"))),
    "harmony": Family(
        tuple(
            Form("", f"{recipient}{constraint}<|message|>", _JSON, _HARMONY_TAIL, name_pattern=_HARMONY_NAME)
            for recipient in ("to={name}<|channel|>{rest}", "<|channel|>{channel} to={name}{rest}")
            for constraint in ("", "<|constrain|>{rest}")
        ),
        switches=_switches(
            ["<|channel|> analysis <|message|>"],
            [
                *("<|channel|>{rest}<|message|>", "<|channel|>{rest}<|constrain|>{rest}<|message|>"),
                *("<|start|>assistant", "<|end|>", "<|call|>", "<|return|>"),
                "<|channel|>{garble}<|end|>",  # A garbled header with no message.
            ],
        ),
    ),
    "hermes": Family((_objects("<tool_call>", "</tool_call>"), _bare_objects("</tool_call>")), _THINK),
    "hunyuan3": Family(
        (_keys_and_values("{}:opensource", "<tool_sep:opensource>"), _keys_and_values("{}", "<tool_sep>")),
        ("<think:opensource>", "</think:opensource>"),
        other_reasoning=(_THINK,),
    ),
    "inkling": Family(
        (
            Form("", "{name}<|content_invoke_tool_json|>", _ENVELOPE),
            Form("", "<|content_invoke_tool_json|>", _ENVELOPE),
            Form("", "{name}", _ENVELOPE, is_marked=False),
        ),
        switches=_switches(["<|content_thinking|>"], ["<|content_text|>", "<|end_message|>", "<|message_model|>"]),
    ),
    "k2-horizon": Family(
        _k2_horizon(),
        ("<ifm|think>", "</ifm|think>"),
        other_reasoning=(("<ifm|think_fast>", "</ifm|think_fast>"), ("<ifm|think_faster>", "</ifm|think_faster>")),
    ),
    "kimi-k2": Family((_kimi_k2("tool_calls_section"), _kimi_k2("tool_call_section")), _THINK),
    "kimi-k3": Family(
        (
            Form(
                "<|open|>tools<|sep|>",
                '<|open|>call tool="{name}" index="{index}"<|sep|>',
                Tags(
                    '<|open|>argument key="{key}" type="{type}"<|sep|>',
                    "<|close|>argument<|sep|>",
                    string_type="string",
                ),
                "<|close|>call<|sep|>",
                "<|close|>tools<|sep|>",
            ),
        ),
        ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
        _switches([], ["<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"]),
    ),
    "llama3": Family(
        (
            _objects("<|python_tag|>"),
            Form("<|python_tag|>", "{name}", _KEYWORDS, name_pattern=r"(.+?)(?:\.call)?"),
            _bare_objects(),
        )
    ),
    "minicpm5": Family(
        (
            Form(
                "", '<function name="{name}">', Tags('<param name="{key}">', "</param>", has_cdata=True), "</function>"
            ),
        ),
        _THINK,
    ),
    "minimax-m1": Family((_objects("<tool_calls>", "</tool_calls>"),), _THINK),
    "minimax-m2": Family((_invokes("minimax:tool_call", ""),), _THINK, start=Start.LIKELY_REASONING),
    "minimax-m3": Family(
        (
            Form(
                f"{_M3}<tool_call>",
                f'{_M3}<invoke name="{{name}}">',
                Tags(f"{_M3}<{{key}}>", f"{_M3}</{{key}}>", is_nested=True),
                f"{_M3}</invoke>",
                f"{_M3}</tool_call>",
            ),
        ),
        ("<mm:think>", "</mm:think>"),
    ),
    "mistral": Family(
        (
            _objects("[TOOL_CALLS] [", "]"),
            Form("", "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]", _JSON),
            Form("", "[TOOL_CALLS]{name}[ARGS]", _JSON, run_on="[A-Za-z0-9]{9}"),
            Form("", "[TOOL_CALLS]{name}", _JSON),
        ),
        ("[THINK]", "[/THINK]"),
    ),
    "muse": Family(
        (_invokes("atem:function_calls", "atem:"),),
        switches=_switches(
            ["to= self <|message|>"], ["to={name}<|message|>", "<|start|>assistant", "<|eom|>", "<|eot|>"]
        ),
    ),
    "nemotron-v2": Family((_objects("<TOOLCALL> [", "] </TOOLCALL>"),), _THINK),
    "pythonic": Family(
        (
            Form("<|tool_call_start|> [", "{name}", _KEYWORDS, closing="] <|tool_call_end|>", may_echo=True),
            Form("[", "{name}", _KEYWORDS, closing="]", is_marked=False),
        ),
        _THINK,
    ),
    "qwen3-coder": Family((_functions("tool_call", is_padded=True),), _THINK),
    "seed-oss": Family((_functions("seed:tool_call", is_padded=False),), ("<seed:think>", "</seed:think>")),
    "solar": Family(
        (
            Form(
                "<|tool_calls|>",
                "<|tool_call:begin|>{id}<|tool_call:name|>{name}<|tool_call:args|>",
                _JSON,
                "<|tool_call:end|>",
            ),
        ),
        switches=_switches(["<|think|>"], ["<|content|>", "<|end|>", "<|begin|>assistant"]),
    ),
}


def _usual_spelling(name: str) -> str:
    return str(name).strip().lower().replace("_", "-")


def is_family(name: str) -> bool:
    return _usual_spelling(name) in FAMILIES


def family_named(name: str) -> Family:
    if not is_family(name):
        choices = ", ".join(FAMILIES)
        raise ValueError(f"unknown markup family {name!r}: choose one of {choices}, or use the model's chat template")
    return FAMILIES[_usual_spelling(name)]
