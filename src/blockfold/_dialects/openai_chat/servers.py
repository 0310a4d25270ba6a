"""Each named server's own spelling of the settings, and the fields that it takes."""

import re
from collections.abc import Callable
from typing import NamedTuple

from blockfold._dialects._common import claude_settings as claude
from blockfold._dialects._common.reasoning import Generation, as_budget, as_effort, generation_of
from blockfold._dialects._common.settings import EFFORTS, Effort
from blockfold._dialects._common.settings_writer import SettingsWriter

Reasoning = Effort | int  # False is off, and True is on.
_THREE_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")
_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")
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
    # The rest differ from model to model.
    always_thinks: bool = False
    least_effort: Effort | None = None  # What such a model gets in the place of off. None leaves it at its default.
    takes_forced_tool: bool = True
    takes_named_tool: bool = True  # If not, one tool is forced by sending no other.
    fixed_sampling: tuple[str, ...] = ()  # It refuses any value but its own for these.


SERVERS = {
    "openai": ChatServer(fields=OPENAI_FIELDS),
    # https://docs.claude.com/en/api/openai-sdk. It refuses adaptive thinking, so the newer models get a budget too.
    "anthropic": ChatServer(_claude, "max_tokens", takes_schema=False, forces_while_thinking=False),
    # https://ai.google.dev/gemini-api/docs/openai
    "gemini": ChatServer(
        _efforts("minimal", *_THREE_EFFORTS), fields=_USUAL - {"seed", "frequency_penalty"} | {"extra_body"}
    ),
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
    ),
    # cerebras/cloud/sdk/types/chat/completion_create_params.py in Cerebras's SDK.
    "cerebras": ChatServer(
        _efforts(*_THREE_EFFORTS),
        fields=_USUAL
        | {"logprobs", "top_logprobs", "prediction", "reasoning_format", "clear_thinking"}
        | {"disable_reasoning", "logit_bias", "min_tokens", "min_completion_tokens", "model_parameters"}
        | {"prompt_cache_key"},
    ),
    # ChatCompletionStreamRequest in Mistral's SDK. That has more for sampling, such as `top_k`, which models refuse.
    "mistral": ChatServer(
        _efforts("high"),
        "max_tokens",
        "random_seed",
        _BASIC
        | {"random_seed", "prediction", "prompt_mode", "safe_prompt", "metadata", "prompt_cache_key"}
        | {"guardrails", "watermarking"},
    ),
    # https://openrouter.ai/docs/use-cases/reasoning-tokens
    "openrouter": ChatServer(_openrouter, "max_tokens", takes_top_k=True, is_gateway=True),
    "litellm": ChatServer(takes_top_k=True, is_gateway=True),
    # Ollama and llama.cpp know only the older name of the token limit.
    "other": ChatServer(_efforts(*_THREE_EFFORTS), "max_tokens"),
}


def _never_off(server: str) -> ChatServer:
    return SERVERS[server]._replace(always_thinks=True, least_effort="low")


# The models that depart from their server's row. The first pattern that is found in the name counts.
_MODELS = {
    # Google's page says which cannot stop thinking, and LiteLLM's table of models which refuse "minimal".
    "gemini": {
        r"gemini-(2\.5-pro|3-|3\.[1-6]\b)": _never_off("gemini"),
        r"gemini-(?![12]\.)": _never_off("gemini")._replace(write_reasoning=_efforts(*_THREE_EFFORTS)),
    },
    # https://platform.kimi.ai/docs/guide/use-reasoning-effort, and litellm/llms/moonshot/chat/transformation.py
    "kimi": {
        r"kimi-k2\.[56]": SERVERS["kimi"]._replace(fixed_sampling=_SAMPLING),
        r"kimi-k2\.7": SERVERS["kimi"]._replace(fixed_sampling=_SAMPLING, always_thinks=True, takes_forced_tool=False),
        r"kimi-k[3-9]": _never_off("kimi")._replace(
            write_reasoning=_efforts("high", "low", "max"),
            max_tokens="max_completion_tokens",
            fixed_sampling=_SAMPLING,
            forces_while_thinking=True,
            takes_named_tool=False,
        ),
    },
    # https://github.com/langgenius/dify-official-plugins/pull/2628
    "qwen": {r"qwen3\.[5-9]": SERVERS["qwen"]._replace(thinks_unasked=True)},
    # Groq's SDK lists three efforts for it, and no "none".
    "groq": {r"gpt-oss": _never_off("groq")},
}


def server_of(name: str | None, model: str) -> ChatServer:
    """The server's rules, as they hold for this model."""
    server = SERVERS.get(name or "", ChatServer())
    if name == "anthropic":
        generation = generation_of(model, Generation())
        return server._replace(
            always_thinks=generation.always_thinks,
            takes_forced_tool=generation.takes_forced_tool,
            fixed_sampling=() if generation.takes_sampling else ("temperature", "top_p"),
        )
    rows = _MODELS.get(name or "", {})
    return next((row for pattern, row in rows.items() if re.search(pattern, model.lower())), server)
