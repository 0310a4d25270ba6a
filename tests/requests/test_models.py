"""What single models and servers take of the settings, and what a newer model gets."""

import json

import pytest

from tests.requests.whole import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    CLOSED,
    GEMINI,
    RESPONSES,
    TIDE,
    WIND,
    asked,
    posted,
    warns_of,
)

NOVA = "us.amazon.nova-pro-v1:0"
MARKER = {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("model", "choice", "thinking"),
    [
        ("claude-opus-4-8", "any", "disabled"),
        ("claude-sonnet-5-20260601", "any", "disabled"),
        ("claude-haiku-5-5", "any", "disabled"),
        ("claude-fable-5", "any", "adaptive"),
        ("claude-fable-5-2", "auto", "adaptive"),
        ("claude-sonnet-5-5", "auto", "between_tools"),
        ("claude-sonnet-5-6", "auto", "adaptive"),
        ("claude-opus-5-6", "auto", "adaptive"),
    ],
)
def test_claude_is_forced_and_stops_thinking_only_where_it_can(model, choice, thinking):
    body = asked(model, tools=[TIDE], tool_choice="required", reasoning=False).translate(ANTHROPIC).body
    assert (body["tool_choice"]["type"], body["thinking"]["type"]) == (choice, thinking)


@pytest.mark.parametrize(
    ("target", "server", "newest", "newer"),
    [
        (ANTHROPIC, None, "claude-opus-5-6", "claude-haiku-7"),
        (BEDROCK, None, "us.anthropic.claude-opus-5-6", "us.anthropic.claude-opus-5-10"),
        (GEMINI, None, "gemini-4-neon", "gemini-7-pro"),
        (RESPONSES, None, "gpt-6.3-astra", "gpt-9"),
        (CHAT, "kimi", "kimi-k3", "kimi-k5"),
    ],
)
@pytest.mark.parametrize("reasoning", [False, "max"])
def test_a_newer_model_gets_the_newest_rules(target, server, newest, newer, reasoning):
    request = asked(tools=[TIDE], tool_choice="required", reasoning=reasoning, temperature=0.5, schema=CLOSED)
    known, unknown = (request.replace(model=model).translate(target, server=server) for model in (newest, newer))
    assert (known.body | {"model": ""}, known.warnings) == (unknown.body | {"model": ""}, unknown.warnings)


@pytest.mark.parametrize(
    ("server", "model", "reasoning", "effort"),
    [
        ("openai", "gpt-5.6", "max", "xhigh"),
        ("openai", "gpt-5.6", "minimal", "low"),
        ("openai", "gpt-5-mini", False, "minimal"),
        ("openai", "o3", "xhigh", "high"),
        ("openai", "gpt-4.1", "high", None),
        ("groq", "qwen/qwen3-32b", "high", "default"),
        ("groq", "openai/gpt-oss-120b", False, "low"),
        ("cerebras", "kimi-k3", "max", "max"),
        ("cerebras", "gpt-oss-120b", "max", "high"),
        ("kimi", "kimi-k3", False, "low"),
    ],
)
def test_a_model_gets_an_effort_that_it_has(server, model, reasoning, effort):
    sent = asked(model, reasoning=reasoning).translate(CHAT, server=server)
    assert (sent.body.get("reasoning_effort"), warns_of(sent, "reasoning")) == (effort, effort != reasoning)


def test_groq_gets_its_own_word_for_reasoning_back():
    sent = posted(CHAT, model="qwen/qwen3-32b", reasoning_effort="default").translate(CHAT, server="groq")
    assert (sent.body["reasoning_effort"], sent.warnings) == ("default", [])


@pytest.mark.parametrize(
    ("server", "model", "temperature"),
    [
        ("mistral", "mistral-large-2512", 1.5),
        ("kimi", "moonshot-v1-8k", 1),
        ("kimi", "kimi-k2.6", None),
        ("openai", "gpt-5.6", None),
        ("openai", "gpt-5.2", 1.9),
    ],
)
def test_a_model_gets_a_temperature_that_it_takes(server, model, temperature):
    for request in (asked(model, temperature=1.9), posted(CHAT, model=model, temperature=1.9)):
        sent = request.translate(CHAT, server=server)
        assert (sent.body.get("temperature"), warns_of(sent, "temperature")) == (temperature, temperature != 1.9)


def test_an_older_claude_gets_no_more_tokens_than_it_writes():
    sent = asked("claude-haiku-4-5", max_tokens=100_000).translate(ANTHROPIC)
    assert (sent.body["max_tokens"], warns_of(sent, "max_tokens")) == (64_000, True)


def test_a_newer_gpt_stops_reasoning_for_tools_in_chat():
    sent = asked("gpt-5.6", tools=[TIDE]).translate(CHAT, server="openai")
    assert (sent.body["reasoning_effort"], warns_of(sent, "openai-responses")) == ("none", True)


@pytest.mark.parametrize(
    ("model", "choice", "sent_choice", "tools"),
    [("kimi-k2.6", "required", "auto", 2), ("kimi-k3", "required", "required", 2), ("kimi-k3", "tide", "required", 1)],
)
def test_kimi_is_forced_as_far_as_it_allows(model, choice, sent_choice, tools):
    body = asked(model, tools=[TIDE, WIND], tool_choice=choice).translate(CHAT, server="kimi").body
    assert (body["tool_choice"], len(body["tools"])) == (sent_choice, tools)


@pytest.mark.parametrize(
    ("model", "enforces"),
    [
        (NOVA, False),
        ("us.anthropic.claude-fable-5", False),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", False),
        ("us.meta.llama4-maverick-17b-instruct-v1:0", False),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", True),
        ("qwen.qwen3-32b-v1:0", True),
    ],
)
def test_bedrock_is_asked_to_enforce_schemas_only_where_the_model_can(model, enforces):
    tool = {"name": "tide", "parameters": CLOSED, "strict": True}
    body = asked(model, schema=CLOSED, tools=[tool]).translate(BEDROCK).body
    assert ("outputConfig" in body, "strict" in body["toolConfig"]["tools"][0]["toolSpec"]) == (enforces, enforces)


def test_bedrock_gets_only_metadata_that_fits_its_pattern():
    sent = posted(CHAT, model=NOVA, metadata={"topic": "Tides (spring)?", "port": "Oban"}).translate(BEDROCK)
    assert (sent.body["requestMetadata"], warns_of(sent, "topic")) == ({"port": "Oban"}, True)


def test_gemini_gets_no_penalties():
    sent = asked("gemini-3.8-flash", frequency_penalty=0.4, presence_penalty=0.4).translate(GEMINI)
    assert ("generationConfig" in sent.body, len(sent.warnings)) == (False, 2)


def test_chat_gets_only_its_own_cache_options():
    sent = posted(RESPONSES, prompt_cache_options={"mode": "explicit", "ttl": "12h", "prewarm": True}).translate(CHAT)
    assert (sent.body["prompt_cache_options"], len(sent.warnings)) == ({"mode": "explicit"}, 2)


def test_the_fast_tier_arrives_in_each_targets_word():
    request = posted(CHAT, service_tier="fast")
    assert request.translate(RESPONSES).body["service_tier"] == "fast"
    assert request.translate(GEMINI).body["serviceTier"] == "priority"
    assert posted(GEMINI, serviceTier="priority").translate(CHAT).body["service_tier"] == "priority"


def test_its_own_format_asks_for_only_one_choice():
    chat = posted(CHAT, n=3).translate(CHAT)
    gemini = posted(GEMINI, generation_config={"candidate_count": 3, "seed": 1}).translate(GEMINI)
    assert ("n" in chat.body, warns_of(chat, "'n'")) == (False, True)
    assert (gemini.body["generation_config"], warns_of(gemini, "candidate_count")) == ({"seed": 1}, True)


@pytest.mark.parametrize(
    ("target", "server", "marker"),
    [(ANTHROPIC, None, "cache_control"), (BEDROCK, None, "cachePoint"), (CHAT, "openrouter", "cache_control")],
)
def test_a_client_that_expects_a_prompt_cache_gets_claudes(target, server, marker):
    for key, markers in (("session", 1), (None, 0)):
        sent = posted(RESPONSES, model="claude-sonnet-4-5", prompt_cache_key=key).translate(target, server=server)
        assert (json.dumps(sent.body).count(marker), sent.warnings) == (markers, [])


def test_no_cache_marker_is_added_to_the_clients_own():
    tools = [{"type": "function", "function": TIDE, "cache_control": MARKER}]
    sent = posted(CHAT, model="claude-sonnet-4-5", prompt_cache_key="session", tools=tools).translate(ANTHROPIC)
    assert ("cache_control" in sent.body, warns_of(sent, "prompt_cache_key")) == (False, True)
