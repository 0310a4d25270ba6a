"""Writes calls, reasoning and text in each family's markup, so that one quirk can be tried in all of them."""

import json
from collections.abc import Callable
from typing import NamedTuple

M3 = "]<]minimax[>["


class Writer(NamedTuple):
    call: Callable[[str, dict], str]
    around: str = "%s"  # A run of calls.
    between: str = "\n"
    thought: str | None = "<think>%s</think>"
    said: str = "%s"
    has_json: bool = True

    def calls(self, *calls):
        return self.around % self.between.join(self.call(name, args) for name, args in calls)


def envelope(template="%s", name="name", arguments="arguments"):
    return lambda tool, args: template % json.dumps({name: tool, arguments: args})


def headed(template):
    return lambda tool, args: template.replace("NAME", tool) % json.dumps(args)


def tagged(call, argument, between="", types=("", "")):
    def written(key, value):
        is_string = isinstance(value, str)
        template = argument.replace("KEY", key).replace("TYPE", types[not is_string])
        return template % (value if is_string else json.dumps(value))

    return lambda tool, args: call.replace("NAME", tool) % between.join(map(written, args, args.values()))


def tags(*arguments, **options):
    return Writer(*arguments, has_json=False, **options)


def keys_and_values(spelling, after_name=""):
    call, key, value = map(spelling.format, ("tool_call", "arg_key", "arg_value"))
    return tagged(f"<{call}>NAME{after_name}%s</{call}>", f"<{key}>KEY</{key}><{value}>%s</{value}>")


def invokes(prefix, attributes=""):
    parameter = f'<{prefix}parameter name="KEY"{attributes}>%s</{prefix}parameter>\n'
    return tagged(f'<{prefix}invoke name="NAME">\n%s</{prefix}invoke>', parameter, types=("true", "false"))


def functions(wrapper, padding):
    parameter = f"<parameter=KEY>{padding}%s{padding}</parameter>\n"
    return tagged(f"<{wrapper}>\n<function=NAME>\n%s</function>\n</{wrapper}>", parameter)


def gemma4(tool, args):
    values = (f'<|"|>{value}<|"|>' if isinstance(value, str) else json.dumps(value) for value in args.values())
    return f"<|tool_call>call:{tool}{{{','.join(map('{}:{}'.format, args, values))}}}<tool_call|>"


def inkling(tool, args):
    written = json.dumps({"name": tool, "args": args})
    return f"<|message_model|>{tool}<|content_invoke_tool_json|>{written}<|end_message|>"


def pythonic(tool, args):
    return f"{tool}({', '.join(f'{key}={value!r}' for key, value in args.items())})"


DEEPSEEK = "<｜tool▁calls▁begin｜>%s<｜tool▁calls▁end｜>"
WRITERS = {
    "apertus": Writer(lambda tool, args: json.dumps({tool: args}), "<|tools_prefix|>[%s]<|tools_suffix|>", ", ", None),
    "command-r": Writer(
        envelope("%s", "tool_name", "parameters"),
        "<|START_ACTION|>[%s]<|END_ACTION|>",
        ",\n",
        "<|START_THINKING|>%s<|END_THINKING|>",
        "<|START_RESPONSE|>%s<|END_RESPONSE|>",
    ),
    "deepseek-dsml": tags(invokes("｜DSML｜", ' string="TYPE"'), "<｜DSML｜tool_calls>\n%s\n</｜DSML｜tool_calls>"),
    "deepseek-v3": Writer(
        headed("<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\n%s\n```<｜tool▁call▁end｜>"), DEEPSEEK
    ),
    "deepseek-v3.1": Writer(headed("<｜tool▁call▁begin｜>NAME<｜tool▁sep｜>%s<｜tool▁call▁end｜>"), DEEPSEEK, ""),
    "functionary": Writer(headed("<function=NAME>%s</function>"), thought=None),
    "functiongemma": tags(
        tagged("<start_function_call>call:NAME{%s}<end_function_call>", "KEY:<escape>%s<escape>", ","), thought=None
    ),
    "gemma4": tags(gemma4, between="", thought="<|channel>thought\n%s<channel|>"),
    "glm": tags(keys_and_values("{}")),
    "granite3": Writer(envelope(), "<|tool_call|>[%s]", ", ", None),
    "harmony": Writer(
        headed("<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>%s"),
        between="<|call|><|start|>assistant",
        thought="<|channel|>analysis<|message|>%s<|end|><|start|>assistant",
        said="<|channel|>commentary<|message|>%s<|end|><|start|>assistant",
    ),
    "hermes": Writer(envelope("<tool_call>\n%s\n</tool_call>")),
    "hunyuan3": tags(
        keys_and_values("{}:opensource", "<tool_sep:opensource>"),
        "<tool_calls:opensource>\n%s\n</tool_calls:opensource>",
        thought="<think:opensource>%s</think:opensource>",
    ),
    "inkling": Writer(
        inkling,
        between="",
        thought="<|message_model|><|content_thinking|>%s<|end_message|>",
        said="<|message_model|><|content_text|>%s<|end_message|>",
    ),
    "k2-horizon": tags(
        keys_and_values("ifm|{}"), "<ifm|tool_calls>\n%s\n</ifm|tool_calls>", thought="<ifm|think>%s</ifm|think>"
    ),
    "kimi-k2": Writer(
        headed("<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>%s<|tool_call_end|>"),
        "<|tool_calls_section_begin|>%s<|tool_calls_section_end|>",
        "",
    ),
    "kimi-k3": tags(
        tagged(
            '<|open|>call tool="NAME" index="1"<|sep|>%s<|close|>call<|sep|>',
            '<|open|>argument key="KEY" type="TYPE"<|sep|>%s<|close|>argument<|sep|>',
            types=("string", "number"),
        ),
        "<|open|>tools<|sep|>%s<|close|>tools<|sep|>",
        "",
        "<|open|>think<|sep|>%s<|close|>think<|sep|>",
        "<|open|>response<|sep|>%s<|close|>response<|sep|>",
    ),
    "llama3": Writer(envelope(arguments="parameters"), between="", thought=None),
    "minicpm5": tags(tagged('<function name="NAME">%s</function>', '<param name="KEY">%s</param>')),
    "minimax-m1": Writer(envelope(), "<tool_calls>\n%s\n</tool_calls>"),
    "minimax-m2": tags(invokes(""), "<minimax:tool_call>\n%s\n</minimax:tool_call>"),
    "minimax-m3": tags(
        tagged(f'{M3}<invoke name="NAME">%s{M3}</invoke>', f"{M3}<KEY>%s{M3}</KEY>"),
        f"{M3}<tool_call>\n%s\n{M3}</tool_call>",
        thought="<mm:think>%s</mm:think>",
    ),
    "mistral": Writer(headed("[TOOL_CALLS]NAME[ARGS]%s"), between="", thought="[THINK]%s[/THINK]"),
    "muse": tags(
        invokes("atem:"),
        " to=tide<|message|><atem:function_calls>\n%s\n</atem:function_calls>",
        thought=" to=self<|message|>%s<|eom|><|start|>assistant",
        said=" to=user<|message|>%s<|eom|><|start|>assistant",
    ),
    "nemotron-v2": Writer(envelope(), "<TOOLCALL>[%s]</TOOLCALL>", ", "),
    "pythonic": tags(pythonic, "[%s]", ", "),
    "qwen3-coder": tags(functions("tool_call", "\n")),
    "seed-oss": tags(functions("seed:tool_call", ""), thought="<seed:think>%s</seed:think>"),
    "solar": Writer(
        headed("<|tool_call:begin|>a1B2<|tool_call:name|>NAME<|tool_call:args|>%s<|tool_call:end|>"),
        "<|tool_calls|>%s",
        "",
        "<|think|>%s<|end|><|begin|>assistant",
        "<|content|>%s<|end|><|begin|>assistant",
    ),
}
