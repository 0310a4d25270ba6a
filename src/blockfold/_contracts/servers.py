"""What single servers accept of a dialect that several speak. Each row names its source."""

import re
from typing import Literal, NamedTuple

ServerName = Literal[
    "openai",
    "anthropic",
    "gemini",
    "deepseek",
    "kimi",
    "qwen",
    "groq",
    "cerebras",
    "mistral",
    "openrouter",
    "litellm",
    "template",
    "other",
]


class Server(NamedTuple):
    """One row of the table below."""

    # For all dialects but openai-chat: how the names of its own models start. Only their answers go back whole.
    # None stands for a gateway, which may have given any answer.
    models: tuple[str, ...] | None = None
    # For openai-chat: the fields of an assistant message that it takes beyond OpenAI's, or None for all.
    chat_fields: tuple[str, ...] | None = ()
    reasoning_field: str | None = None  # Where it takes plain reasoning.
    needs_reasoning_with_calls: bool = False
    needs_signed_calls: bool = False
    needs_short_ids: bool = False  # Exactly nine letters or digits.
    needs_answer_after_results: bool = False  # No user message directly after a tool message.
    has_developer_role: bool = False
    cache_markers: tuple[str, ...] = ()
    # It may put the messages through a model's chat template. Those take one system message, at the start, then the
    # user's, and text only as a string.
    may_use_template: bool = False
    takes_argument_objects: bool = False  # A call's arguments go as an object, and not as JSON text.


_RELEASE = re.compile(r"([:-]latest|-\d{4}-?\d\d-?\d\d|\.gguf)$")
CACHE_MARKERS = ("prompt_cache_breakpoint", "cache_control")

# With no server named, each answer goes back as it came, and all else in the form that every server takes.
ANY_SERVER = Server(chat_fields=None, cache_markers=CACHE_MARKERS, may_use_template=True)

SERVERS: dict[ServerName, Server] = {
    # openai/types/chat/chat_completion_assistant_message_param.py, in OpenAI's SDK.
    "openai": Server(
        models=("gpt", "chatgpt", "codex", "computer-use", "o1", "o3", "o4", "ft:"),
        chat_fields=("refusal", "audio"),
        has_developer_role=True,
        cache_markers=("prompt_cache_breakpoint",),
    ),
    # It rejects the signatures of compatible vendors: https://github.com/ding113/claude-code-hub/issues/518
    "anthropic": Server(models=("claude",)),
    # https://ai.google.dev/gemini-api/docs/thought-signatures#faqs
    "gemini": Server(models=("gemini", "gemma"), chat_fields=("extra_content",), needs_signed_calls=True),
    # https://api-docs.deepseek.com/guides/thinking_mode#tool-calls
    "deepseek": Server(models=("deepseek",), reasoning_field="reasoning_content", needs_reasoning_with_calls=True),
    # fill_reasoning_content in litellm/llms/moonshot/chat/transformation.py
    "kimi": Server(models=("kimi", "moonshot"), reasoning_field="reasoning_content", needs_reasoning_with_calls=True),
    # https://www.alibabacloud.com/help/en/model-studio/deep-thinking
    "qwen": Server(models=("qwen", "qwq"), reasoning_field="reasoning_content", may_use_template=True),
    # It rejects reasoning_content and reasoning_details: https://github.com/agentjido/req_llm/issues/772
    # Only its reasoning models take `reasoning`: https://github.com/vercel/ai/pull/8057
    "groq": Server(),
    # It rejects reasoning_content, and takes reasoning: https://github.com/QwenLM/qwen-code/issues/11045
    "cerebras": Server(reasoning_field="reasoning"),
    # src/mistral_common/protocol/instruct/validator.py in https://github.com/mistralai/mistral-common
    "mistral": Server(chat_fields=("thinking",), needs_short_ids=True, needs_answer_after_results=True),
    # https://openrouter.ai/docs/use-cases/reasoning-tokens#preserving-reasoning-blocks
    "openrouter": Server(
        chat_fields=("refusal", "audio", "images", "reasoning_details"),
        reasoning_field="reasoning",
        has_developer_role=True,
        cache_markers=CACHE_MARKERS,
    ),
    # https://docs.litellm.ai/docs/reasoning_content
    "litellm": Server(
        chat_fields=("refusal", "audio", "images", "thinking_blocks", "reasoning_details", "provider_specific_fields"),
        reasoning_field="reasoning_content",
        has_developer_role=True,
        cache_markers=CACHE_MARKERS,
    ),
    # No server, but a chat template itself: https://huggingface.co/docs/transformers/chat_extras
    "template": Server(reasoning_field="reasoning_content", may_use_template=True, takes_argument_objects=True),
    # A server that has no row. It gets an answer back whole only from the model that the request is for.
    "other": Server(models=(), may_use_template=True),
}


def named(name: str | None) -> Server:
    if name is None:
        return ANY_SERVER
    for known, server in SERVERS.items():
        if known == str(name).strip().lower():
            return server
    raise ValueError(f"unknown server {name!r}: choose one of {', '.join(SERVERS)}")


def may_have_answered(server: Server, model: str | None) -> bool:
    """Whether an answer of this model can be the server's own. Clouds put a region or a vendor before the name."""
    if server.models is None:
        return True
    if model is None:
        return bool(server.models)
    name = model.lower()
    return any(name.startswith(own) or f"/{own}" in name or f".{own}" in name for own in server.models)


def is_same_model(answered: str, asked: str) -> bool:
    """Whether an answer's model is the one that a request names. Servers add a folder before it, or a tag or date."""
    first, second = (_RELEASE.sub("", name.lower().rpartition("/")[2]) for name in (answered, asked))
    return first == second
