"""blockfold and its peers through one mock transport, each peer used as its own docs say."""

import json
import os

import anthropic
import httpx2
import openai
import orjson
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai import ModelRequest
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks import floor, workloads
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race, replay, with_blockfold

URL = "http://mock.invalid"
QUESTION = [{"role": "user", "content": "When is high tide?"}]
DELTAS = 20_000
LANGCHAIN_ARGUMENTS = 10_000  # It is quadratic in these, and would take minutes on as many as the others get.
TOOL = {"name": "write", "description": "Write a file.", "parameters": {"type": "object", "properties": {}}}
PEERS = ("SDK helper", "pydantic-ai", "LangChain")

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class Contestants:
    def __init__(self, workload, read_size, pace=None):
        self.reads = workload.reads(read_size)

        def respond(request):
            content = pace(replay(self.reads)) if pace else replay(self.reads)
            return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=content)

        self.dialect, self.kind, self.answer = workload.dialect, workload.kind, workload.answer
        self.events = len(workload.events)
        self.http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
        access = {"api_key": "dummy", "base_url": URL, "max_retries": 0}
        if self.dialect == "anthropic":
            self.sdk = anthropic.AsyncAnthropic(http_client=self.http, **access)
            self.model = AnthropicModel("claude", provider=AnthropicProvider(anthropic_client=self.sdk))
            self.chat = ChatAnthropic(model="claude", http_async_client=self.http, **access)
        else:
            is_responses = self.dialect == "openai-responses"
            self.sdk = openai.AsyncOpenAI(http_client=self.http, **access)
            model_class = OpenAIResponsesModel if is_responses else OpenAIChatModel
            self.model = model_class("gpt", provider=OpenAIProvider(openai_client=self.sdk))
            self.chat = ChatOpenAI(model="gpt", http_async_client=self.http, use_responses_api=is_responses, **access)

    async def transport(self):
        async with self.http.stream("POST", URL, json=QUESTION) as response:
            count = 0
            async for _ in response.aiter_bytes():
                count += 1
        return count

    async def parsing(self):
        async with self.http.stream("POST", URL, json=QUESTION) as response:
            count = 0
            async for data in response.aiter_bytes():
                count += "type" in orjson.loads(data.partition(b"data: ")[2])
        return count

    async def floor(self):
        async with self.http.stream("POST", URL, json=QUESTION) as response:
            return await floor.read(response.aiter_bytes(), self.dialect, self.kind)

    async def blockfold(self):
        async with self.http.stream("POST", URL, json=QUESTION) as response:
            return await with_blockfold(response, self.kind)

    async def sdk_helper(self):
        is_call = self.kind == "args"
        if self.dialect == "anthropic":
            async with self.sdk.messages.stream(model="claude", max_tokens=1024, messages=QUESTION) as stream:
                await _drain(stream)
                block = (await stream.get_final_message()).content[0]
            return block.input if is_call else block.text
        if self.dialect == "openai-responses":
            async with self.sdk.responses.stream(model="gpt", input=QUESTION) as stream:
                await _drain(stream)
                response = await stream.get_final_response()
            return json.loads(response.output[0].arguments) if is_call else response.output_text
        async with self.sdk.chat.completions.stream(model="gpt", messages=QUESTION) as stream:
            await _drain(stream)
            message = (await stream.get_final_completion()).choices[0].message
        return json.loads(message.tool_calls[0].function.arguments) if is_call else message.content

    async def pydantic_ai(self):
        async with model_request_stream(self.model, [ModelRequest.user_text_prompt("When?")]) as stream:
            await _drain(stream)
        part = stream.get().parts[0]
        return part.args_as_dict() if self.kind == "args" else part.content

    async def sdk_text(self):
        """The text of any answer, also one that ends at a limit, where the helpers' final calls raise."""
        if self.dialect == "anthropic":
            async with self.sdk.messages.stream(model="claude", max_tokens=1024, messages=QUESTION) as stream:
                return "".join(
                    block.text for block in (await stream.get_final_message()).content if block.type == "text"
                )
        if self.dialect == "openai-responses":
            async with self.sdk.responses.stream(model="gpt", input=QUESTION) as stream:
                return [event async for event in stream][-1].response.output_text
        async with self.sdk.chat.completions.stream(model="gpt", messages=QUESTION) as stream:
            return (await stream.until_done()).current_completion_snapshot.choices[0].message.content or ""

    async def pydantic_ai_text(self):
        async with model_request_stream(self.model, [ModelRequest.user_text_prompt("When?")]) as stream:
            await _drain(stream)
        return "".join(part.content for part in stream.get().parts if part.part_kind == "text")

    async def langchain(self):
        full = None
        async for chunk in self.chat.bind_tools([TOOL]).astream(QUESTION):
            full = chunk if full is None else full + chunk
        return full.tool_calls[0]["args"] if self.kind == "args" else str(full.text)


async def _drain(stream):
    async for _ in stream:
        pass


def against_peers():
    columns = "Dialect", "Deltas", "Reads", "Floor", "blockfold", *PEERS, "Lead (target ≥ 10×)"
    table = Table("Against peers", *columns)
    cases = [(workloads.text(dialect, DELTAS),) * 2 for dialect in workloads.MAIN_DIALECTS]
    sizes = DELTAS * workloads.ARGUMENT_DELTA, LANGCHAIN_ARGUMENTS
    cases += [[workloads.arguments(dialect, size) for size in sizes] for dialect in workloads.MAIN_DIALECTS]
    for workload, for_langchain in cases:
        for reads, size in (("one event", None), ("16 KB", 16384)):
            each = Contestants(workload, size)
            runners = each.floor, each.blockfold, each.sdk_helper, each.pydantic_ai
            runners += (Contestants(for_langchain, size).langchain,)
            times = race({runner: (runner, runner.__self__.answer) for runner in runners}, rounds=5)
            costs = [microseconds(seconds, runner.__self__.events) for runner, seconds in times.items()]
            # The Responses helper copies its final message from the terminal event, so it is shown but is no rival.
            rivals = costs[3:] if workload.dialect == "openai-responses" else costs[2:]
            lead = Figure(min(rivals).value / costs[1].value, at_least=10)
            table.add(workload.dialect, workload.kind, reads, *costs, lead)
    return table


def profile():
    """Where the time goes in the closest race."""
    table = Table("Anthropic text, one event a read", "Work", "CPU for each event", "Lead over the SDK helper")
    each = Contestants(workloads.text("anthropic", DELTAS), None)
    times = race(
        {
            "The mock transport alone": (each.transport, each.events),
            "The transport and `orjson.loads`": (each.parsing, each.events),
            "The floor": (each.floor, each.answer),
            "blockfold": (each.blockfold, each.answer),
            "The SDK helper": (each.sdk_helper, each.answer),
        }
    )
    for name, seconds in times.items():
        table.add(name, microseconds(seconds, each.events), Figure(times["The SDK helper"] / seconds))
    return table
