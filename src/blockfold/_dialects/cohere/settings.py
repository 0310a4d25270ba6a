"""The settings of a request to Cohere's Chat API, version 2."""

from blockfold._contracts.reasoning import as_budget, take_shown
from blockfold._contracts.settings import Field
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.openai.settings import plain_function
from blockfold._json import get
from blockfold._json.exact_json import JSON

_FIELDS = {
    **{name: Field(name) for name in ("model", "stream", "max_tokens", "temperature", "logprobs")},
    "top_p": Field("p", 0.01, 0.99),
    "top_k": Field("k", 0, 500),
    "stop": Field("stop_sequences", most=5),
    "seed": Field("seed", least=0),
    "frequency_penalty": Field("frequency_penalty", 0, 1),
    "presence_penalty": Field("presence_penalty", 0, 1),
}


def _write(out: SettingsWriter) -> None:
    out.narrow(takes_one=False)
    if out.functions and all(tool.strict for tool in out.functions.values()):  # It is one switch for them all.
        out.put("strict_tools", True)
        out.tools = [tool._replace(strict=False) for tool in out.tools]
    out.put("tools", out.spell_tools(lambda tool, options: plain_function(out, tool, options)))
    mode, _ = out.choice()
    out.put("tool_choice", mode.upper() if mode in ("required", "none") else None)
    schema = out.take("schema")
    if out.tools:
        out.drop("json_mode", "it cannot stand beside tools")
    if out.take("json_mode") or schema is not None:
        out.put("response_format", {"type": "json_object", **get.non_empty({"json_schema": schema})})
    if (reasoning := take_shown(out)) is not None:
        out.put("thinking.type", "enabled" if reasoning else "disabled")
        out.put("thinking.token_budget", None if type(reasoning) is bool else as_budget(reasoning))


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    if out.target.sdk:  # It has a method for each way.
        body.pop("stream", None)
    return body


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    tool_names=r"[A-Za-z_][A-Za-z0-9_]{0,63}",
    needs_answer_tool=lambda out: bool(out.functions),
    finish=_finish,
)
