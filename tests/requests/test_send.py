"""`Request.send`, a request's messages in any form, and a typed answer."""

import json
import pickle

import pytest

from blockfold import (
    Discard,
    InvalidDataError,
    Message,
    Request,
    Run,
    TruncatedStreamError,
    UnsupportedContentError,
    fake_stream,
    to_request,
    ui,
)
from blockfold.transforms import Markup
from tests.helpers import replay, through_json
from tests.ui.test_responses import events_of

TIDE = {"name": "sea.tide", "parameters": {"type": "object", "properties": {"days": {"type": "integer"}}}}
PORTS = {"type": "object", "properties": {"ports": {"type": "array", "items": {"type": "string"}}}}


def answering(answer):
    return lambda **body: replay(fake_stream(answer, "openai-chat").splitlines(keepends=True), pause=0)


def writes_markup(count=1):
    def create(*, model, messages, tools, **rest):
        name = tools[0]["function"]["name"]
        written = (
            f"<tool_call><function={name}><parameter=days>{n}</parameter></function></tool_call>" for n in range(count)
        )
        return fake_stream("".join(written), "openai-chat")

    return create


def test_messages_may_be_strings_and_dicts():
    made = {"id": "1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    chat = [
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "tool", "content": "Noon.", "tool_call_id": "1"},
    ]
    request = Request([*chat, "And Oban?"], system="Be brief.", model="m")
    sent = request.translate("openai-chat").body["messages"]
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool", "user"]
    assert sent[2]["tool_calls"] == [made] and pickle.loads(pickle.dumps(request)) == request
    assert request.replace(messages="Hi.").translate("openai-chat").body["messages"][0]["content"] == "Be brief."
    with pytest.raises(InvalidDataError, match="'role' and 'content'"):
        Request([{"text": "When?"}])


def test_a_question_with_no_role_gets_a_warning():
    (warning,) = Request([Message("When?")], model="m").translate("openai-chat").warnings
    assert '"user"' in warning


def test_markup_knows_the_tools_and_the_answer_has_the_requests_names_and_warnings():
    request = Request(["When?"], model="m", tools=[TIDE], top_k=3)
    message = request.send_sync(writes_markup(), "openai-chat", transforms=[Markup("qwen3-coder")]).collect()
    assert [(call["name"], call["args"]) for call in message.tool_calls] == [("sea.tide", {"days": 0})]
    assert message.warnings == request.translate("openai-chat").warnings != []


@pytest.mark.parametrize(
    ("settings", "runnable"), [({}, 2), ({"tool_choice": "none"}, 0), ({"parallel_tool_calls": False}, 1)]
)
def test_markup_keeps_to_the_requests_choice(settings, runnable):
    request = Request(["When?"], model="m", tools=[TIDE], **settings)
    message = request.send_sync(writes_markup(2), "openai-chat", transforms=[Markup("qwen3-coder")]).collect()
    assert (len(message.tool_calls), len(message.invalid_tool_calls)) == (runnable, 2 - runnable)


def test_a_function_that_always_streams_is_not_told_to_and_the_model_is_the_requests_if_none_is_named():
    def create(*, model, messages):
        return [{"choices": [{"delta": {"content": "Noon."}, "finish_reason": "stop"}]}]

    assert Request(["When?"], model="m").send_sync(create, "openai-chat").collect().model == "m"


@pytest.mark.parametrize("there", ["vercel", "ag_ui"])
@pytest.mark.parametrize("text", ['{"ports": ["Brest", "Oban"]}', 'Here:\n```json\n{"ports": ["Brest", "Oban"]}\n```'])
async def test_a_typed_answer_is_data_on_the_page_and_text_for_the_provider(there, text):
    run = Run([Request(["Where?"], model="m", schema=PORTS).send(answering(text), "openai-chat")])
    options = {"thread_id": "t", "run_id": "r"} if there == "ag_ui" else {}
    events = await events_of(getattr(ui, there)(run, **options))
    values = [
        event.get("data") or event.get("content")
        for event in events
        if "answer" in (event["type"][5:], event.get("activityType"))
    ]
    assert len(values) > 2 and values[-1] == run.messages[0].parse() == {"ports": ["Brest", "Oban"]}
    assert not [event for event in events if "delta" in event]

    stored = list(map(through_json, run.messages))
    assert json.dumps(stored[0].to_dict()).count("Oban") == 1
    page = getattr(ui, f"to_{there}")(stored)
    shown = page[0]["parts"][1]["data"] if there == "vercel" else page[0]["content"]
    assert shown == values[-1]
    assert to_request(getattr(ui, f"from_{there}")(page), "openai-chat")["messages"][0]["content"] == text


@pytest.mark.parametrize("words", ["3 ports to look up.", "[1] Let me look it up."])
async def test_the_words_before_a_call_stay_text_in_a_typed_step(words):
    answer = Message([words, {"type": "tool_call", "id": "c", "name": "tide", "args": {}}])
    run = Run([Request(["Where?"], model="m", schema=PORTS).send(answering(answer), "openai-chat")])
    events = await events_of(ui.vercel(run))
    assert [event["delta"] for event in events if event["type"] == "text-delta"] == [words]
    assert ui.from_vercel(ui.to_vercel(run.messages)) == run.messages


@pytest.mark.parametrize(
    ("message", "kind", "words"),
    [
        (Message('{"a": 1}', finish_reason="length"), TruncatedStreamError, "cut off"),
        (Message("12", complete=False), TruncatedStreamError, "cut off"),
        (Message([{"type": "refusal", "refusal": "No."}]), InvalidDataError, "refused"),
        (Message("At noon."), InvalidDataError, "no JSON"),
        (Message('{"a": 1} and {"a": 2}'), InvalidDataError, "no JSON"),
        (Message('```json\n{"a": NaN}\n```'), InvalidDataError, "no JSON"),
    ],
)
def test_parse_says_why_an_answer_has_no_json(message, kind, words):
    with pytest.raises(kind, match=words) as caught:
        message.parse()
    assert caught.value.partial is message


def test_parse_reads_json_as_models_write_it():
    assert Message('\ufeff\r\n{"n": 123456789012345678901, "code": "```"}\r\n').parse()["n"] == 123456789012345678901
    assert Message('Sure.\r\n```JSON\r\n{"code": "```"}\r\n```\r\nDone.').parse() == {"code": "```"}


@pytest.mark.parametrize("before", ["```\nls -l\n```", "Use ``` for code."])
def test_parse_finds_a_labelled_fence_after_another(before):
    assert Message(f'{before}\n```json\n{{"a": 1}}\n```').parse() == {"a": 1}


def test_parse_passes_over_commentary():
    phases = {"commentary": "Let me see.", "final_answer": '{"a": 1}'}
    blocks = [{"type": "text", "text": text, "extras": {"phase": phase}} for phase, text in phases.items()]
    assert Message(blocks).parse() == {"a": 1}


def test_a_dicts_speaker_and_images_go_on_and_its_other_fields_are_named():
    said = {"role": "user", "name": "Ann", "content": "What is this?", "images": ["iVBORw0KGgo="], "mood": "calm"}
    sent = Request([said], model="m").translate("openai-chat")
    (message,) = sent.body["messages"]
    assert (message["name"], message["content"][1]["image_url"]["url"]) == ("Ann", "data:image/png;base64,iVBORw0KGgo=")
    assert sent.warnings == ["'mood' of a user message was dropped: it is no field of a message."]
    with pytest.raises(InvalidDataError, match="read a file"):
        Request([said | {"images": ["tides.png"]}])


async def test_a_request_that_cannot_be_translated_fails_in_a_step_of_its_own():
    film = Message([{"type": "video", "mime_type": "video/mp4", "base64": "QUJD"}], "user")

    async def turn():
        yield Message("Let me see.")
        with pytest.raises(UnsupportedContentError):
            yield Request([film], model="m").send(answering("-"), "openai-chat")
        yield Discard()

    assert await Run(turn()).collect() == [Message("Let me see.")]
