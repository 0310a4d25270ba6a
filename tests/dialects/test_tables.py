"""Every row of the finish-reason and usage tables. The expected values are written out here, not read from the code."""

import pytest

from blockfold import _dialects, normalize
from tests.helpers import chat_body

BODIES = {
    "openai-chat": lambda word, usage: chat_body(word or "stop", content="a") | {"usage": usage},
    "openai-responses": lambda word, usage: (
        {"object": "response", "output": [], "usage": usage} | {"incomplete_details": {"reason": word}}
    ),
    "anthropic": lambda word, usage: {"content": [], "stop_reason": word, "usage": usage},
    "gemini": lambda word, usage: {"candidates": [{"finishReason": (word or "stop").upper()}], "usageMetadata": usage},
    "gemini-interactions": lambda word, usage: {"object": "interaction", "status": word, "usage": usage},
    "bedrock-converse": lambda word, usage: {"output": {"message": {}}, "stopReason": word, "usage": usage},
    "ollama": lambda word, usage: {"message": {}, "done": True, "done_reason": word, **usage},
    "cohere": lambda word, usage: {"message": {}, "finish_reason": (word or "").upper(), "usage": usage},
}
# An answer without calls ends as "stop", even where the word promises one.
REASONS = {
    "openai-chat": {
        "stop": "stop eos eos_token end_turn stop_sequence tool_calls function_call tool_use",
        "length": "length max_tokens",
        "content_filter": "content_filter sensitive",
        "context_exceeded": "model_length model_context_window_exceeded",
        "refusal": "refusal",
    },
    "openai-responses": {
        "stop": "completed",
        "length": "max_output_tokens max_tokens max_messages reasoning_deadline_exceeded",
        "content_filter": "content_filter",
    },
    "anthropic": {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens",
        "refusal": "refusal",
        "context_exceeded": "model_context_window_exceeded",
        "error": "schema_enforcement_failed",
    },
    "gemini": {
        "stop": "stop",
        "length": "max_tokens continuation",
        "content_filter": "safety recitation blocklist prohibited_content spii model_armor image_safety "
        "image_prohibited_content image_recitation escalation pup_limited_disabled",
        "error": "malformed_response unexpected_tool_call too_many_tool_calls missing_thought_signature",
    },
    "gemini-interactions": {
        "stop": "completed requires_action",
        "length": "incomplete budget_exceeded requires_continuation",
    },
    "bedrock-converse": {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens",
        "content_filter": "guardrail_intervened content_filtered",
        "refusal": "refusal",
        "error": "malformed_model_output malformed_tool_use",
        "context_exceeded": "model_context_window_exceeded",
    },
    "ollama": {"stop": "stop", "length": "length"},
    "cohere": {"stop": "complete stop_sequence tool_call", "length": "max_tokens"},
}


@pytest.mark.parametrize("dialect", _dialects.NAMES)
def test_every_finish_reason(dialect):
    expected = {word: reason for reason, words in REASONS[dialect].items() for word in words.split()}
    assert expected.keys() == _dialects.named(dialect).reader.reasons.keys()
    expected["novel"] = "other"
    assert {word: normalize(BODIES[dialect](word, {})).finish_reason for word in expected} == expected


CHAT = {"prompt_tokens": 100, "completion_tokens": 50}
RESPONSES = {"input_tokens": 100, "output_tokens": 50}
GEMINI = {"promptTokenCount": 100, "candidatesTokenCount": 50}
INTERACTIONS = {"total_input_tokens": 100, "total_output_tokens": 50}
BEDROCK = {"inputTokens": 100, "outputTokens": 50}
# Each row adds one count of 7, and says what the input, the output and the details then are.
USAGES = [
    ("openai-chat", CHAT | {"prompt_tokens_details": {"cached_tokens": 7}}, 100, 50, "cache_read", None),
    ("openai-chat", CHAT | {"prompt_tokens_details": {"cache_write_tokens": 7}}, 100, 50, "cache_creation", None),
    ("openai-chat", CHAT | {"prompt_tokens_details": {"audio_tokens": 7}}, 100, 50, "audio", None),
    ("openai-chat", CHAT | {"prompt_cache_hit_tokens": 7}, 100, 50, "cache_read", None),
    ("openai-chat", CHAT | {"cached_tokens": 7}, 100, 50, "cache_read", None),
    ("openai-chat", CHAT | {"num_cached_tokens": 7}, 100, 50, "cache_read", None),
    ("openai-chat", CHAT | {"cached_tokens": 7, "total_tokens": 157}, 107, 50, "cache_read", None),
    ("openai-chat", CHAT | {"cache_creation_input_tokens": 7}, 100, 50, "cache_creation", None),
    ("openai-chat", CHAT | {"completion_tokens_details": {"reasoning_tokens": 7}}, 100, 50, None, "reasoning"),
    ("openai-chat", CHAT | {"completion_tokens_details": {"audio_tokens": 7}}, 100, 50, None, "audio"),
    ("openai-chat", CHAT | {"reasoning_tokens": 7, "total_tokens": 157}, 100, 57, None, "reasoning"),
    ("openai-responses", RESPONSES | {"input_tokens_details": {"cached_tokens": 7}}, 100, 50, "cache_read", None),
    ("openai-responses", RESPONSES | {"output_tokens_details": {"reasoning_tokens": 7}}, 100, 50, None, "reasoning"),
    ("anthropic", RESPONSES | {"cache_read_input_tokens": 7}, 107, 50, "cache_read", None),
    ("anthropic", RESPONSES | {"cache_creation_input_tokens": 7}, 107, 50, "cache_creation", None),
    ("anthropic", RESPONSES | {"output_tokens_details": {"thinking_tokens": 7}}, 100, 50, None, "reasoning"),
    ("anthropic", RESPONSES | {"iterations": [{"type": "advisor_message", "input_tokens": 7}]}, 100, 50, None, None),
    ("gemini", GEMINI | {"cachedContentTokenCount": 7}, 100, 50, "cache_read", None),
    ("gemini", GEMINI | {"toolUsePromptTokenCount": 7}, 107, 50, "tool_use", None),
    ("gemini", GEMINI | {"thoughtsTokenCount": 7}, 100, 57, None, "reasoning"),
    ("gemini-interactions", INTERACTIONS | {"total_cached_tokens": 7}, 100, 50, "cache_read", None),
    ("gemini-interactions", INTERACTIONS | {"total_tool_use_tokens": 7}, 107, 50, "tool_use", None),
    ("gemini-interactions", INTERACTIONS | {"total_thought_tokens": 7}, 100, 57, None, "reasoning"),
    ("bedrock-converse", BEDROCK | {"cacheReadInputTokens": 7}, 107, 50, "cache_read", None),
    ("bedrock-converse", BEDROCK | {"cacheWriteInputTokens": 7}, 107, 50, "cache_creation", None),
    ("ollama", {"prompt_eval_count": 100, "eval_count": 50}, 100, 50, None, None),
    ("cohere", {"billed_units": RESPONSES, "cached_tokens": 7}, 100, 50, "cache_read", None),
    (
        "cohere",
        {"tokens": RESPONSES | {"reasoning_tokens": 7}, "billed_units": {"input_tokens": 1}},
        100,
        50,
        None,
        "reasoning",
    ),
]


@pytest.mark.parametrize(("dialect", "raw", "read", "written", "input_detail", "output_detail"), USAGES)
def test_every_token_count(dialect, raw, read, written, input_detail, output_detail):
    expected = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    if input_detail:
        expected["input_token_details"] = {input_detail: 7}
    if output_detail:
        expected["output_token_details"] = {output_detail: 7}
    assert normalize(BODIES[dialect](None, raw)).usage == expected


def test_an_answer_that_awaits_continuation_has_hit_a_limit():
    gemini = {"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "CONTINUATION"}]}
    interaction = {"object": "interaction", "status": "requires_continuation", "steps": []}
    assert [normalize(body).finish_reason for body in (gemini, interaction)] == ["length", "length"]
