"""Calls of a Responses client's custom tools, from a provider that has only functions."""

from blockfold import Request, normalize, to_response
from tests import made_up
from tests.made_up.parts import Call, Thought


def test_a_custom_call_keeps_a_short_id_and_its_signature_still_comes_back():
    """Codex refuses to run a script whose call has an id of more than 256 bytes."""
    body = {"input": [{"role": "user", "content": "Run it."}], "tools": [{"type": "custom", "name": "exec"}]}
    sent = Request.from_body(body, "openai-responses").translate("anthropic")
    answer = made_up.write("anthropic", [Thought("A script.", "c2lnbmVk"), Call("exec", {"input": "1 + 1"})]).body
    output = to_response(normalize(answer, transforms=[sent.restore]), "openai-responses")["output"]
    assert (output[-1]["type"], output[-1]["call_id"]) == ("custom_tool_call", answer["content"][1]["id"])

    body["input"] += [*output, {"type": "custom_tool_call_output", "call_id": output[-1]["call_id"], "output": "2"}]
    again = Request.from_body(body, "openai-responses").translate("anthropic")
    assert again.body["messages"][1]["content"] == answer["content"]
