"""Each named server's own spelling of the settings, and the fields that it takes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from blockfold._contracts.reasoning import as_budget, as_effort
from blockfold._contracts.settings import EFFORTS, Effort
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import models as claude
from blockfold._dialects.google import settings as google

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
    return lambda out, reasoning: out.put(
        "reasoning_effort", as_effort(out, reasoning, efforts) if reasoning else "none"
    )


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
    is_off = reasoning is False and not google.generation(out.model).always_thinks
    out.put("reasoning_effort", "none" if is_off else google.thinking_level(out, reasoning))


def _qwen(out: SettingsWriter, reasoning: Reasoning) -> None:
    out.put("enable_thinking", bool(reasoning))
    out.put("thinking_budget", None if type(reasoning) is bool else as_budget(reasoning))


def _openrouter(out: SettingsWriter, reasoning: Reasoning) -> None:
    key = {bool: "enabled", int: "max_tokens", str: "effort"}[type(reasoning)]
    out.put(f"reasoning.{key}", reasoning)


class ChatServer(NamedTuple):
    """One row of the table below."""

    write_reasoning: Callable[[SettingsWriter, Reasoning], None] = _efforts(*EFFORTS)
    max_tokens: str = "max_completion_tokens"
    seed: str = "seed"
    fields: frozenset[str] | None = None  # It refuses any other. None for a server that passes over those.
    takes_top_k: bool = False
    takes_schema: bool = True
    thinks_unasked: bool = False
    forces_while_thinking: bool = True  # Many do not: https://github.com/cloudwego/eino/issues/994
    is_gateway: bool = False  # It passes on web search and cache markers.
    tiers: Mapping[str, str] | None = None  # Its words for OpenAI's service tiers, if it has its own.
    runs_claude: bool = False  # The rules of the model's generation hold there too.


SERVERS = {
    "openai": ChatServer(fields=OPENAI_FIELDS),
    # https://docs.claude.com/en/api/openai-sdk. It refuses adaptive thinking, so the newer models get a budget too.
    "anthropic": ChatServer(_claude, "max_tokens", takes_schema=False, forces_while_thinking=False, runs_claude=True),
    # https://ai.google.dev/gemini-api/docs/openai
    "gemini": ChatServer(_gemini, fields=_USUAL - {"seed", "frequency_penalty"} | {"extra_body"}),
    # https://api-docs.deepseek.com/api/create-chat-completion
    "deepseek": ChatServer(
        _deepseek, "max_tokens", takes_schema=False, thinks_unasked=True, forces_while_thinking=False
    ),
    # https://platform.moonshot.ai/docs/api/chat
    "kimi": ChatServer(_switch, "max_tokens", thinks_unasked=True, forces_while_thinking=False),
    # https://www.alibabacloud.com/help/en/model-studio/deep-thinking
    "qwen": ChatServer(_qwen, "max_tokens", takes_top_k=True, forces_while_thinking=False),
    # groq/types/chat/completion_create_params.py in Groq's SDK, less most of what that calls unsupported.
    "groq": ChatServer(
        _efforts(*_THREE_EFFORTS),
        fields=_USUAL
        | {"reasoning_format", "include_reasoning", "search_settings", "compound_custom", "documents"}
        | {"citation_options", "disable_tool_validation", "include_domains", "exclude_domains"}
        | {"functions", "function_call"},
        tiers={"auto": "auto", "default": "on_demand", "flex": "flex", "priority": "performance"},
    ),
    # cerebras/cloud/sdk/types/chat/completion_create_params.py in Cerebras's SDK.
    "cerebras": ChatServer(
        _efforts(*_THREE_EFFORTS),
        fields=_USUAL
        | {"logprobs", "top_logprobs", "prediction", "reasoning_format", "clear_thinking"}
        | {"disable_reasoning", "logit_bias", "min_tokens", "min_completion_tokens", "model_parameters"}
        | {"prompt_cache_key"},
        tiers={tier: tier for tier in ("auto", "default", "flex", "priority")},
    ),
    # ChatCompletionStreamRequest in Mistral's SDK. That has more for sampling, such as `top_k`, which models refuse.
    "mistral": ChatServer(
        _efforts("high"),
        "max_tokens",
        "random_seed",
        _BASIC
        | {"random_seed", "prediction", "prompt_mode", "safe_prompt", "metadata", "prompt_cache_key"}
        | {"guardrails", "watermarking", "service_tier"},
        tiers={"auto": "auto", "default": "standard_only", "priority": "priority"},
    ),
    # https://openrouter.ai/docs/use-cases/reasoning-tokens
    "openrouter": ChatServer(_openrouter, "max_tokens", takes_top_k=True, is_gateway=True),
    "litellm": ChatServer(takes_top_k=True, is_gateway=True),
    # Ollama and llama.cpp know only the older name of the token limit.
    "other": ChatServer(_efforts(*_THREE_EFFORTS), "max_tokens"),
}


def server_of(name: str | None) -> ChatServer:
    return SERVERS.get(name or "", ChatServer())
