"""Schemas from Gemini's clients."""

from blockfold import Request


def test_types_in_capitals_are_respelled_even_in_the_fields_for_json_schema():
    """gemini-cli asks for its choice of a model like this."""
    schema = {"type": "OBJECT", "properties": {"score": {"type": "INTEGER"}}}
    body = {
        "contents": [{"role": "user", "parts": [{"text": "How hard is it?"}]}],
        "tools": [{"functionDeclarations": [{"name": "rate", "parametersJsonSchema": schema}]}],
        "generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema},
    }
    request = Request.from_body(body, "gemini")
    sent = request.translate("ollama").body
    respelled = {"type": "object", "properties": {"score": {"type": "integer"}}}
    assert sent["format"] == sent["tools"][0]["function"]["parameters"] == respelled
    assert request.translate("gemini").body == body
