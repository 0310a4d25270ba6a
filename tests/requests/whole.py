"""Small whole requests in each format."""

from blockfold import Message, Request

CHAT, RESPONSES, ANTHROPIC, GEMINI = SERVED = ("openai-chat", "openai-responses", "anthropic", "gemini")
INTERACTIONS, BEDROCK, OLLAMA, COHERE = ("gemini-interactions", "bedrock-converse", "ollama", "cohere")
TARGETS = (*SERVED, INTERACTIONS, BEDROCK, OLLAMA, COHERE)

QUESTION = [Message("When?", "user")]
PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
CLOSED = PORT | {"additionalProperties": False}
MAP = {"type": "object", "additionalProperties": {"type": "string"}}  # Claude cannot enforce it.
TIDE = {"name": "tide", "description": "Low water.", "parameters": PORT}
WIND = {"name": "wind", "parameters": PORT}
HISTORIES = {
    CHAT: {"messages": [{"role": "user", "content": "When?"}]},
    RESPONSES: {"input": [{"role": "user", "content": "When?"}]},
    ANTHROPIC: {"messages": [{"role": "user", "content": [{"type": "text", "text": "When?"}]}]},
    GEMINI: {"contents": [{"role": "user", "parts": [{"text": "When?"}]}]},
}
# What a client sends when it uses most of its format, with a field that nobody knows.
FULL = {
    CHAT: {
        "tools": [{"type": "function", "function": TIDE}, {"type": "function", "function": WIND}],
        "tool_choice": "auto",
        "response_format": {"type": "json_schema", "json_schema": {"name": "Port", "schema": CLOSED, "strict": True}},
        "reasoning_effort": "high",
        "max_tokens": 9000,
        "temperature": 0.5,
        "stop": "END",
        "seed": 3,
        "stream": True,
        "stream_options": {"include_usage": True},
        "store": False,
        "n": 1,
        "novelty": {"a": 1},
    },
    RESPONSES: {
        "tools": [{"type": "function", **TIDE}, {"type": "function", **WIND}, {"type": "web_search"}],
        "tool_choice": "auto",
        "text": {"format": {"type": "json_schema", "name": "Port", "schema": CLOSED}, "verbosity": "low"},
        "reasoning": {"effort": "high", "summary": "detailed"},
        "max_output_tokens": 9000,
        "temperature": 0.5,
        "store": True,
        "include": ["web_search_call.results"],
        "background": False,
        "novelty": {"a": 1},
    },
    ANTHROPIC: {
        "tools": [
            {"name": "tide", "input_schema": PORT},
            {"name": "wind", "input_schema": PORT, "cache_control": {"type": "ephemeral"}},
        ],
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": CLOSED}},
        "thinking": {"type": "enabled", "budget_tokens": 4000},
        "max_tokens": 9000,
        "stop_sequences": ["END"],
        "novelty": {"a": 1},
    },
    GEMINI: {
        "tools": [{"function_declarations": [{"name": "tide", "parameters": {"type": "OBJECT"}}, {"name": "wind"}]}],
        "tool_config": {"function_calling_config": {"mode": "AUTO"}},
        "generation_config": {
            "response_mime_type": "application/json",
            "response_json_schema": CLOSED,
            "thinking_config": {"thinking_budget": 4000, "include_thoughts": True},
            "max_output_tokens": 9000,
            "temperature": 0.5,
            "candidate_count": 1,
        },
        "novelty": {"a": 1},
    },
}


def posted(dialect, **settings):
    return Request.from_body(HISTORIES[dialect] | settings, dialect)


def asked(model="m", **settings):
    return Request(QUESTION, model=model, **settings)


def warns_of(translation, *words):
    return any(all(word in warning for word in words) for warning in translation.warnings)
