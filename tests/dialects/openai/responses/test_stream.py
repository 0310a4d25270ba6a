import pytest

from blockfold import ProviderError, TruncatedStreamError, normalize, to_request
from tests.helpers import decode, sse, whole


def event(kind, index=0, **fields):
    return {"type": f"response.{kind}", "output_index": index, **fields}


def body(*output, status="completed", **fields):
    return {"id": "r", "object": "response", "status": status, "output": list(output), **fields}


def terminal(*output, status="completed", **fields):
    return {"type": f"response.{status}", "response": body(*output, status=status, **fields)}


def message(text, **fields):
    return {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
        **fields,
    }


def deltas(kind, *pieces, **fields):
    return [event(f"{kind}.delta", delta=piece, **fields) for piece in pieces]


@pytest.mark.parametrize(
    ("closing", "fragment", "warns"), [("abc", {"text": "c"}, 0), ("xy", {"text": "xy", "replace": True}, 1)]
)
def test_a_closing_event_adds_the_rest_or_replaces(closing, fragment, warns):
    outcome = whole(*deltas("output_text", "ab"), event("output_text.done", text=closing), terminal())
    assert fragment.items() <= outcome.chunks[1].content_blocks[0].items()
    assert (outcome.message.text, len(outcome.message.warnings)) == (closing, warns)


def test_the_terminal_event_does_not_change_text_that_has_finished():
    result = whole(event("output_item.done", item=message("a")), terminal(message("b"))).message
    assert (result.text, len(result.warnings)) == ("a", 1)


def test_encrypted_content_is_never_the_added_one_and_ends_as_the_terminal_one():
    def item(secret):
        return {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": secret}

    added = event("output_item.added", item=item("added"))
    assert decode(added).blocks == []
    outcome = whole(added, event("output_item.done", item=item("done")), terminal(item("last")))
    assert [block["extras"]["encrypted_content"] for block in (*outcome.finished, *outcome.blocks)] == ["done", "last"]


def test_a_reasoning_item_makes_a_block_for_each_part_with_its_extras_on_the_first():
    parts = {
        "summary": [{"type": "summary_text", "text": text} for text in "ab"],
        "content": [{"type": "reasoning_text", "text": "c"}],
    }
    item = {"type": "reasoning", "id": "rs", "encrypted_content": "e", **parts}
    events = [*deltas("reasoning_text", "c"), *deltas("reasoning_summary_text", "a", summary_index=4)]
    result = whole(*events, *deltas("reasoning_summary_text", "b", summary_index=9), terminal(item)).message
    assert result == normalize(body(item))
    assert [block.get("extras") for block in result.content_blocks] == [
        {"encrypted_content": "e"},
        None,
        {"block_type": "reasoning_text"},
    ]
    assert to_request([result], "openai-responses") == {"input": [item]}


def test_an_item_that_is_only_in_the_terminal_event_takes_its_place_in_the_order():
    output = [{"type": "reasoning", "id": "rs", "summary": []}, message("a"), {"type": "novelty"}]
    assert whole(event("output_item.done", item=message("a")), terminal(*output)).message == normalize(body(*output))


def test_a_server_call_is_announced_when_it_starts():
    (chunk,) = decode(event("output_item.added", item={"type": "web_search_call", "id": "ws"})).chunks
    assert [(block["type"], block["name"]) for block in chunk.content_blocks] == [
        ("server_tool_call_chunk", "web_search")
    ]


PLAIN_TEXT_CALLS = [
    ("custom_tool_call_input", lambda text: {"type": "custom_tool_call", "name": "sql", "input": text}),
    (
        "apply_patch_call_operation_diff",
        lambda text: {"type": "apply_patch_call", "operation": {"diff": text, "path": "p"}},
    ),
    ("shell_call_command", lambda text: {"type": "shell_call", "action": {"timeout_ms": 5, "commands": [text]}}),
]


@pytest.mark.parametrize(("status", "kind"), [("completed", "tool_call"), ("incomplete", "invalid_tool_call")])
@pytest.mark.parametrize(("name", "make"), PLAIN_TEXT_CALLS)
def test_plain_text_deltas_stream_as_escaped_json_and_a_cut_one_is_invalid(name, make, status, kind):
    pieces = ["a", "b", '"c"', "\n\\", "d"]
    item = make("".join(pieces)) | {"call_id": "c", "status": status}
    opening = event("output_item.added", item=make("") | {"call_id": "c"})
    outcome = whole(
        sse(opening, *deltas(name, *pieces), event("output_item.done", item=item), terminal(item, status=status))
    )
    assert outcome.message == normalize(body(item, status=status))
    assert (outcome.blocks[0]["type"], outcome.message.warnings) == (kind, [])


def test_several_shell_commands_stream_as_one_list():
    item = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls", "pwd"]}}
    events = [
        *deltas("shell_call_command", "l", "s", command_index=0),
        *deltas("shell_call_command", "pwd", command_index=1),
    ]
    result = whole(*events, terminal(item)).message
    assert (result.tool_calls[0]["args"], result.warnings) == ({"commands": ["ls", "pwd"]}, [])


@pytest.mark.parametrize(
    ("item", "blocks"),
    [
        (
            {"type": "file_search_call", "queries": ["q"], "results": [{"text": "t"}]},
            ["server_tool_call file_search", "server_tool_result success"],
        ),
        (
            {"type": "mcp_call", "name": "n", "arguments": "{}", "error": "no"},
            ["server_tool_call remote_mcp", "server_tool_result error"],
        ),
        ({"type": "tool_search_call", "execution": "server", "arguments": {}}, ["server_tool_call tool_search"]),
        ({"type": "tool_search_call", "execution": "client", "arguments": {}}, ["tool_call tool_search"]),
        (
            {"type": "shell_call", "action": {}, "environment": {"type": "container_reference"}},
            ["server_tool_call shell"],
        ),
        ({"type": "computer_call", "action": {"type": "wait"}}, ["tool_call computer"]),
        (
            {"type": "custom_tool_call", "call_id": "xs_call_1", "name": "x_user_search", "input": "{}"},
            ["server_tool_call x_search", "server_tool_result success"],
        ),
        ({"type": "mcp_approval_request", "name": "n"}, ["non_standard None"]),
    ],
)
def test_only_calls_that_the_client_must_run_are_tool_calls(item, blocks):
    made = normalize(body(item | {"id": "i"})).content_blocks
    assert [f"{block['type']} {block.get('name') or block.get('status')}" for block in made] == blocks


def test_an_image_preview_is_replaced_without_a_warning():
    preview = event("image_generation_call.partial_image", partial_image_b64="QUJD", partial_image_index=0)
    result = whole(preview, preview, terminal({"type": "image_generation_call", "id": "i", "result": "/9j/"})).message
    assert (result.content_blocks, result.warnings) == (
        [{"type": "image", "id": "i", "mime_type": "image/jpeg", "base64": "/9j/"}],
        [],
    )


def test_audio_pieces_join_whatever_their_padding():
    blocks = whole(*deltas("audio", "YQ==", "YmM=", "ZA=="), *deltas("audio.transcript", "h", "i"), terminal()).blocks
    assert blocks == [{"type": "audio", "base64": "YWJjZA==", "extras": {"transcript": "hi"}}]


def test_a_call_that_the_token_limit_left_open_is_invalid():
    opening = event("output_item.added", item={"type": "function_call", "call_id": "c", "name": "f", "arguments": ""})
    result = whole(opening, terminal(status="incomplete", incomplete_details={"reason": "max_output_tokens"})).message
    assert (result.finish_reason, result.tool_calls, len(result.invalid_tool_calls)) == ("length", [], 1)


def test_a_failed_response_raises_and_keeps_its_output():
    result, _, error = decode(
        terminal(message("a"), status="failed", error={"code": "server_error", "message": "boom"})
    )
    assert (type(error), error.code, error.retryable, result.text) == (ProviderError, "server_error", True, "a")


def test_a_background_response_that_is_still_running_is_not_complete():
    with pytest.raises(TruncatedStreamError, match="still queued"):
        normalize(body(status="queued"))


CUSTOM = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": "sh", "input": "rm /tmp/"}
CUSTOM_SO_FAR = (event("output_item.added", item=CUSTOM | {"input": ""}), *deltas("custom_tool_call_input", "rm /tmp/"))


@pytest.mark.parametrize(("status", "kind"), [("completed", "tool_call"), ("incomplete", "invalid_tool_call")])
@pytest.mark.parametrize("item", [CUSTOM, CUSTOM | {"status": "in_progress"}], ids=["no status", "in progress"])
def test_free_text_that_nothing_has_ended_is_whole_only_in_a_completed_response(item, status, kind):
    done = [event("output_item.done", item=item)] if "status" in item else []
    assert decode(*CUSTOM_SO_FAR, *done).finished == []
    streamed = whole(*CUSTOM_SO_FAR, *done, terminal(item, status=status)).message
    assert streamed == normalize(body(item, status=status))
    assert ([block["type"] for block in streamed.content_blocks], streamed.warnings) == ([kind], [])


def test_a_failed_response_does_not_finish_free_text():
    assert decode(*CUSTOM_SO_FAR, terminal(CUSTOM, status="failed")).message.tool_calls == []


def test_a_later_item_shows_that_free_text_was_whole():
    assert normalize(body(CUSTOM, message("a"), status="incomplete")).tool_calls[0]["args"] == {"input": "rm /tmp/"}


def test_unknown_fields_of_a_summary_part_go_back_to_it():
    item = {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "a", "new": 1}]}
    assert to_request([normalize(body(item))], "openai-responses") == {"input": [item]}
