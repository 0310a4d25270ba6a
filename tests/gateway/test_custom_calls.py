"""Calls of a Responses client's custom tools, from a provider that has only functions."""

from base64 import b64encode
from random import Random

import pytest

from blockfold import Request, normalize, to_response
from tests import made_up
from tests.made_up.parts import Call, Thought


@pytest.mark.parametrize(("length", "keeps_reasoning"), [(600, True), (6, False)])
def test_a_custom_call_keeps_a_short_id_and_its_signature_still_comes_back(length, keeps_reasoning):
    """Codex refuses to run a script whose call has an id of more than 256 bytes. A seal that fits rides there too."""
    body = {"input": [{"role": "user", "content": "Run it."}], "tools": [{"type": "custom", "name": "exec"}]}
    sent = Request.from_body(body, "openai-responses").translate("anthropic")
    signature = b64encode(Random(0).randbytes(length)).decode()
    answer = made_up.write("anthropic", [Thought("A script.", signature), Call("exec", {"input": "1 + 1"})]).body
    output = to_response(normalize(answer, transforms=[sent.restore]), "openai-responses")["output"]
    call = output[-1]
    assert call["type"] == "custom_tool_call" and len(call["call_id"]) <= 256

    body["input"] += output if keeps_reasoning else [call]
    body["input"].append({"type": "custom_tool_call_output", "call_id": call["call_id"], "output": "2"})
    again = Request.from_body(body, "openai-responses").translate("anthropic")
    assert again.body["messages"][1]["content"] == answer["content"]
