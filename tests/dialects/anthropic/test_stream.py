import pytest

from blockfold import normalize
from tests.helpers import decode, whole

CALL = {"type": "tool_use", "id": "t", "name": "f", "input": {}}


def start(block, index=0):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(kind, index=0, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", **fields}}


def stop(index=0):
    return {"type": "content_block_stop", "index": index}


def ending(reason="end_turn", **fields):
    return {"type": "message_delta", "delta": {"stop_reason": reason, **fields}}


def body(*content, reason="end_turn"):
    return {"type": "message", "content": list(content), "stop_reason": reason}


@pytest.mark.parametrize(
    ("reason", "kind"), [("tool_use", "tool_call"), ("pause_turn", "tool_call"), ("max_tokens", "invalid_tool_call")]
)
def test_a_call_with_no_input_waits_for_the_stop_reason(reason, kind):
    assert decode(start(CALL), stop()).finished == []
    message = whole(start(CALL), stop(), ending(reason)).message
    assert message == normalize(body(CALL, reason=reason))
    assert message.content_blocks[0]["type"] == kind


def test_a_later_block_shows_that_a_call_with_no_input_was_whole():
    assert decode(start(CALL), stop(), start({"type": "text", "text": ""}, 1)).message.tool_calls[0]["args"] == {}


def test_deltas_take_the_place_of_an_input_in_the_opening_event():
    events = [start(CALL | {"input": {"a": 1}}), delta("input_json", partial_json='{"a": 1}'), stop(), ending()]
    assert whole(*events).message.tool_calls[0]["args"] == {"a": 1}


def test_a_split_signature_is_sent_once_and_whole():
    chunks = whole(delta("signature", signature="ab"), delta("signature", signature="cd"), stop(), ending()).chunks
    assert [block["extras"] for chunk in chunks for block in chunk.content_blocks if "extras" in block] == [
        {"signature": "abcd"}
    ]


def test_unknown_blocks_and_fields_are_kept():
    events = [start({"type": "novel_use", "input": {}}), delta("input_json", partial_json='{"a":1}'), stop()]
    assert whole(*events, start({"type": "text", "text": "a", "mood": "calm"}, 1), ending()).blocks == [
        {"type": "non_standard", "value": {"type": "novel_use", "input": {"a": 1}}},
        {"type": "text", "text": "a", "extras": {"mood": "calm"}},
    ]


def test_a_compaction_gets_its_deltas():
    events = [
        start({"type": "compaction", "content": None}),
        delta("compaction", content="so far", encrypted_content="e"),
        stop(),
    ]
    assert whole(*events, ending()).message == normalize(
        body({"type": "compaction", "content": "so far", "encrypted_content": "e"})
    )


def test_a_fallback_changes_the_model():
    opening = {"type": "message_start", "message": {"id": "m", "model": "first"}}
    assert whole(opening, start({"type": "fallback", "to": {"model": "second"}}), ending()).message.model == "second"


def test_a_refusal_has_its_explanation_as_a_block():
    message = whole(ending("refusal", stop_details={"explanation": "No.", "category": "cyber"})).message
    assert (message.finish_reason, message.content_blocks) == (
        "refusal",
        [{"type": "refusal", "refusal": "No.", "extras": {"category": "cyber"}}],
    )


def test_server_tools_get_the_standard_names_and_a_status():
    use = {"type": "server_tool_use", "id": "s", "name": "bash_code_execution", "input": {"command": "ls"}}
    failure = {"type": "bash_code_execution_tool_result", "tool_use_id": "s", "content": {"error_code": "unavailable"}}
    mcp = {"type": "mcp_tool_use", "id": "m", "name": "echo", "server_name": "box", "input": {}}
    call, result, remote = normalize(body(use, failure, mcp)).content_blocks
    assert (call["name"], call["extras"], result["status"]) == (
        "code_interpreter",
        {"name": "bash_code_execution"},
        "error",
    )
    assert (remote["name"], remote["extras"]) == ("remote_mcp", {"tool_name": "echo", "server_name": "box"})


def test_a_second_message_leaves_the_first_ones_open_call_invalid():
    first, second = ({"type": "message_start", "message": {"id": name}} for name in "ab")
    outcome = decode(first, start(CALL), second, start(CALL | {"id": "u"}), stop(), ending())
    assert ([block["type"] for block in outcome.blocks], outcome.message.id) == (["invalid_tool_call"], "a")
    assert "second response" in str(outcome.error)


def test_a_second_signature_on_a_reused_index_is_a_block_of_its_own():
    events = [step for name in "ab" for step in (delta("signature", signature=name), stop())]
    assert [block["extras"]["signature"] for block in whole(*events, ending()).blocks] == ["a", "b"]


def test_anthropics_usage_counts_a_compaction():
    last = {"input_tokens": 6, "output_tokens": 2}
    iterations = [{"type": "compaction", "input_tokens": 600, "output_tokens": 5}, {"type": "message", **last}]
    assert normalize({"content": [], "stop_reason": "end_turn", "usage": last | {"iterations": iterations}}).usage == {
        "input_tokens": 606,
        "output_tokens": 7,
        "total_tokens": 613,
        "input_token_details": {"compaction": 600},
        "output_token_details": {"compaction": 5},
    }


def test_an_anthropic_call_finishes_at_a_stop_whose_index_never_started():
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c", "name": "f"}}
    delta = {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}}
    chunks = whole(start, delta, {"type": "content_block_stop", "index": 1}, {"type": "message_stop"}).chunks
    assert [(len(chunk.finished), chunk.finish_reason) for chunk in chunks[2:4]] == [(1, None), (0, "tool_call")]
