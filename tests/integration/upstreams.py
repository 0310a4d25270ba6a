"""A mock provider of each kind. It reads a request where that provider would, with no help from blockfold."""

import base64
import json
import os
import random
import re
from contextlib import contextmanager
from typing import NamedTuple

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests import made_up
from tests.integration.gateways import gateway
from tests.integration.processes import serving
from tests.made_up.parts import Call, Text, Thought

KEY = "upstream-dummy"
BEARER = ("authorization", f"Bearer {KEY}")
STAND_IN = base64.b64encode(b"skip_thought_signature_validator").decode()  # pydantic-ai adds it to an unsigned call.


class Format(NamedTuple):
    """Where a provider looks for each thing. In a path, `*` is each item of a list."""

    url: str
    key: tuple
    tools: str
    parameters: str
    schema: str
    results: str  # What this path finds is a result, if it has the fields of `result_mark`.
    result_mark: dict
    signatures: str | None


TOOL_ROLE = ("messages.*", {"role": "tool"})
FORMATS = {
    "openai-chat": Format(
        *("/chat/completions", BEARER, "tools.*.function", "parameters", "response_format.json_schema.schema"),
        *(*TOOL_ROLE, "messages.*.reasoning_details.*.signature"),
    ),
    "openai-responses": Format(
        *("/responses", BEARER, "tools.*", "parameters", "text.format.schema"),
        *("input.*", {"type": "function_call_output"}, "input.*.encrypted_content"),
    ),
    "anthropic": Format(
        *("/messages", ("x-api-key", KEY), "tools.*", "input_schema", "output_config.format.schema"),
        *("messages.*.content.*", {"type": "tool_result"}, "messages.*.content.*.signature"),
    ),
    "gemini": Format(
        *("/models/m:streamGenerateContent", ("x-goog-api-key", KEY), "tools.*.functionDeclarations.*"),
        *("parametersJsonSchema", "generationConfig.responseJsonSchema"),
        *("contents.*.parts.*.functionResponse", {}, "contents.*.parts.*.thoughtSignature"),
    ),
    "gemini-interactions": Format(
        *("/interactions", ("x-goog-api-key", KEY), "tools.*", "parameters", "response_format.schema"),
        *("input.*", {"type": "function_result"}, "input.*.signature"),
    ),
    "ollama": Format("/api/chat", BEARER, "tools.*.function", "parameters", "format", *TOOL_ROLE, None),
    "cohere": Format(
        "/chat", BEARER, "tools.*.function", "parameters", "response_format.json_schema", *TOOL_ROLE, None
    ),
}
# Google takes each of these in its own older spelling too, in which its own clients' requests stay.
OLDER = {"parametersJsonSchema": "parameters", "generationConfig.responseJsonSchema": "generationConfig.responseSchema"}


def found(value, path):
    values = [value]
    for step in path.split("."):
        if step == "*":
            values = [item for value in values if isinstance(value, list) for item in value]
        else:
            spellings = {step, re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", step)}
            values = [value[key] for value in values if isinstance(value, dict) for key in spellings & value.keys()]
    return values or (found(value, OLDER[path]) if path in OLDER else [])


def signature_of(step):
    """As long as a real one, and as hard to compress, since a seal may have to fit into a call's id."""
    return base64.b64encode(random.Random(step).randbytes(1500)).decode()


class Seen:
    """One request, as its provider understands it."""

    def __init__(self, dialect, body, headers):
        where = FORMATS[dialect]
        self.body, self.headers = body, headers
        self.tools = {
            tool["name"]: next(iter(found(tool, where.parameters)), None)
            for tool in found(body, where.tools)
            if "name" in tool
        }
        self.schema = next(iter(found(body, where.schema)), None)
        self.results = [item for item in found(body, where.results) if where.result_mark.items() <= item.items()]
        self.signatures = where.signatures and [text for text in found(body, where.signatures) if text != STAND_IN]


class Upstream:
    """It makes the planned calls, one a step and each after a signed thought, and then gives the planned text.

    Like a real provider, it refuses a request without its key, or without the signature of each earlier step.
    """

    def __init__(self, dialect):
        self.dialect = dialect
        self.app = Starlette(routes=[Route(FORMATS[dialect].url, self._answer, methods=["POST"])])
        self.plan()

    def plan(self, *calls, text="Done."):
        self.calls, self.text, self.seen, self.refusals = calls, text, [], []

    async def _answer(self, http):
        seen = Seen(self.dialect, await http.json(), http.headers)
        self.seen.append(seen)
        if refusal := self._refusal(seen):
            self.refusals.append(refusal)
            return JSONResponse({"error": {"message": refusal}}, 400)
        data = made_up.write(self.dialect, self._parts(seen)).data
        # Each call has an id of its own. The answers' ids may repeat, as they do on small servers.
        data = re.sub(rb'(id": ?"(?!msg|resp)[a-z]+_?)(\d+")', rb"\g<1>%d0\2" % len(self.seen), data)
        return Response(data, media_type="application/x-ndjson" if self.dialect == "ollama" else "text/event-stream")

    def _refusal(self, seen):
        header, key = FORMATS[self.dialect].key
        if seen.headers.get(header) != key:
            return "the key is missing"
        if self.dialect != "gemini" and (seen.body.get("model"), seen.body.get("stream")) != ("m", True):
            return "this is no request for a stream from the model m"
        signed = [signature_of(step) for step in range(len(seen.results))]
        if seen.signatures not in (None, signed):
            return f"the {len(seen.signatures)} signatures are not those of the {len(signed)} earlier steps"
        return None

    def _parts(self, seen):
        step = len(seen.results)
        if step < len(self.calls) and self.calls[step].name in seen.tools:
            return [Thought("This needs a tool.", signature_of(step)), self.calls[step]]
        if "final_answer" in seen.tools:  # Where a schema cannot stand beside tools, it comes as one of them.
            return [Call("final_answer", json.loads(self.text))]
        return [Text(self.text)]


@contextmanager
def behind_a_gateway(dialect, *arguments, **options):
    """An `Upstream`, with the gateway's URL in `gateway`."""
    upstream = Upstream(dialect)
    with serving(upstream.app) as url:
        arguments = "--base-url", url, "--dialect", dialect, "--model", "m", *arguments
        with gateway(*arguments, env=os.environ | {"API_KEY": KEY}, **options) as upstream.gateway:
            yield upstream
