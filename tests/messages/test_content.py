import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import Message, blocks, normalize
from tests import made_up
from tests.helpers import through_json

PNG = {"type": "image", "mime_type": "image/png", "base64": "QUJD"}
PDF = {"type": "file", "mime_type": "application/pdf", "base64": "QUJD"}
LINKED = {"type": "image", "url": "https://a/b.png"}
FILED = {"type": "file", "file_id": "f1"}
NOTE = {"type": "text-plain", "mime_type": "text/plain", "text": "hi"}
TEXT = {"type": "text", "text": "hi"}
CALL = {"type": "tool_call", "id": "c", "name": "f", "args": {"a": 1}}
THOUGHT = {"type": "reasoning", "reasoning": "hm", "extras": {"signature": "s"}}
RESULT = {"type": "server_tool_result", "tool_call_id": "w", "status": "success"}
SPELLINGS = [
    ("hi", TEXT),
    ({"type": "image_url", "image_url": {"url": "DATA:Image/PNG;Base64,QUJD"}}, PNG),
    ({"type": "image_url", "image_url": "https://a/b.png"}, LINKED),
    (
        {"type": "image_url", "image_url": {"url": "https://a/b.png", "detail": "low"}},
        LINKED | {"extras": {"detail": "low"}},
    ),
    (
        {"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}},
        {"type": "audio", "mime_type": "audio/wav", "base64": "QUJD"},
    ),
    (
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,QUJD", "filename": "a"}},
        PDF | {"extras": {"filename": "a"}},
    ),
    ({"type": "file", "file": {"file_id": "f1"}}, FILED),
    ({"type": "input_text", "text": "hi"}, TEXT),
    ({"type": "input_image", "image_url": "data:image/png;base64,QUJD"}, PNG),
    ({"type": "input_file", "file_url": "https://a/b.pdf"}, {"type": "file", "url": "https://a/b.pdf"}),
    ({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "hi"}]}, TEXT),
    ({"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a":1}'}, CALL),
    ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}}, PNG),
    ({"type": "document", "source": {"type": "file", "file_id": "f1"}}, FILED),
    ({"type": "document", "source": {"type": "text", "data": "hi"}, "title": "T"}, NOTE | {"title": "T"}),
    ({"type": "thinking", "thinking": "hm", "signature": "s"}, THOUGHT),
    ({"type": "tool_use", "id": "c", "name": "f", "input": {}, "partial_json": '{"a":1}', "index": 1}, CALL),
    ({"text": "hi"}, TEXT),
    ({"text": "hm", "thought": True, "thought_signature": "s"}, THOUGHT),
    ({"inline_data": {"mime_type": "image/png", "data": b"ABC"}}, PNG),
    (
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://v"}},
        {"type": "video", "mime_type": "video/mp4", "url": "gs://v"},
    ),
    ({"functionCall": {"id": "c", "name": "f", "args": {"a": 1}}}, CALL),
    ({"type": "function_call", "id": "c", "name": "f", "arguments": {"a": 1}}, CALL),
    ({"type": "document", "mime_type": "application/pdf", "data": "QUJD"}, PDF),
    ({"image": {"format": "png", "source": {"bytes": b"ABC"}}}, PNG),
    ({"document": {"format": "pdf", "name": "a", "source": {"bytes": "QUJD"}}}, PDF | {"extras": {"name": "a"}}),
    ({"toolUse": {"toolUseId": "c", "name": "f", "input": {"a": 1}}}, CALL),
    ({"reasoningContent": {"reasoningText": {"text": "hm", "signature": "s"}}}, THOUGHT),
    ({"type": "reasoning_content", "reasoning_content": {"text": "hm", "signature": "s"}}, THOUGHT),
    ({"type": "image", "mimeType": "image/png", "data": "QUJD"}, PNG),
    ({"type": "file", "fileId": "f1"}, FILED),
    ({"type": "server_tool_call_result", "toolCallId": "w", "status": "success"}, RESULT),
    ({"type": "image", "source_type": "base64", "mime_type": "image/png", "data": "QUJD"}, PNG),
    ({"type": "image", "source_type": "url", "url": "https://a/b.png"}, LINKED),
    (
        {"type": "file", "source_type": "id", "id": "f1", "metadata": {"filename": "a"}},
        FILED | {"extras": {"filename": "a"}},
    ),
    ({"type": "file", "source_type": "text", "text": "hi"}, NOTE),
    ({"type": "media", "mime_type": "image/png", "data": "QUJD"}, PNG),
    ({"type": "image", "url": "data:image/png;base64,QUJD"}, PNG),
    (
        {"type": "text", "text": "hi", "annotations": [], "phase": "final", "index": "lc_1"},
        TEXT | {"extras": {"phase": "final"}},
    ),
    (
        {"type": "web_search_call", "id": "w", "query": "q"},
        {"type": "server_tool_call", "id": "w", "name": "web_search", "args": {"query": "q"}},
    ),
    ({"type": "web_search_result", "id": "w", "urls": ["u"]}, RESULT | {"output": [{"url": "u"}]}),
]
UNKNOWN = [
    {"type": "novelty"},
    {"type": "text", "text": 5},
    {"type": ["x"]},
    {},
    {"type": "image", "source": 1},
    {"cachePoint": {}},
]


@pytest.mark.parametrize(
    ("given_block", "standard"), [*SPELLINGS, *((b, {"type": "non_standard", "value": b}) for b in UNKNOWN)], ids=str
)
def test_any_spelling_reads_as_the_standard_block(given_block, standard):
    content = [copy.deepcopy(given_block)]
    message = Message(content, "user")
    assert message.content_blocks == [standard]
    assert message.content == content
    assert content == [given_block]
    assert Message(message.content_blocks, "user") == through_json(message) == message
    assert Message([blocks.to_javascript(standard)], "user") == message


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
@given(st.data())
def test_an_answers_blocks_read_as_themselves_in_either_standard_spelling(dialect, data):
    made = normalize(data.draw(made_up.answers(dialect)).body).content_blocks
    assert Message(made).content_blocks == Message(list(map(blocks.to_javascript, made))).content_blocks == made


def test_a_stored_fragment_of_a_call_is_not_runnable():
    message = Message([{"type": "tool_call_chunk", "id": "c", "name": "f", "args": "{}"}])
    assert (message.tool_calls, len(message.invalid_tool_calls)) == ([], 1)


def test_text_is_the_text_alone_and_equality_ignores_spelling_and_metadata():
    assert Message(["h", THOUGHT, NOTE, {"type": "text", "text": "i"}]).text == "hi"
    assert Message("hi", metadata={"a": 1}, warnings=["w"]) == Message([TEXT]) != Message("hi", "user")


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("data:text/csv;charset=utf-8;base64,QUJD", ("text/csv", "QUJD")),
        ("data:,A%42C", ("text/plain", "QUJD")),
        ("data:image/png;base64,QQ%3D%3D", ("image/png", "QQ==")),
        ("https://a/data:,", None),
    ],
)
def test_parse_data_url(url, parts):
    assert blocks.parse_data_url(url) == parts


def test_is_data_block():
    assert list(map(blocks.is_data_block, (PNG, NOTE, FILED, TEXT, {"type": "image"}))) == [
        True,
        True,
        True,
        False,
        False,
    ]


def test_a_repr_shortens_media():
    assert len(repr(Message([{"type": "image", "base64": "A" * 10**6}]))) < 500


def test_a_copy_with_changes_shares_nothing_and_keeps_its_origin():
    message = Message([{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, "Secret."], id="1")
    copied = message.replace(id="2")
    copied.content_blocks.clear()
    redacted = message.replace(content=[message.content_blocks[0], "Gone."])
    assert (copied.id, message.id, message.text) == ("2", "1", "Secret.")
    assert (redacted.text, redacted.id, redacted.dialect) == ("Gone.", "1", "anthropic")
    with pytest.raises(TypeError, match="colour"):
        message.replace(colour="red")


def test_a_message_keeps_what_it_was_given_when_the_caller_changes_it():
    content = [{"type": "text", "text": "first"}]
    message = Message(content, "user")
    content[0]["text"] = "second"
    content.append("third")
    assert message.text == "first"


def test_to_dict_writes_only_what_opens_again():
    assert through_json(Message("When?", "user", id=42)).id == 42
    with pytest.raises(ValueError, match="'usage' has the wrong type"):
        Message("", usage={"input_tokens": 1}).to_dict()


def test_the_ai_sdks_reasoning_part_keeps_its_text():
    assert Message([{"type": "reasoning", "text": "Hm.", "state": "done"}]).reasoning == "Hm."
