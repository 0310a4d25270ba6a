"""Each named server's own spelling of the settings, and the fields that it takes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from blockfold._contracts.reasoning import as_budget, as_effort, as_effort_or_none
from blockfold._contracts.settings import EFFORTS, Effort
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import claude_settings as claude
from blockfold._dialects.google import models as google_models
from blockfold._dialects.openai import models as openai_models
from blockfold._dialects.openai.chat.models import rules_for
from blockfold._dialects.openai.settings import effort_for

Reasoning = Effort | int  # False is off, and True is on.
_THREE_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")
_BASIC = frozenset(
    {"model", "messages", "stream", "temperature", "top_p", "stop", "tools", "tool_choice", "parallel_tool_calls"}
    | {"response_format", "n", "frequency_penalty", "presence_penalty", "max_tokens", "reasoning_effort"}
)
_USUAL = _BASIC | {"max_completion_tokens", "seed", "stream_options", "user", "service_tier"}
OPENAI_FIELDS = _USUAL | {
    *("audio", "function_call", "functions", "logit_bias", "logprobs", "metadata", "modalities", "moderation"),
    *("prediction", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier"),
    *("store", "top_logprobs", "verbosity", "web_search_options"),
}


def _efforts(*efforts: Effort) -> Callable[[SettingsWriter, Reasoning], None]:
    return lambda out, reasoning: out.put("reasoning_effort", as_effort_or_none(out, reasoning, efforts))


def _openai(out: SettingsWriter, reasoning: Reasoning) -> None:
    model = openai_models.rules_for(out.model)
    efforts = tuple(effort for effort in model.efforts if effort != "max")  # Only the Responses API has that.
    out.put("reasoning_effort", effort_for(out, reasoning, model._replace(efforts=efforts)))


def _models_efforts(out: SettingsWriter, reasoning: Reasoning) -> None:
    model = rules_for(out.server_name, out.model)
    out.put("reasoning_effort", as_effort_or_none(out, reasoning, model.efforts, model.always_thinks))


def _groq(out: SettingsWriter, reasoning: Reasoning) -> None:
    if rules_for(out.server_name, out.model).efforts:
        _models_efforts(out, reasoning)
        return
    out.put("reasoning_effort", "default" if reasoning else "none")
    if type(reasoning) is not bool:
        out.change("reasoning", reasoning, "on", "this model takes neither an effort nor a budget")


def _kimi(out: SettingsWriter, reasoning: Reasoning) -> None:
    model = rules_for(out.server_name, out.model)
    if model.efforts:
        if reasoning is not True:  # It thinks anyway.
            _models_efforts(out, reasoning)
    elif model.always_thinks and not reasoning:
        out.warn(f"{out.label('reasoning')} was dropped: this model cannot turn it off.")
    else:
        _switch(out, reasoning)


def _switch(out: SettingsWriter, reasoning: Reasoning) -> None:
    out.put("thinking.type", "enabled" if reasoning else "disabled")
    if type(reasoning) is not bool:
        out.change("reasoning", reasoning, "on", f"{out.server_name} takes neither an effort nor a budget")


def _deepseek(out: SettingsWriter, reasoning: Reasoning) -> None:
    _switch(out, bool(reasoning))
    if type(reasoning) is not bool:
        out.put("reasoning_effort", as_effort(out, reasoning, ("high", "low", "max")))


def _claude(out: SettingsWriter, reasoning: Reasoning) -> None:
    if not reasoning:
        out.put("thinking.type", "disabled")
        return
    thinking = claude.with_budget(out, as_budget(reasoning), out.settings.get("max_tokens"), is_forced=False)
    for key, value in thinking.items():
        out.put(f"thinking.{key}", value)
    claude.drop_sampling(out, thinks=bool(thinking))


def _gemini(out: SettingsWriter, reasoning: Reasoning) -> None:
    model = google_models.rules_for(out.model)
    levels = tuple(level for level in model.levels if level != "xhigh")  # This endpoint does not list it.
    wanted: Reasoning = "high" if reasoning is True else reasoning  # That is its dynamic level.
    out.put("reasoning_effort", as_effort_or_none(out, wanted, levels, model.always_thinks))


def _qwen(out: SettingsWriter, reasoning: Reasoning) -> None:
    out.put("enable_thinking", bool(reasoning))
    out.put("thinking_budget", None if type(reasoning) is bool else as_budget(reasoning))


def _openrouter(out: SettingsWriter, reasoning: Reasoning) -> None:
    key = {bool: "enabled", int: "max_tokens", str: "effort"}[type(reasoning)]
    out.put(f"reasoning.{key}", reasoning)


class ChatServer(NamedTuple):
    """One row of the table below."""

    write_reasoning: Callable[[SettingsWriter, Reasoning], None] = _openai
    max_tokens: str = "max_completion_tokens"
    seed: str = "seed"
    fields: frozenset[str] | None = None  # It refuses any other. None for a server that passes over those.
    takes_top_k: bool = False
    takes_schema: bool = True
    takes_alternatives: bool = True  # At the top of a tool's schema.
    most_temperature: float = 2
    thinks_unasked: bool = False
    forces_while_thinking: bool = True  # Many do not: https://github.com/cloudwego/eino/issues/994
    is_gateway: bool = False  # It passes on web search and cache markers.
    tiers: Mapping[str, str] | None = None  # Its words for OpenAI's service tiers, if it has its own.
    runs_claude: bool = False  # The rules of the vendor's table of models hold there too.
    runs_gpt: bool = False


_UNNAMED = ChatServer(takes_alternatives=False, runs_gpt=True)
_GATEWAY = ChatServer(_efforts(*EFFORTS), takes_top_k=True, takes_alternatives=False, is_gateway=True)

SERVERS = {
    "openai": _UNNAMED._replace(fields=OPENAI_FIELDS),
    # https://docs.claude.com/en/api/openai-sdk. It refuses adaptive thinking, so the newer models get a budget too.
    "anthropic": ChatServer(
        _claude,
        "max_tokens",
        takes_schema=False,
        takes_alternatives=False,
        most_temperature=1,
        forces_while_thinking=False,
        runs_claude=True,
    ),
    # https://ai.google.dev/gemini-api/docs/openai
    "gemini": ChatServer(_gemini, fields=_USUAL - {"seed", "frequency_penalty", "presence_penalty"} | {"extra_body"}),
    # https://api-docs.deepseek.com/api/create-chat-completion
    "deepseek": ChatServer(
        _deepseek, "max_tokens", takes_schema=False, thinks_unasked=True, forces_while_thinking=False
    ),
    # https://platform.moonshot.ai/docs/api/chat
    "kimi": ChatServer(_kimi, "max_tokens", most_temperature=1, thinks_unasked=True, forces_while_thinking=False),
    # https://www.alibabacloud.com/help/en/model-studio/deep-thinking
    "qwen": ChatServer(_qwen, "max_tokens", takes_top_k=True, forces_while_thinking=False),
    # groq/types/chat/completion_create_params.py in Groq's SDK, less most of what that calls unsupported.
    "groq": ChatServer(
        _groq,
        fields=_USUAL
        | {"reasoning_format", "include_reasoning", "search_settings", "compound_custom", "documents"}
        | {"citation_options", "disable_tool_validation", "include_domains", "exclude_domains"}
        | {"functions", "function_call"},
        tiers={
            "auto": "auto",
            "default": "on_demand",
            "flex": "flex",
            "priority": "performance",
            "fast": "performance",
        },
    ),
    # cerebras/cloud/sdk/types/chat/completion_create_params.py in Cerebras's SDK.
    "cerebras": ChatServer(
        _models_efforts,
        fields=_USUAL
        | {"logprobs", "top_logprobs", "prediction", "reasoning_format", "clear_thinking"}
        | {"disable_reasoning", "logit_bias", "min_tokens", "min_completion_tokens", "model_parameters"}
        | {"prompt_cache_key"},
        tiers={tier: tier for tier in ("auto", "default", "flex", "priority")} | {"fast": "priority"},
    ),
    # ChatCompletionStreamRequest in Mistral's SDK. That has more for sampling, such as `top_k`, which models refuse.
    "mistral": ChatServer(
        _efforts("high"),
        "max_tokens",
        "random_seed",
        _BASIC
        | {"random_seed", "prediction", "prompt_mode", "safe_prompt", "metadata", "prompt_cache_key"}
        | {"guardrails", "watermarking", "service_tier"},
        tiers={"auto": "auto", "default": "standard_only", "priority": "priority", "fast": "priority"},
        most_temperature=1.5,  # https://github.com/mnfst/modelparams.dev/pull/208
    ),
    # https://openrouter.ai/docs/use-cases/reasoning-tokens
    "openrouter": _GATEWAY._replace(write_reasoning=_openrouter, max_tokens="max_tokens"),
    "litellm": _GATEWAY,
    # Ollama and llama.cpp know only the older name of the token limit.
    "other": ChatServer(_efforts(*_THREE_EFFORTS), "max_tokens"),
}


def server_of(name: str | None) -> ChatServer:
    return SERVERS.get(name or "", _UNNAMED)
