"""Each of Anthropic's blocks, as it is read and as it goes back."""

import pytest

from blockfold import Message, UnsupportedContentError, to_request

CACHED = {"cache_control": {"type": "ephemeral"}}
LABELS = {"title": "T", "context": "C", "citations": {"enabled": True}}
PNG = {"mime_type": "image/png", "base64": "QUJD"}
PDF = {"mime_type": "application/pdf", "base64": "QUJD"}
WEB = {"type": "web_search_result_location", "encrypted_index": "e"}
PAGE = {"type": "page_location", "document_index": 0}
FOUND = {"type": "search_result_location", "source": "https://a"}
# The native block, and the standard one.
INPUT = [
    (
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}, **CACHED},
        {"type": "image", **PNG, "extras": CACHED},
    ),
    ({"type": "image", "source": {"type": "url", "url": "https://a"}}, {"type": "image", "url": "https://a"}),
    ({"type": "document", "source": {"type": "file", "file_id": "f"}}, {"type": "file", "file_id": "f"}),
    (
        {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": "QUJD"},
            **LABELS,
            **CACHED,
        },
        {"type": "file", **PDF, "extras": LABELS | CACHED},
    ),
    (
        {
            "type": "document",
            "source": {"type": "text", "media_type": "text/plain", "data": "a"},
            "title": "T",
            "context": "C",
        },
        {"type": "text-plain", "mime_type": "text/plain", "text": "a", "title": "T", "context": "C"},
    ),
]
CALL = {"id": "1", "input": {"n": 1}}
STANDARD_CALL = {"id": "1", "args": {"n": 1}}
OUTPUT = [
    ({"type": "redacted_thinking", "data": "d"}, {"type": "reasoning", "extras": {"redacted_content": "d"}}),
    (
        {"type": "tool_use", "name": "f", **CALL, **CACHED},
        {"type": "tool_call", "name": "f", **STANDARD_CALL, "extras": CACHED},
    ),
    (
        {"type": "server_tool_use", "name": "bash_code_execution", **CALL},
        {
            "type": "server_tool_call",
            "name": "code_interpreter",
            **STANDARD_CALL,
            "extras": {"name": "bash_code_execution"},
        },
    ),
    (
        {"type": "mcp_tool_use", "name": "f", "server_name": "s", **CALL},
        {
            "type": "server_tool_call",
            "name": "remote_mcp",
            **STANDARD_CALL,
            "extras": {"tool_name": "f", "server_name": "s"},
        },
    ),
    *(
        (
            {"type": "mcp_tool_result", "tool_use_id": "1", "content": "c", "is_error": status == "error"},
            {
                "type": "server_tool_result",
                "tool_call_id": "1",
                "status": status,
                "output": "c",
                "extras": {"block_type": "mcp_tool_result"},
            },
        )
        for status in ("error", "success")
    ),
    *(
        (
            {"type": "text", "text": "a", "citations": [own | named | {"cited_text": "q"}]},
            {
                "type": "text",
                "text": "a",
                "annotations": [{"type": "citation", **url, "title": "T", "cited_text": "q", "extras": own}],
            },
        )
        for own, named, url in (
            (WEB, {"url": "https://a", "title": "T"}, {"url": "https://a"}),
            (PAGE, {"document_title": "T"}, {}),
            (FOUND, {"title": "T"}, {"url": "https://a"}),
        )
    ),
]


def sent(blocks, role, **fields):
    return to_request([Message(blocks, role, **fields)], "anthropic")["messages"][0]["content"]


@pytest.mark.parametrize(("native", "standard"), INPUT)
def test_input_is_read_and_goes_from_any_spelling(native, standard):
    assert Message([native], "user").content_blocks == [standard]
    assert sent([native], "user") == sent([standard], "user") == [native]


@pytest.mark.parametrize(("native", "standard"), OUTPUT)
def test_output_is_read_and_goes_back_as_it_came(native, standard):
    assert Message([native]).content_blocks == [standard]
    assert sent([standard], "assistant", dialect="anthropic") == [native]


@pytest.mark.parametrize(
    ("block", "role"),
    [
        ({"type": "audio", "url": "https://a"}, "user"),
        ({"type": "video", "url": "https://a"}, "user"),
        ({"type": "image", **PDF}, "user"),
        ({"type": "file", **PNG}, "user"),
    ],
)
def test_media_that_anthropic_does_not_read_is_refused(block, role):
    with pytest.raises(UnsupportedContentError, match=block["type"]):
        sent([block], role)


def test_a_source_that_a_gateway_made_up_is_not_sent():
    pages = [{"type": "web_search_result", "encrypted_content": value} for value in ("RW5j", "blockfold", "a — b")]
    block = {"type": "web_search_tool_result", "tool_use_id": "1", "content": pages}
    assert sent([block], "assistant")[0]["content"] == [pages[0], pages[2]]
