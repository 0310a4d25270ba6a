"""Requests against the SDKs' types, and against requests that the providers accepted."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import Message, UnsupportedContentError, normalize, to_request
from tests import made_up
from tests.helpers import through_json, whole
from tests.integration.corpus import CORPUS, load, name_of, needs_corpus
from tests.integration.sdk_types import request_faults
from tests.made_up.parts import Audio, Image, Unknown

every_dialect = pytest.mark.parametrize("dialect", made_up.DIALECTS)
CALL = {"type": "tool_call", "id": "c1", "name": "f", "args": {}}
ONE_TEXT = {"type", "text"}


@every_dialect
def test_the_type_check_can_fail(dialect):
    broken = [{"role": 7, "content": [{"type": "text"}]}]
    assert request_faults(dialect, dict.fromkeys(to_request([], dialect), broken))


@every_dialect
@given(st.data())
def test_an_answer_makes_a_valid_request_in_every_dialect(dialect, data):
    parts = [
        part for part in data.draw(made_up.answers(dialect)).parts if not isinstance(part, (Unknown, Image, Audio))
    ]
    message = normalize(made_up.write(dialect, parts).body)
    results = [
        Message("ok", "tool", tool_call_id=call["id"], is_error=data.draw(st.booleans())) for call in message.tool_calls
    ]
    for target in made_up.DIALECTS:
        fields = to_request([Message("S", "system"), Message("Q", "user"), message, *results], target, sdk=True)
        found = request_faults(target, fields)
        # OpenAI's types lack the fields of compatible servers, and the made-up search results are not Google's.
        assert [
            fault for fault in found if not re.search(r"\.(reasoning_details|result\[\d\]\.url): unknown", fault)
        ] == []


@every_dialect
@pytest.mark.parametrize("role", ["user", "tool"])
def test_media_makes_a_valid_request(dialect, role):
    kinds = {
        "image": "image/png",
        "audio": "audio/wav",
        "video": "video/mp4",
        "file": "application/pdf",
        "text-plain": "text/plain",
    }
    sent = 0
    for kind, mime_type in kinds.items():
        for source in (
            {"base64": "QUJD"},
            {"url": "https://example.com/a"},
            {"url": "s3://b/a"},
            {"file_id": "files/a"},
        ):
            message = Message(["See:", {"type": kind, "mime_type": mime_type, **source}], role, tool_call_id="c1")
            try:
                fields = to_request([Message([CALL]), message], dialect, sdk=True)
            except UnsupportedContentError:
                continue
            sent += 1
            assert request_faults(dialect, fields) == []
    assert sent >= 2


@pytest.mark.parametrize(
    ("item", "result"),
    [
        ({"type": "custom_tool_call", "name": "sql", "input": "select 1"}, "1"),
        ({"type": "shell_call", "status": "completed", "action": {"commands": ["ls"]}}, "a.txt"),
        (
            {
                "type": "local_shell_call",
                "status": "completed",
                "action": {"type": "exec", "command": ["ls"], "env": {}},
            },
            "a.txt",
        ),
        (
            {
                "type": "apply_patch_call",
                "status": "completed",
                "operation": {"type": "create_file", "path": "a", "diff": ""},
            },
            "ok",
        ),
        ({"type": "tool_search_call", "status": "completed", "execution": "client", "arguments": {"goal": "g"}}, "[]"),
        (
            {"type": "computer_call", "status": "completed", "action": {"type": "wait"}, "pending_safety_checks": []},
            [{"type": "image", "mime_type": "image/png", "base64": "QUJD"}],
        ),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_each_kind_of_responses_call_goes_back_with_its_own_kind_of_output(item, result):
    item = item | {"id": "i", "call_id": "c"}
    message = normalize({"object": "response", "output": [item]})
    fields = to_request([message, Message(result, "tool", tool_call_id="c")], "openai-responses")
    assert fields["input"][0] == item
    assert fields["input"][1]["type"].startswith(item["type"].removesuffix("_call"))
    assert request_faults("openai-responses", fields) == []


def canonical(value, key=""):
    """One spelling for what the APIs take in several, without empty fields."""
    if isinstance(value, dict):
        fields = {re.sub(r"_(.)", lambda match: match[1].upper(), k): canonical(v, k) for k, v in value.items()}
        return {k: v for k, v in fields.items() if v not in (None, "", [], {}, False)}
    if isinstance(value, list):
        items = [item for item in map(canonical, value) if item != {"type": "text"}]
        is_one_text = key in ("content", "output") and len(items) == 1 and items[0].keys() <= ONE_TEXT
        return items[0]["text"] if is_one_text else items
    if key == "arguments" and isinstance(value, str):
        return canonical(json.loads(value))
    if not isinstance(value, str):
        return value
    # One source project turns curly quotes and dashes into ASCII, and Google's SDK writes URL-safe base64.
    return re.sub(r"[^A-Za-z0-9]", "", value.replace("\u2026", "")) if key != "type" else value


def lacking(accepted, ours, where=""):
    """The places where the accepted request has something that ours has not."""
    if isinstance(accepted, dict) and isinstance(ours, dict):
        return [place for key in accepted for place in lacking(accepted[key], ours.get(key), f"{where}.{key}")]
    if isinstance(accepted, list) and isinstance(ours, list) and len(accepted) == len(ours):
        return [place for pair in zip(accepted, ours, strict=True) for place in lacking(*pair, where)]
    return [] if accepted == ours else [where]


# What the recorded clients sent that the provider had not: a constant, ids of their own, or changed content.
DIFFERENCES = {
    "ollama/": {".toolCalls.type"},
    "gemini/pai-multimodal": {".parts.functionCall.id"},
    "cohere/rubyllm-chat-with-extended-thinking": {".content"},  # It left the thinking out.
    "openai-responses/pai-openai-native-tool-search": {".arguments.queries"},  # It renamed `paths`.
    "openai-responses/pai-openai-responses-code-execution": {".content"},  # It left the annotations out.
    # These kept the encrypted content of the done event, and not of the terminal one.
    "openai-responses/pai-openai-responses-model-web-search": {".encryptedContent"},
    "openai-responses/pai-openai-responses-compact": {".encryptedContent"},
}


def accepted_requests(suffixes):
    return [
        pytest.param(path, id=name_of(path))
        for path in sorted(CORPUS.glob("requests/*/*"))
        if len(path.suffixes) == suffixes
    ]


@needs_corpus
@pytest.mark.parametrize("path", accepted_requests(1))
def test_the_assistant_turn_holds_what_the_provider_accepted(path):
    case, dialect = load(path), path.parent.name
    response = case["response"]
    message = whole((CORPUS / response).read_bytes() if isinstance(response, str) else response).message
    ((field, ours),) = to_request([through_json(message)], dialect).items()
    accepted, ours = canonical(case["next_request"][field]), canonical(ours)
    candidates = (accepted[at : at + len(ours)] for at in range(len(accepted) - len(ours) + 1))
    places = min((lacking(turn, ours) for turn in candidates if turn[0].get("role") == ours[0].get("role")), key=len)
    assert set(places) <= next(
        (known for start, known in DIFFERENCES.items() if name_of(path).startswith(start)), set()
    )


@needs_corpus
@pytest.mark.parametrize("path", accepted_requests(2))
def test_accepted_media_reads_as_standard_blocks_and_goes_back_whole(path):
    request, dialect = load(path)["request"], path.parent.name
    field = next(field for field in ("messages", "input", "contents") if field in request)
    key = "parts" if dialect == "gemini" else "content"
    contents = [turn[key] for turn in request[field] if turn.get("role") == "user" and isinstance(turn[key], list)]
    parts = [
        part.get("toolResult") or part.get("function_response") or part for content in contents for part in content
    ]
    results = [part.get(key) for part in parts]
    kinds = set()
    for content in [*contents, *(result for result in results if isinstance(result, list))]:
        message = through_json(Message(content, "user", dialect=dialect))
        kinds |= {block["type"] for block in message.content_blocks}
        (sent,) = to_request([message], dialect)[field]
        # A tool result's lone document is sent as a user message here, where Bedrock wants a text beside it.
        own = sent[key]
        if isinstance(own, list):
            own = [part for part in own if part != {"text": "See the attached document."}]
        assert lacking(canonical(content, key), canonical(own, key)) == []
    assert kinds & {"image", "audio", "video", "file", "text-plain"}
