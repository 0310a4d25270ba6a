"""When a call can be run, in every dialect that streams arguments."""

import pytest

import blockfold
from blockfold import Chunk, MalformedStreamError, ProviderError, merge, normalize, to_request
from tests import made_up
from tests.helpers import DONE, chat, chat_body, chat_call, decode, sse, whole
from tests.made_up.parts import TURN, Call, Text


def anthropic(step, index=0, value=None):
    return {
        "begin": {"type": "message_start", "message": {"id": "m1", "incomplete_content": value}},
        "start": {
            "type": "content_block_start",
            "index": index,
            "content_block": {"type": "tool_use", "id": f"id_{value}", "name": value, "input": {}},
        },
        "args": {
            "type": "content_block_delta",
            "index": index,
            "delta": {"type": "input_json_delta", "partial_json": value},
        },
        "stop": {"type": "content_block_stop", "index": index, "incomplete": value},
        "end": {"type": "message_delta", "delta": {"stop_reason": value or "tool_use"}},
    }[step]


def bedrock(step, index=0, value=None):
    place = {"contentBlockIndex": index}
    return {
        "begin": {"messageStart": {"role": "assistant"}},
        "start": {"contentBlockStart": place | {"start": {"toolUse": {"toolUseId": f"id_{value}", "name": value}}}},
        "args": {"contentBlockDelta": place | {"delta": {"toolUse": {"input": value}}}},
        "stop": {"contentBlockStop": place},
        "end": {"messageStop": {"stopReason": value or "tool_use"}},
    }[step]


def cohere(step, index=0, value=None):
    def event(kind, **call):
        return {"type": kind, "index": index, "delta": {"message": {"tool_calls": call}}}

    return {
        "begin": {"type": "message-start", "id": "m1"},
        "start": event("tool-call-start", id=f"id_{value}", function={"name": value}),
        "args": event("tool-call-delta", function={"arguments": value}),
        "stop": event("tool-call-end"),
        "end": {"type": "message-end", "delta": {"finish_reason": value or "TOOL_CALL"}},
    }[step]


def interactions(step, index=0, value=None):
    header = {"type": "function_call", "id": f"id_{value}", "name": value, "arguments": {}}
    return {
        "begin": {"event_type": "interaction.created", "interaction": {"id": "m1"}},
        "start": {"event_type": "step.start", "index": index, "step": header},
        "args": {"event_type": "step.delta", "index": index, "delta": {"type": "arguments_delta", "arguments": value}},
        "stop": {"event_type": "step.stop", "index": index},
        "end": {"event_type": "interaction.completed", "interaction": {"status": value or "requires_action"}},
    }[step]


def responses(step, index=0, value=None):
    header = {"type": "function_call", "call_id": f"id_{value}", "name": value, "arguments": ""}
    return {
        "begin": {"type": "response.created", "response": {"id": "m1"}},
        "start": {"type": "response.output_item.added", "output_index": index, "item": header},
        "args": {"type": "response.function_call_arguments.delta", "output_index": index, "delta": value},
        "stop": {"type": "response.output_item.done", "output_index": index, "item": {"type": "function_call"}},
        "end": {"type": "response.completed", "response": {"status": value or "completed"}},
    }[step]


def openai_chat(step, index=0, value=None):
    return {
        "begin": chat(role="assistant"),
        "start": chat_call("", value, index=index, id=f"id_{value}"),
        "args": chat_call(value, index=index),
        "stop": chat("stop"),
        "end": chat(value or "tool_calls"),
    }[step]


SPELLINGS = [anthropic, bedrock, cohere, interactions, responses, openai_chat]
every_spelling = pytest.mark.parametrize("spell", SPELLINGS)
FALLBACK = {"type": "fallback", "to": {"model": "other"}}


def read(spell, *steps, reason=None):
    return decode(spell("begin"), *(spell(*step) for step in steps), spell("end", 0, reason))


def runnable(outcome):
    assert outcome.error is None
    assert merge(outcome.chunks) == outcome.message
    return [(call["name"], call["args"]) for call in outcome.message.tool_calls]


@every_spelling
@pytest.mark.parametrize("before", ["", '{"n":'])
def test_a_close_may_come_before_the_arguments_end(spell, before):
    outcome = read(
        spell, ("start", 0, "f"), ("args", 0, before), ("stop",), ("args", 0, '{"n":1}'.removeprefix(before))
    )
    assert runnable(outcome) == [("f", {"n": 1})]
    assert [block["args"] for block in outcome.finished] == [{"n": 1}]


@every_spelling
def test_a_bare_fragment_at_an_unopened_index_continues_the_last_call(spell):
    outcome = read(spell, ("start", 0, "f"), ("args", 1, '{"n"'), ("args", 2, ":1"), ("args", 3, "}"))
    assert (runnable(outcome), outcome.message.invalid_tool_calls) == ([("f", {"n": 1})], [])


@every_spelling
def test_a_bare_fragment_never_joins_a_whole_call(spell):
    outcome = read(spell, ("start", 0, "f"), ("args", 0, '{"n":1}'), ("args", 1, '{"n":2}'))
    assert (runnable(outcome), len(outcome.message.invalid_tool_calls)) == ([("f", {"n": 1})], 1)


@every_spelling
def test_arguments_may_come_before_their_header(spell):
    outcome = read(spell, ("args", 0, '{"n"'), ("start", 0, "f"), ("args", 0, ":1}"))
    assert outcome.blocks == [{"type": "tool_call", "id": "id_f", "name": "f", "args": {"n": 1}}]


@every_spelling
def test_two_calls_may_start_at_one_index(spell):
    outcome = read(spell, ("start", 0, "f"), ("args", 0, '{"n":1}'), ("start", 0, "g"), ("args", 0, '{"n":2}'))
    assert runnable(outcome) == [("f", {"n": 1}), ("g", {"n": 2})]


@every_spelling
def test_calls_that_cannot_be_told_apart_are_not_runnable(spell):
    outcome = read(spell, ("start", 0, "f"), ("start", 0, "g"), ("args", 0, '{"n":1}'), ("args", 0, '{"n":2}'))
    assert (runnable(outcome), len(outcome.message.invalid_tool_calls)) == ([], 2)


@every_spelling
def test_a_call_is_never_left_runnable_without_the_arguments_that_came_late(spell):
    outcome = read(spell, ("start", 0, "f"), ("stop",), ("start", 1, "g"), ("args", 1, "{}"), ("args", 0, '{"n":1}'))
    assert ("f", {}) not in runnable(outcome)


@every_spelling
def test_an_index_may_be_a_string(spell):
    assert runnable(read(spell, ("start", "0", "f"), ("args", "0", '{"n":1}'))) == [("f", {"n": 1})]


@every_spelling
@pytest.mark.parametrize("word", ["error", "network_error", "abort", "cancelled", "insufficient_system_resource"])
def test_a_failure_may_be_only_a_finish_reason(spell, word):
    message, _, error = read(spell, ("start", 0, "f"), reason=word)
    assert (type(error), word in str(error), message.tool_calls, message.complete) == (ProviderError, True, [], False)


def test_a_break_after_the_finish_reason_does_not_finish_a_call_without_arguments():
    start = sse(chat_call("", "f", id="1"), chat("tool_calls"))
    assert whole(start).message.tool_calls[0]["args"] == {}
    assert whole(start + b'data: {"choices": [{"del').message.tool_calls == []


@pytest.mark.parametrize("args", ["", '{"n":1}'])
def test_a_block_that_anthropic_marks_as_incomplete_is_left_out(args):
    fallback = {"type": "content_block_start", "index": 0, "content_block": FALLBACK}
    steps = [("begin", 0, []), ("start", 0, "f"), ("args", 0, args), ("stop", 0, True)]
    outcome = whole(*(anthropic(*step) for step in steps), fallback, anthropic("end", 0, "end_turn"))
    assert outcome.message == normalize({"id": "m1", "content": [FALLBACK], "stop_reason": "end_turn"})
    assert [block["type"] for block in outcome.finished] == ["non_standard"]
    assert outcome.message.metadata["incomplete_content"][0]["name"] == "f"


@pytest.mark.parametrize(("incomplete_content", "names"), [([], ["g"]), (None, ["f", "g"])])
def test_a_fallback_withdraws_earlier_calls_under_the_resumption_beta(incomplete_content, names):
    def call(index, name):
        return [anthropic("start", index, name), anthropic("args", index, '{"n": 1}'), anthropic("stop", index)]

    fallback = {"type": "content_block_start", "index": 1, "content_block": FALLBACK}
    outcome = whole(anthropic("begin", 0, incomplete_content), *call(0, "f"), fallback, *call(2, "g"), anthropic("end"))
    first, second = ({"type": "tool_use", "id": f"id_{name}", "name": name, "input": {"n": 1}} for name in "fg")
    body = {"id": "m1", "content": [first, FALLBACK, second], "stop_reason": "tool_use"}
    assert outcome.message == normalize(body | {"incomplete_content": incomplete_content})
    assert [name for name, _ in runnable(outcome)] == names
    assert ("id_f" in str(to_request([outcome.message], "anthropic"))) == ("f" in names)


@pytest.mark.parametrize(("spell", "word"), [(anthropic, "schema_enforcement_failed"), (bedrock, "malformed_tool_use")])
def test_calls_that_the_provider_disowns_are_invalid(spell, word):
    outcome = read(spell, ("start", 0, "f"), ("args", 0, '{"n":1}'), ("stop",), reason=word)
    assert (runnable(outcome), outcome.finished[-1]["type"]) == ([], "invalid_tool_call")


def test_a_whole_body_never_announces_a_call_that_it_disowns():
    call = {"type": "tool_use", "id": "1", "name": "f", "input": {"n": 1}}
    outcome = whole({"content": [call], "stop_reason": "schema_enforcement_failed"})
    assert [block["type"] for block in outcome.finished] == ["invalid_tool_call"]


@pytest.mark.parametrize(
    "body",
    [
        lambda args: {"message": {"tool_calls": [{"function": {"name": "f", "arguments": args}}]}, "done": True},
        lambda args: {
            "candidates": [
                {"content": {"parts": [{"functionCall": {"name": "f", "args": args}}]}, "finishReason": "STOP"}
            ]
        },
        lambda args: chat_body(tool_calls=[{"function": {"name": "f", "arguments": args}}]) | {"id": None},
    ],
)
def test_without_a_response_id_other_arguments_give_another_derived_id(body):
    oslo, paris, again = (normalize(body({"city": city})).tool_calls[0]["id"] for city in ("Oslo", "Paris", "Oslo"))
    assert oslo == again != paris


def test_a_name_in_thousands_of_pieces_is_joined_without_being_restated():
    outcome = whole(sse(chat_call("", "f", id="1"), *[chat_call("", "ab")] * 2000, chat_call("{}")), DONE)
    assert outcome.message.tool_calls[0]["name"] == "f" + "ab" * 2000
    assert sum(len(block.get("name") or "") for chunk in outcome.chunks for block in chunk.content_blocks) < 30_000


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
def test_a_choice_that_never_appears_raises(dialect):
    answer = made_up.write(dialect, [Text("a")])
    with pytest.raises(MalformedStreamError, match="no choice number 1"):
        normalize(answer.body, choice=1)
    assert not decode(answer.data, choice=1).message.complete


@pytest.mark.parametrize("add_up", [merge, sum, lambda chunks: blockfold.stream_sync(chunks).collect()])
def test_the_chunks_of_two_answers_are_never_fused(add_up):
    first = whole(made_up.write("anthropic", [Call("f", {"n": 1})]).data).chunks
    other = whole(made_up.write("gemini", TURN).data).chunks
    for chunks in (first + first, first[:-1] + other):
        with pytest.raises(MalformedStreamError, match="two answers"):
            add_up(chunks)
    assert add_up([*first, Chunk(warnings=["late"])]).complete


@pytest.mark.parametrize("spell", [anthropic, bedrock, cohere, interactions, openai_chat])
def test_calls_at_one_index_whose_arguments_come_in_turn_are_not_runnable(spell):
    steps = ("args", 0, '{"p":1}'), ("stop",), ("args", 0, '{"q":1}'), ("stop",)
    assert runnable(read(spell, ("start", 0, "f"), ("start", 0, "g"), *steps)) == []


@every_spelling
def test_a_call_that_closed_as_an_empty_object_is_not_runnable_once_real_arguments_come(spell):
    assert runnable(read(spell, ("start", 0, "f"), ("args", 0, "{}"), ("stop",), ("args", 0, '{"p":1}'))) == []


@pytest.mark.parametrize(
    ("ids", "parts", "prompt", "is_offered"),
    [
        (("a", "b"), [{"text": "Paid."}], 5, False),
        (("a", "b"), [], 9, False),
        ((None, None), [{"text": "Paid."}], 9, False),
        (("a", "b"), [{"text": ""}], 5, True),
        (("a", "a"), [{"text": "More."}], 9, True),
    ],
)
def test_a_second_gemini_response_shows_that_the_sdk_has_run_the_call(ids, parts, prompt, is_offered):
    def event(name, parts, prompt):
        candidate = {"content": {"parts": parts}, "finishReason": "STOP"}
        return {"responseId": name, "candidates": [candidate], "usageMetadata": {"promptTokenCount": prompt}}

    message = whole(event(ids[0], [{"functionCall": {"name": "pay"}}], 5), event(ids[1], parts, prompt)).message
    assert bool(message.tool_calls) == is_offered


def test_a_gemini_continuation_that_never_ends_is_a_cut_answer():
    first = {"content": {"parts": [{"text": "a"}]}, "finishReason": "CONTINUATION"}
    outcome = decode({"candidates": [first]}, {"candidates": [{"content": {"parts": [{"text": "b"}]}}]})
    assert type(outcome.error) is blockfold.TruncatedStreamError
