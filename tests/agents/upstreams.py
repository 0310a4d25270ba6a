"""Mock providers for an agent of the same format, whose requests the gateway passes on untranslated.

They add what the shared mock lacks, and what the agent relies on its own provider for.
"""

import json
import os
from contextlib import contextmanager

from starlette.responses import JSONResponse, Response

from tests import made_up
from tests.integration.gateways import gateway
from tests.integration.processes import serving
from tests.integration.upstreams import KEY, Seen, Upstream, found, signature_of
from tests.made_up.parts import Text


class OwnUpstream(Upstream):
    """A subclass writes the events of a step that has a call."""

    async def _answer(self, http):
        seen = self._read(await http.json(), http.headers)
        self.seen.append(seen)
        if refusal := self._refusal(seen):
            self.refusals.append(refusal)
            return JSONResponse({"error": {"message": refusal}}, 400)
        step = len(seen.results)
        if step < len(self.calls) and self.calls[step].name in seen.tools:
            events = self._calling(step, seen)
        else:
            events = made_up.write(self.dialect, [Text(self.text)]).events
        return Response(b"".join(made_up.framed(self.dialect, events)), media_type="text/event-stream")

    def _read(self, body, headers):
        return Seen(self.dialect, body, headers)


class Gemini(OwnUpstream):
    """It signs the call and not the thought, as Gemini does. gemini-cli sends no thought back."""

    def _calling(self, step, seen):
        call = self.calls[step]
        thought = {"text": "This needs a tool.", "thought": True}
        signed = {"functionCall": {"name": call.name, "args": call.args}, "thoughtSignature": signature_of(step)}
        return [
            {"candidates": [{"content": {"role": "model", "parts": [thought]}}]},
            {"candidates": [{"content": {"role": "model", "parts": [signed]}, "finishReason": "STOP"}]},
        ]


class Responses(OwnUpstream):
    """It knows custom tools, namespaces and `additional_tools`. A plan names a tool as `namespace__name`."""

    def _read(self, body, headers):
        seen = super()._read(body, headers)
        seen.results = [item for item in body["input"] if item.get("type", "").endswith("_call_output")]
        seen.tools = {}
        for tool in found(body, "tools.*") + found(body, "input.*.tools.*"):
            if tool["type"] == "namespace":
                for member in tool["tools"]:
                    seen.tools[f"{tool['name']}__{member['name']}"] = member | {"namespace": tool["name"]}
            elif "name" in tool:
                seen.tools[tool["name"]] = tool
        return seen

    def _calling(self, step, seen):
        arguments, tool = self.calls[step].args, seen.tools[self.calls[step].name]
        call = {key: tool[key] for key in ("name", "namespace") if key in tool}
        call |= {"id": f"item_{step}", "call_id": f"call_{step}", "status": "completed"}
        if tool["type"] == "custom":
            call |= {"type": "custom_tool_call", "input": arguments["input"]}
        else:
            call |= {"type": "function_call", "arguments": json.dumps(arguments)}
        thought = {"type": "reasoning", "id": f"rs_{step}", "summary": [], "encrypted_content": signature_of(step)}
        head = {"id": f"resp_{step}", "object": "response", "created_at": 1, "model": "m"}
        events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
        for index, item in enumerate((thought, call)):
            opening = item | {key: "" for key in ("input", "arguments") if key in item}
            events.append({"type": "response.output_item.added", "output_index": index, "item": opening})
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
        whole = head | {"status": "completed", "output": [thought, call]}
        return [*events, {"type": "response.completed", "response": whole}]


OWN = {"gemini": Gemini, "openai-responses": Responses}


@contextmanager
def for_an_agent(dialect, agents_dialect):
    """An `Upstream` of `dialect`, with the gateway's URL in `gateway`."""
    kind = OWN.get(dialect, Upstream) if dialect == agents_dialect else Upstream
    upstream = kind(dialect)
    with serving(upstream.app) as url:
        arguments = "--base-url", url, "--dialect", dialect, "--model", "m"
        with gateway(*arguments, env=os.environ | {"API_KEY": KEY}, stderr=None) as upstream.gateway:
            yield upstream
