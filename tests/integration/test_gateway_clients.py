"""Each Python client makes a tool loop that ends in a structured answer, through the gateway, on each upstream."""

import json

import agents
import anthropic
import openai
import pydantic
import pydantic_ai
import pytest
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.integration.upstreams import FORMATS, behind_a_gateway
from tests.made_up.parts import Call

QUESTION = {"role": "user", "content": "When is low tide?"}
ACCESS = {"api_key": "dummy", "max_retries": 0}
# pydantic-ai would look for these in the model's name.
PROFILE = {
    "supports_json_schema_output": True,
    "google_supports_tool_combination": True,
    "openai_supports_encrypted_reasoning_content": True,
}


class Port(pydantic.BaseModel):
    port: str


class Tide(pydantic.BaseModel):
    hour: int
    is_spring: bool


def tide(port: str) -> str:
    """When the tide is low."""
    return f"Noon in {port}."


@pytest.fixture(scope="module", params=FORMATS)
def upstream(request):
    with behind_a_gateway(request.param) as upstream:
        yield upstream


async def openai_chat(url):
    history, tools = [QUESTION], [openai.pydantic_function_tool(Port, name="tide")]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", **ACCESS) as client:
        while True:
            answer = await client.chat.completions.parse(model="x", messages=history, tools=tools, response_format=Tide)
            said = answer.choices[0].message
            if not said.tool_calls:
                return said.parsed
            (call,) = said.tool_calls
            result = tide(call.function.parsed_arguments.port)
            history += [said, {"role": "tool", "tool_call_id": call.id, "content": result}]


async def openai_responses(url):
    history, tools = [QUESTION], [openai.pydantic_function_tool(Port, name="tide")]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", **ACCESS) as client:
        while True:
            async with client.responses.stream(model="x", input=history, tools=tools, text_format=Tide) as events:
                answer = await events.get_final_response()
            call = answer.output[-1]
            if call.type != "function_call":
                return answer.output_parsed
            result = tide(call.parsed_arguments.port)
            history += [*answer.output, {"type": "function_call_output", "call_id": call.call_id, "output": result}]


async def anthropic_sdk(url):
    history = [QUESTION]
    options = {"model": "x", "max_tokens": 500, "tools": [{"name": "tide", "input_schema": Port.model_json_schema()}]}
    async with anthropic.AsyncAnthropic(base_url=url, **ACCESS) as client:
        while True:
            async with client.messages.stream(messages=history, output_format=Tide, **options) as events:
                answer = await events.get_final_message()
            if answer.stop_reason != "tool_use":
                return answer.parsed_output
            call = answer.content[-1]
            result = {"type": "tool_result", "tool_use_id": call.id, "content": tide(**call.input)}
            history += [{"role": "assistant", "content": answer.content}, {"role": "user", "content": [result]}]


async def google_genai(url):
    config = {"tools": [tide], "response_mime_type": "application/json", "response_schema": Tide}
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        return client.chats.create(model="x", config=config).send_message(QUESTION["content"]).parsed


async def openai_agents(url):
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", **ACCESS) as client:
        model = agents.OpenAIResponsesModel("x", client)
        agent = agents.Agent("Pilot", model=model, tools=[agents.function_tool(tide)], output_type=Tide)
        run = agents.Runner.run_streamed(agent, QUESTION["content"], run_config=agents.RunConfig(tracing_disabled=True))
        async for _ in run.stream_events():
            pass
        return run.final_output


async def with_pydantic_ai(model):
    agent = pydantic_ai.Agent(model, tools=[tide], output_type=pydantic_ai.NativeOutput(Tide))
    async with agent:
        return (await agent.run(QUESTION["content"])).output


async def pydantic_ai_chat(url):
    return await with_pydantic_ai(OpenAIChatModel("x", provider=OpenAIProvider(f"{url}/v1", "dummy")))


async def pydantic_ai_responses(url):
    provider = OpenAIProvider(f"{url}/v1", "dummy")
    settings = {"openai_send_reasoning_ids": True}  # Otherwise it keeps reasoning only for models that it knows.
    return await with_pydantic_ai(OpenAIResponsesModel("x", provider=provider, profile=PROFILE, settings=settings))


async def pydantic_ai_anthropic(url):
    provider = AnthropicProvider(base_url=url, api_key="dummy")
    return await with_pydantic_ai(AnthropicModel("x", provider=provider, profile=PROFILE, settings={"max_tokens": 500}))


async def pydantic_ai_gemini(url):
    provider = GoogleProvider(base_url=url, api_key="dummy")
    return await with_pydantic_ai(GoogleModel("x", provider=provider, profile=PROFILE))


def types_of(schema, dialect):
    """Only Gemini takes them in capitals."""
    spelled = str.lower if dialect == "gemini" else str
    return {name: spelled(field["type"]) for name, field in schema["properties"].items()}


@pytest.mark.parametrize(
    "client",
    [
        *(openai_chat, openai_responses, anthropic_sdk, google_genai, openai_agents),
        *(pydantic_ai_chat, pydantic_ai_responses, pydantic_ai_anthropic, pydantic_ai_gemini),
    ],
)
async def test_a_tool_loop_ends_in_a_structured_answer(upstream, client):
    upstream.plan(Call("tide", {"port": "Brest"}), text='{"hour": 12, "is_spring": true}')
    assert await client(upstream.gateway) == Tide(hour=12, is_spring=True)
    first, second = upstream.seen
    for seen in (first, second):
        assert types_of(seen.tools["tide"], upstream.dialect) == {"port": "string"}
        schema = seen.tools["final_answer"] if upstream.dialect == "cohere" else seen.schema
        assert types_of(schema, upstream.dialect) == {"hour": "integer", "is_spring": "boolean"}
    assert "Noon in Brest." in json.dumps(second.results)


# LangChain dumps the OpenAI SDK's parsed completion, on which Pydantic warns.
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
def test_langchain_streams_a_structured_answer(upstream, dialect):
    upstream.plan(text='{"hour": 12, "is_spring": true}')
    if dialect == "anthropic":
        model = ChatAnthropic(model="x", base_url=upstream.gateway, max_tokens=500, **ACCESS)
    else:
        is_responses = dialect == "openai-responses"
        model = ChatOpenAI(model="x", base_url=f"{upstream.gateway}/v1", use_responses_api=is_responses, **ACCESS)
    *_, last = model.with_structured_output(Tide, method="json_schema").stream([QUESTION])
    assert last == Tide(hour=12, is_spring=True)
