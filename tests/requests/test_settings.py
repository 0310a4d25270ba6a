"""Each provider's and server's rules for reasoning, sampling and the answer's schema."""

import json

import pytest

from blockfold import Request
from tests.requests.whole import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    CLOSED,
    FULL,
    GEMINI,
    HISTORIES,
    MAP,
    OLLAMA,
    PORT,
    QUESTION,
    RESPONSES,
    SERVED,
    TARGETS,
    TIDE,
    WIND,
    asked,
    posted,
    warns_of,
)

OLD_CLAUDE = "claude-sonnet-4-5"


@pytest.mark.parametrize("target", TARGETS)
def test_a_request_that_loses_nothing_has_no_warning(target):
    assert asked(tools=[TIDE], tool_choice="auto", max_tokens=2000, stream=True).translate(target).warnings == []


@pytest.mark.parametrize("dialect", SERVED)
def test_an_unknown_field_is_named_in_every_other_format(dialect):
    for target in set(TARGETS) - {dialect}:
        sent = posted(dialect, **FULL[dialect]).translate(target)
        assert warns_of(sent, "novelty")
        assert "novelty" not in sent.body


def test_more_than_one_choice_is_dropped():
    assert warns_of(posted(CHAT, n=2).translate(ANTHROPIC), "'n'")
    assert warns_of(posted(GEMINI, generationConfig={"candidateCount": 2}).translate(CHAT), "candidateCount")


@pytest.mark.parametrize(
    ("model", "thinking"),
    [
        ("claude-3-7-sonnet-latest", "enabled"),
        ("claude-sonnet-4-20250514", "enabled"),
        ("claude-opus-4-1-20250805", "enabled"),
        ("anthropic/claude-haiku-4.5", "enabled"),
        ("claude-opus-4-6", "adaptive"),
        ("claude-opus-4-10", "adaptive"),
        ("claude-next", "adaptive"),
    ],
)
def test_claude_takes_a_budget_or_an_effort_by_its_age(model, thinking):
    assert asked(model, reasoning="high").translate(ANTHROPIC).body["thinking"]["type"] == thinking


@pytest.mark.parametrize(
    ("model", "reasoning", "config"),
    [
        ("gemini-2.5-flash", "low", {"thinkingBudget": 2048}),
        ("gemini-2.5-flash", False, {"thinkingBudget": 128}),
        ("gemini-2.5-flash-lite", False, {"thinkingBudget": 0}),
        ("gemini-2.5-flash-lite", 300, {"thinkingBudget": 512}),
        ("gemini-2.5-pro", 40_000, {"thinkingBudget": 32_768}),
        ("gemma-4-31b-it", False, {"thinkingLevel": "MINIMAL"}),
        ("gemini-4-argon", "xhigh", {"thinkingLevel": "HIGH"}),
        ("gemini-4-neon", "xhigh", {"thinkingLevel": "XHIGH"}),
        ("gemini-2.5-flash", True, {"thinkingBudget": -1}),
        ("gemini-2.5-pro", False, {"thinkingBudget": 128}),
        ("gemini-3-flash-preview", False, {"thinkingLevel": "MINIMAL"}),
        ("gemini-3.6-flash", "minimal", {"thinkingLevel": "MINIMAL"}),
        ("gemini-3.1-pro-preview", False, {"thinkingLevel": "LOW"}),
        ("gemini-3.8-flash", "minimal", {"thinkingLevel": "LOW"}),
        ("gemini-next", 8000, {"thinkingLevel": "MEDIUM"}),
        ("gemini-next", "max", {"thinkingLevel": "XHIGH"}),
    ],
)
def test_gemini_takes_a_budget_or_a_level_by_its_age(model, reasoning, config):
    assert asked(model, reasoning=reasoning).translate(GEMINI).body["generationConfig"]["thinkingConfig"] == config


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({"reasoning": 10}, 1024),
        ({"reasoning": "high", "max_tokens": 4000}, 2000),
        ({"reasoning": "high", "max_tokens": 1024}, None),
        ({"reasoning": "high", "tools": [TIDE], "tool_choice": "tide"}, None),
    ],
)
def test_claudes_budget_gives_way_with_a_warning(settings, budget):
    sent = asked(OLD_CLAUDE, **settings).translate(ANTHROPIC)
    assert sent.body.get("thinking", {}).get("budget_tokens") == budget
    assert warns_of(sent, "reasoning")


def test_claudes_temperature_ends_at_one_and_stands_alone():
    sent = asked(OLD_CLAUDE, temperature=1.5, top_p=0.5).translate(ANTHROPIC)
    assert (sent.body["temperature"], "top_p" in sent.body, len(sent.warnings)) == (1, False, 2)
    assert "temperature" not in asked(OLD_CLAUDE, temperature=0.5, reasoning=True).translate(ANTHROPIC).body


def test_a_claude_that_always_thinks_gets_its_lowest_effort():
    sent = asked("claude-fable-5", reasoning=False).translate(ANTHROPIC)
    assert (sent.body["thinking"], sent.body["output_config"]) == ({"type": "adaptive"}, {"effort": "low"})
    assert warns_of(sent, "reasoning", "low")


@pytest.mark.parametrize("target", [ANTHROPIC, BEDROCK])
def test_a_claude_that_cannot_be_forced_is_offered_the_one_tool(target):
    sent = asked("claude-opus-5-5", tools=[TIDE, WIND], tool_choice="tide").translate(target)
    offered = asked("claude-opus-5-5", tools=[TIDE], tool_choice="auto").translate(target)
    assert sent.body == offered.body
    assert warns_of(sent, "tool_choice", "auto")


def test_openais_limits_hold():
    request = asked(stop=list("abcde"), max_tokens=5, stream=True)
    chat, responses = request.translate(CHAT), request.translate(RESPONSES)
    assert (chat.body["stop"], chat.body["stream_options"]) == (list("abcd"), {"include_usage": True})
    assert (responses.body["max_output_tokens"], responses.body["store"]) == (16, False)
    assert responses.body["include"] == ["reasoning.encrypted_content"]
    assert (len(chat.warnings), len(responses.warnings)) == (1, 2)


SPELLINGS = {
    "openai": {"max_completion_tokens": 30_000, "reasoning_effort": "high"},
    "anthropic": {"max_tokens": 30_000, "thinking": {"type": "enabled", "budget_tokens": 16_384}},
    "deepseek": {"max_tokens": 30_000, "thinking": {"type": "enabled"}, "reasoning_effort": "high"},
    "kimi": {"max_tokens": 30_000, "thinking": {"type": "enabled"}},
    "qwen": {"max_tokens": 30_000, "enable_thinking": True, "thinking_budget": 16_384},
    "openrouter": {"max_tokens": 30_000, "reasoning": {"effort": "high"}},
    "mistral": {"max_tokens": 30_000, "reasoning_effort": "high"},
}


@pytest.mark.parametrize("server", SPELLINGS)
@pytest.mark.parametrize("client", ["openai", "anthropic", "deepseek", "qwen", "openrouter"])
def test_each_server_gets_its_own_spelling_whichever_the_client_used(server, client):
    request = posted(CHAT, **SPELLINGS[client]).replace(reasoning="high")
    assert request.translate(CHAT, server=server).body == HISTORIES[CHAT] | SPELLINGS[server]


@pytest.mark.parametrize(
    ("client", "effort"), [({"enable_thinking": False}, "none"), (SPELLINGS["openrouter"], "high")]
)
def test_another_servers_spelling_of_reasoning_becomes_openais(client, effort):
    body = posted(CHAT, **client).translate(CHAT, server="openai").body
    assert body["reasoning_effort"] == effort
    assert body.keys().isdisjoint({"enable_thinking", "reasoning"})


@pytest.mark.parametrize(("asked_for", "effort"), [("low", "low"), ("medium", "high"), ("max", "max")])
def test_deepseek_has_three_efforts(asked_for, effort):
    assert asked(reasoning=asked_for).translate(CHAT, server="deepseek").body["reasoning_effort"] == effort


@pytest.mark.parametrize("reasoning", [{}, {"reasoning_effort": "high"}])
def test_deepseek_stops_thinking_for_a_forced_tool(reasoning):
    request = posted(CHAT, tools=FULL[CHAT]["tools"], tool_choice="required", **reasoning)
    sent = request.translate(CHAT, server="deepseek")
    assert (sent.body["thinking"], "reasoning_effort" in sent.body) == ({"type": "disabled"}, False)
    assert warns_of(sent, "reasoning", "forced tool")


def test_claudes_rules_hold_on_its_chat_endpoint():
    sent = asked(reasoning="high", max_tokens=4000, temperature=0.5).translate(CHAT, server="anthropic")
    assert (sent.body["thinking"]["budget_tokens"], "temperature" in sent.body, len(sent.warnings)) == (2000, False, 2)


def own_and_foreign(model, chat_fields, **settings):
    """One request, as a chat client posts it and as a program builds it."""
    return posted(CHAT, **chat_fields).replace(model=model), asked(model, **settings)


def reasoning_in(sent):
    return {key: sent.body[key] for key in ("thinking", "reasoning_effort", "enable_thinking") if key in sent.body}


@pytest.mark.parametrize(
    ("server", "model", "fields", "warns"),
    [
        ("gemini", "gemini-2.5-flash-lite", {"reasoning_effort": "none"}, False),
        ("gemini", "gemini-2.5-pro", {"reasoning_effort": "minimal"}, True),
        ("gemini", "gemini-3.8-flash", {"reasoning_effort": "low"}, True),
        ("groq", "qwen/qwen3.8-27b", {"reasoning_effort": "none"}, False),
        ("kimi", "kimi-k2.6", {"thinking": {"type": "disabled"}}, False),
        ("anthropic", OLD_CLAUDE, {"thinking": {"type": "disabled"}}, False),
        ("anthropic", "claude-sonnet-5-5", {}, True),
    ],
)
def test_reasoning_is_off_only_where_the_model_can_stop(server, model, fields, warns):
    for request in own_and_foreign(model, {"reasoning_effort": "none"}, reasoning=False):
        sent = request.translate(CHAT, server=server)
        assert (reasoning_in(sent), warns_of(sent, "cannot turn it off")) == (fields, warns)


@pytest.mark.parametrize(
    ("model", "effort"), [("gemini-3.6-flash", "minimal"), ("gemini-3.8-flash", "low"), ("gemini-4-argon", "low")]
)
def test_the_later_geminis_have_no_minimal_effort(model, effort):
    assert asked(model, reasoning="minimal").translate(CHAT, server="gemini").body["reasoning_effort"] == effort


@pytest.mark.parametrize(("model", "keeps"), [(OLD_CLAUDE, True), ("claude-sonnet-5-5", False)])
def test_a_claude_with_fixed_sampling_gets_none_on_its_chat_endpoint(model, keeps):
    for request in own_and_foreign(model, {"temperature": 0.5}, temperature=0.5):
        sent = request.translate(CHAT, server="anthropic")
        assert ("temperature" in sent.body, warns_of(sent, "temperature")) == (keeps, not keeps)


@pytest.mark.parametrize(
    ("server", "tier", "spelled"),
    [
        ("groq", "default", "on_demand"),
        ("groq", "priority", "performance"),
        ("groq", "on_demand", "on_demand"),
        ("mistral", "default", "standard_only"),
        ("mistral", "flex", None),
        ("cerebras", "scale", None),
        ("openai", "scale", "scale"),
    ],
)
def test_a_server_gets_its_own_word_for_a_service_tier(server, tier, spelled):
    sent = posted(CHAT, service_tier=tier).translate(CHAT, server=server)
    assert (sent.body.get("service_tier"), warns_of(sent, "service_tier")) == (spelled, spelled is None)


def test_instructions_keep_their_field_until_their_message_changes():
    request = posted(RESPONSES, instructions="Be brief.")
    assert request.translate(RESPONSES).body == HISTORIES[RESPONSES] | {"instructions": "Be brief."}
    assert request.translate(CHAT).warnings == []
    assert request.replace(messages=request.messages[1:]).translate(RESPONSES).body == HISTORIES[RESPONSES]


TWO_TOOLS = [{"type": "function", "function": {"name": name, "parameters": CLOSED}} for name in ("tide", "wind")]
NAMED = {"type": "function", "function": {"name": "tide"}}


@pytest.mark.parametrize(
    ("server", "model", "choice", "tools", "fields"),
    [
        ("kimi", "kimi-k2.6", NAMED, 2, {"thinking": {"type": "disabled"}}),
        ("qwen", "qwen-plus", NAMED, 2, {}),
        ("anthropic", "claude-sonnet-5-5", "auto", 1, {}),
    ],
)
def test_a_tool_is_forced_as_far_as_the_model_allows(server, model, choice, tools, fields):
    sent = posted(CHAT, model=model, tools=TWO_TOOLS, tool_choice=NAMED).translate(CHAT, server=server)
    assert (sent.body["tool_choice"], sent.body["tools"], reasoning_in(sent)) == (choice, TWO_TOOLS[:tools], fields)
    assert warns_of(sent, "tool_choice", "cannot be forced") == (choice == "auto")


def test_a_claude_that_always_thinks_gets_no_thinking_beside_a_forced_tool():
    request = asked("claude-fable-5", tools=[TIDE], tool_choice="required", reasoning="high")
    sent = request.translate(CHAT, server="anthropic")
    assert (sent.body["tool_choice"], reasoning_in(sent)) == ("required", {})
    assert warns_of(sent, "reasoning", "forced tool")


@pytest.mark.parametrize(
    ("server", "fields"),
    [
        ("groq", {"citation_options": "disabled", "disable_tool_validation": True, "include_domains": ["a.example"]}),
        ("groq", {"functions": [{"name": "tide"}], "function_call": "auto"}),
        ("cerebras", {"prompt_cache_key": "k", "logit_bias": {"1": 1}, "min_tokens": 1, "disable_reasoning": True}),
        ("mistral", {"guardrails": [{"block_on_error": True}], "watermarking": True}),
    ],
)
def test_a_server_gets_the_fields_that_its_sdk_lists(server, fields):
    sent = posted(CHAT, **fields).translate(CHAT, server=server)
    assert (sent.body, sent.warnings) == (HISTORIES[CHAT] | fields, [])


def test_a_choice_goes_with_the_last_tool():
    sent = posted(RESPONSES, tools=[{"type": "file_search"}], tool_choice="required").translate(CHAT)
    assert sent.body == HISTORIES[CHAT]
    assert warns_of(sent, "tool_choice", "no tool could be sent")


def test_vllms_word_for_no_top_k_is_moved_into_range():
    assert posted(CHAT, top_k=-1).translate(GEMINI).body["generationConfig"] == {"topK": 0}


def test_a_server_gets_nothing_that_it_refuses():
    sent = posted(CHAT, seed=1, user="u", stream=True).translate(CHAT, server="mistral")
    assert sent.body == HISTORIES[CHAT] | {"random_seed": 1, "stream": True}
    assert warns_of(sent, "user")


@pytest.mark.parametrize(("schema", "is_strict"), [(CLOSED, True), (PORT, False)])
def test_a_schema_is_strict_only_where_it_meets_the_rules(schema, is_strict):
    sent = asked(schema=schema, tools=[{"name": "f", "parameters": schema, "strict": True}]).translate(RESPONSES)
    assert (sent.body["text"]["format"]["strict"], sent.body["tools"][0]["strict"]) == (is_strict, is_strict)
    assert warns_of(sent, "strict") != is_strict


def test_what_claude_cannot_enforce_goes_into_a_description():
    sent = asked(schema={"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}).translate(ANTHROPIC)
    schema = sent.body["output_config"]["format"]["schema"]
    assert schema["properties"] == {"n": {"type": "integer", "description": '{"minimum":1}'}}
    assert warns_of(sent, "minimum")


@pytest.mark.parametrize(
    "inner", [MAP, {"$ref": "#"}, {"$ref": "#/properties/a"}, {"allOf": [PORT, {"properties": {"b": {}}}]}], ids=str
)
def test_a_schema_that_claude_cannot_close_goes_as_a_tools(inner):
    schema = {"type": "object", "properties": {"a": inner}}
    sent = asked(schema=schema).translate(ANTHROPIC)
    assert sent.body["tools"][0]["input_schema"] == schema
    assert sent.body["tool_choice"] == {"type": "tool", "name": "final_answer"}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("choice", [None, "none", "required"])
def test_the_answers_schema_arrives_beside_any_choice_of_tools(target, choice):
    schema = MAP | {"title": "Tides"}
    assert "Tides" in json.dumps(asked(schema=schema, tools=[TIDE], tool_choice=choice).translate(target).body)


def test_geminis_own_schema_becomes_json_schema():
    own = {"type": "OBJECT", "properties": {"type": {"type": "ARRAY", "nullable": True, "min_items": "1"}}}
    schema = posted(GEMINI, generationConfig={"responseSchema": own}).translate(OLLAMA).body["format"]
    assert schema == {"type": "object", "properties": {"type": {"type": ["array", "null"], "minItems": 1}}}


@pytest.mark.parametrize("target", [GEMINI, BEDROCK])
def test_a_format_that_has_the_model_in_its_url_has_none_in_its_body(target):
    assert "the-model" not in json.dumps(Request(QUESTION, model="the-model").translate(target).body)


@pytest.mark.parametrize(("stop", "sent_stop"), [(["\n", "END", ""], ["END"]), (["\n\n"], None)])
def test_anthropic_gets_no_stop_sequence_of_white_space(stop, sent_stop):
    sent = asked(stop=stop).translate(ANTHROPIC)
    assert (sent.body.get("stop_sequences"), warns_of(sent, "stop", "white space")) == (sent_stop, True)
