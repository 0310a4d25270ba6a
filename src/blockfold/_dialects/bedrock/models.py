"""What each model takes through Bedrock's Converse API. Claude's own table holds there too."""

from typing import NamedTuple

from blockfold._contracts.models import row_for


class BedrockModel(NamedTuple):
    """One row of the table below."""

    enforces_schemas: bool = True  # Both the answer's and those of strict tools.
    takes_stop: bool = True
    takes_sampling: bool = True
    takes_forced_tool: bool = True
    caches_tools: bool = False


_WITH_CACHE = BedrockModel(caches_tools=True)
_NO_SCHEMAS = BedrockModel(enforces_schemas=False)

# The sources are pydantic_ai/providers/bedrock.py and _bedrock_model_names.py beside it.
_MODELS = {
    r"claude-(opus-4-1(?!\d)|fable-5)": _WITH_CACHE._replace(enforces_schemas=False),
    r"claude": _WITH_CACHE,
    r"amazon\.ergo": BedrockModel(),
    r"meta\.llama|amazon\.titan|deepseek\.r1|cohere\.|ai21\.": _NO_SCHEMAS._replace(takes_forced_tool=False),
    r"openai\.gpt-oss|deepseek\.|devstral|gemma-3-4b|palmyra-vision": _NO_SCHEMAS._replace(takes_stop=False),
    r"openai\.|xai\.": _NO_SCHEMAS._replace(takes_stop=False, takes_sampling=False),
    r"amazon\.nova|writer\.|mixtral|pixtral|mistral-(7b|small|large-24)": _NO_SCHEMAS,
    r"(mistral|qwen|google|zai|moonshot(ai)?|minimax|nvidia)\.": BedrockModel(takes_stop=False),
}


def rules_for(model: str) -> BedrockModel:
    """An inference profile's ARN does not name its model, so nothing is withheld from an unknown one."""
    return row_for(model, _MODELS, _WITH_CACHE)
