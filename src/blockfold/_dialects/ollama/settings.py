"""The settings of a request to Ollama's own chat API."""

from functools import partial

from blockfold._contracts.reasoning import as_effort, take_shown
from blockfold._contracts.settings import Field
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.openai.settings import plain_function

_OPTIONS = ("temperature", "top_p", "top_k", "stop", "seed", "frequency_penalty", "presence_penalty")
_FIELDS = {
    **{name: Field(name) for name in ("model", "logprobs", "top_logprobs")},
    **{name: Field(f"options.{name}") for name in _OPTIONS},
    "max_tokens": Field("options.num_predict"),
}


def _write(out: SettingsWriter) -> None:
    out.put("stream", bool(out.take("stream")))  # It streams unless it is told not to.
    if out.settings.get("tool_choice") == "none" and out.tools:
        out.withhold_tools()
    out.narrow(takes_one=False)
    out.put("tools", out.spell_tools(partial(plain_function, out)))
    json_mode, schema = out.take("json_mode"), out.take("schema")
    out.put("format", "json" if json_mode and schema is None else schema)
    reasoning = take_shown(out)
    if reasoning is not None:
        out.put("think", reasoning if type(reasoning) is bool else as_effort(out, reasoning, ("low", "medium", "high")))


SETTINGS = SettingsFormat(_FIELDS, _write, tool_names=r"\S+")
