import json
import pickle

import pytest

from blockfold import Chunk, Discard, MalformedStreamError, Message, Run, merge, normalize, to_request, ui
from blockfold._chunks.stored import FORMAT_VERSION
from blockfold._runs.items import item_of
from tests.helpers import DEMO, SAMPLES, chat_body, through_json, whole

VERSIONS = range(1, FORMAT_VERSION + 1)


def frozen(version):
    return json.loads((SAMPLES / "formats" / f"v{version}.json").read_bytes())


@pytest.mark.parametrize("version", VERSIONS)
def test_every_format_version_opens_whole(version):
    stored = frozen(version)
    question, answer, result, *_ = messages = list(map(Message.from_dict, stored["messages"]))
    assert (question.content[1]["type"], question.content_blocks[1]["base64"]) == ("image_url", "QUJD")
    assert (answer.tool_calls[1]["args"], answer.usage["total_tokens"]) == ({"at": "12:30", "days": ["sat"]}, 42)
    assert (result.role, result.is_error, result.content) == ("tool", True, "No calendar.")
    assert merge(map(Chunk.from_dict, stored["chunks"])) == answer
    assert "c2lnbmVk" in json.dumps(to_request(messages, "anthropic"))


def test_the_format_does_not_change_without_a_new_version():
    stored = frozen(FORMAT_VERSION)
    assert [Message.from_dict(data).to_dict() for data in stored["messages"]] == stored["messages"]
    assert [Chunk.from_dict(data).to_dict() for data in stored["chunks"]] == stored["chunks"]


async def test_the_items_of_a_run_in_version_3_open_whole():
    records = frozen(3)["run"]
    items = list(map(item_of, records))
    assert [item.to_dict() for item in items] == records
    messages = await Run(items).collect()
    assert messages == list(map(Message.from_dict, frozen(3)["run_messages"]))
    assert "Low at noon." in str(ui.to_vercel(messages)) and "At n'" not in str(ui.to_vercel(messages))


def test_an_approval_and_a_pause_of_version_3_are_migrated():
    stored, old = frozen("3-turn"), pickle.loads((SAMPLES / "pickles" / "v3.pickle").read_bytes())
    for history in (list(map(Message.from_dict, stored["approved"])), old["approved"]):
        assert [call["name"] for call in ui.approved_calls(history)] == ["pay"]
        assert ui.approved_calls(list(map(through_json, history))) == ui.approved_calls(history)
    assert Message.from_dict(stored["paused"]).paused and old["paused"].paused
    assert (old["chunk"].paused, old["data"].transient) == (False, False)
    assert old["request"].replace(seed=8).translate("openai-chat").body["seed"] == 8


@pytest.mark.parametrize("field", [{"approved": ["1"]}, {"blockfold": {"approved": ["1"]}}])
def test_a_providers_field_is_no_approval_also_after_it_was_stored(field):
    calls = [{"id": "1", "function": {"name": "pay", "arguments": "{}"}}]
    answer = normalize(chat_body("tool_calls", tool_calls=calls) | field)
    for message in (answer, through_json(answer), pickle.loads(pickle.dumps(answer))):
        assert ui.approved_calls([message]) == [] and next(iter(field.values())) in message.metadata.values()


def test_all_that_version_4_adds_opens_whole():
    stored = frozen(4)
    assert [item_of(record).to_dict() for record in stored["run"]] == stored["run"]
    messages = list(map(Message.from_dict, stored["run_messages"]))
    assert [message.to_dict() for message in messages] == stored["run_messages"]
    assert (messages[0].paused, messages[-1].ending) == (True, "failed")
    kinds = [part["type"] for message in ui.to_vercel(messages) for part in message["parts"]]
    assert [kind for kind in kinds if kind.startswith("data-")] == ["data-chart", "data-answer", "data-sources"]
    assert [call["id"] for call in ui.approved_calls(list(map(Message.from_dict, stored["approved"])))] == ["1"]
    assert ui.from_vercel(stored["typed_vercel"])[1] == ui.from_ag_ui(stored["typed_ag_ui"])[1] == messages[-1]


def test_the_ui_records_that_a_browser_holds_open_whole():
    stored = json.loads((SAMPLES / "formats" / "ui-records-v1.json").read_bytes())
    expected = to_request(map(Message.from_dict, stored["messages"]), "anthropic")
    assert "signature" in json.dumps(expected)
    assert to_request(ui.from_vercel(stored["vercel"]), "anthropic") == expected
    assert to_request(ui.from_ag_ui(stored["ag_ui"]), "anthropic") == expected


@pytest.mark.parametrize("damage", [{"within": []}, {"within": [1]}, {"within": "1"}, {"step": "1"}])
def test_a_damaged_item_is_refused(damage):
    with pytest.raises(MalformedStreamError, match="damaged"):
        item_of(Discard(step=1).to_dict() | damage)


@pytest.mark.parametrize(("kind", "key"), [(Message, "messages"), (Chunk, "chunks")])
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"version": FORMAT_VERSION + 1}, "upgrade blockfold"),
        ({"version": "1"}, "no format version"),
        ({"type": "other"}, "its type is"),
        ({"content_blocks": "text"}, "'content_blocks' has the wrong type"),
        ({"content_blocks": [{"type": "text", "text": 5, "index": 0}]}, "not a standard block"),
        ({"content_blocks": [{"text": "a"}]}, "not a standard block"),
        ({"usage": {"input_tokens": "many"}}, "'usage' has the wrong type"),
        ({"complete": 1}, "'complete' has the wrong type"),
        ({"colour": "red"}, "'colour' is not a field"),
    ],
)
def test_damaged_or_newer_data_is_refused(kind, key, damage, words):
    with pytest.raises(MalformedStreamError, match=words):
        kind.from_dict(frozen(1)[key][1] | damage)


@pytest.mark.parametrize("data", [None, "{}", [], {}, {"version": 1, "type": "message"}])
def test_what_was_never_stored_is_refused(data):
    with pytest.raises(ValueError, match="not a stored message"):
        Message.from_dict(data)


def test_pickles_of_the_first_release_still_load():
    old = pickle.loads((SAMPLES / "pickles" / "v1.pickle").read_bytes())
    assert merge(old["chunks"]) == old["message"] == whole(DEMO).message
    assert (old["unread"].text, old["error"].status) == ("When?", 503)
    assert pickle.loads(pickle.dumps(old["chunks"])) == old["chunks"]


def test_new_pickles_name_only_public_classes():
    assert b"blockfold._" not in pickle.dumps(whole(DEMO)[:2])
