"""Odd fields, heartbeats and usage. None of them may cost the answer."""

import pytest

from blockfold import MalformedStreamError, Message, ProviderError, normalize, to_request
from tests import made_up
from tests.helpers import DONE, SAMPLES, chat, chat_body, chat_call, cut, decode, sse, whole
from tests.made_up.parts import Text

TAGS = ("<think>", "</think>")


def quirk(name):
    return whole((SAMPLES / "quirks" / "openai-chat" / f"{name}.sse").read_bytes()).message


def counts(*usages):
    message = whole(sse(chat(content="a"), *(chat(content="b") | {"usage": usage} for usage in usages)), DONE).message
    return message.usage and (message.usage["input_tokens"], message.usage["output_tokens"]), len(message.warnings)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini", "cohere"])
@pytest.mark.parametrize(
    "beat", [b"data: null", b"data: : hi", b"data: PING", b"data: keep-alive", b"event: heartbeat\ndata: {12:00"]
)
def test_a_heartbeat_is_skipped_anywhere(dialect, beat):
    answer = made_up.write(dialect, [Text("some words")])
    data = b"".join(beat + b"\n\n" + read for read in answer.reads) + beat
    for size in (3, len(data)):
        message = whole(*cut(data, size)).message
        assert (message, message.warnings) == (normalize(answer.body), [])


def test_other_data_that_does_not_parse_is_malformed():
    assert type(decode(sse(chat(content="a")), b"data: pong\n\n", DONE).error) is MalformedStreamError


@pytest.mark.parametrize(
    ("later", "expected", "warnings"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (5, 2), 0),
        ({"prompt_tokens": 0, "completion_tokens": 3}, (5, 3), 0),
        ({"prompt_tokens": 5, "completion_tokens": 0}, (5, 0), 0),
        ({"completion_tokens": 0}, (5, 0), 0),
        ({"prompt_tokens": "6", "completion_tokens": "7"}, (6, 7), 0),
        ({"prompt_tokens": "n/a", "completion_tokens": 7}, (5, 7), 1),
        ({"prompt_tokens": -1, "completion_tokens": 7, "prompt_tokens_details": 3}, (5, 7), 2),
        ("many", (5, 2), 1),
    ],
)
def test_padding_and_unreadable_counts_erase_nothing(later, expected, warnings):
    first = {"prompt_tokens": 5, "completion_tokens": 2}
    assert counts(first, first, later) == (expected, warnings)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (
            {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109},
            {"input_tokens": 35, "output_tokens": 74, "total_tokens": 109, "output_token_details": {"reasoning": 62}},
        ),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 390}
            | {"prompt_tokens_details": {"audio_tokens": 375}},
            {"input_tokens": 385, "output_tokens": 5, "total_tokens": 390, "input_token_details": {"audio": 375}},
        ),
    ],
    ids=["Gemini", "Mistral"],
)
def test_the_total_shows_what_a_server_counts_apart(raw, expected):
    assert normalize(chat_body(content="a") | {"usage": raw}).usage == expected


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


@pytest.mark.parametrize(
    "event",
    [
        chat(content="a", annotations="none", extra_content=3, tool_calls=[None], audio=[]),
        chat(content="a") | {"x_groq": "id", "search_results": 3, "model": {"name": "m"}, "id": 7},
        {"choices": [{"index": "0", "delta": {"content": "a"}, "logprobs": [1, 2], "finish_reason": "null"}]},
        {"candidates": [{"content": {"parts": [{"text": "a"}]}, "groundingMetadata": 1, "finishReason": "STOP"}]},
        {"message": {"content": "a"}, "logprobs": 1, "eval_count": "x", "done": True},
    ],
)
def test_an_odd_side_field_does_not_cost_the_answer(event):
    message = whole(sse(event), DONE).message
    assert (message.text, message.finish_reason) == ("a", "stop")


def test_a_token_may_be_a_number():
    message = whole(sse(chat(reasoning=0), chat(content=0), chat(content=1.5)), DONE).message
    assert (message.reasoning, message.text) == ("0", "01.5")


@pytest.mark.parametrize(
    "failure",
    [{"base_resp": {"status_code": 1008, "status_msg": "boom"}}, {"choices": [], "x_groq": {"error": "boom"}}],
)
def test_a_vendors_failure_in_a_body_is_a_provider_error(failure):
    with pytest.raises(ProviderError, match="boom"):
        normalize(failure)


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_think_tag_after_the_text_has_begun_is_text(size):
    content = "<think>Hm.</think>Use the `<think>` tag."
    message = whole(sse(*(chat(content=piece) for piece in cut(content, size))), DONE, think_tags=TAGS).message
    assert (message.reasoning, message.text) == ("Hm.", "Use the `<think>` tag.")


@pytest.mark.parametrize(("field", "reasoning"), [("Hm.", "Hm."), ("Other.", "Other.\nHm.\n")])
def test_tags_are_dropped_only_where_they_repeat_the_field(field, reasoning):
    body = chat_body(reasoning_content=field, content="<think>\nHm.\n</think>Yes.")
    assert normalize(body, think_tags=TAGS).reasoning == reasoning


def test_geminis_thought_flag_alone_proves_nothing():
    assert normalize(chat_body(content="Yes.", extra_content={"google": {"thought": True}})).text == "Yes."


def test_real_alternatives_stay_skipped():
    other = {"choices": [{"index": 1, "delta": {"content": "b"}, "finish_reason": "stop"}]}
    assert whole(sse(chat("stop", content="a"), other), DONE).message.text == "a"


def test_calls_in_further_choices_may_share_an_index():
    def at(index, event):
        return event | {"choices": [event["choices"][0] | {"index": index}]}

    events = [at(n, chat_call("", name, index=0, id=name)) for n, name in ((1, "f"), (2, "g"))]
    events += [at(n, chat_call(f'{{"n":{n}}}', index=0)) for n in (1, 2)]
    message = whole(sse(*events, chat("tool_calls")), DONE).message
    assert [(call["name"], call["args"]) for call in message.tool_calls] == [("f", {"n": 1}), ("g", {"n": 2})]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("reasoning-opaque-signature", {"reasoning_text": "Count the legs.", "reasoning_opaque": "b3BhcXVlLWxlZ3M="}),
        (
            "thinking-blocks-late-signature",
            {
                "reasoning_content": "Tides follow the moon.",
                "thinking_blocks": [
                    {"type": "thinking", "thinking": "Tides follow the moon.", "signature": "c2lnLXRpZGVz"}
                ],
            },
        ),
        (
            "reasoning-parts-with-summary",
            {
                "content": [
                    {
                        "type": "reasoning",
                        "summary": [{"type": "summary_text", "text": "Halve it twice.", "signature": "c2lnLWhhbHZl"}],
                    },
                    {"type": "text", "text": "Six."},
                ]
            },
        ),
    ],
)
def test_signed_reasoning_goes_back_under_its_own_names(name, fields):
    message = quirk(name)
    (sent,) = to_request([message], "openai-chat")["messages"]
    assert sent == {"role": "assistant", "content": message.text} | fields
    assert normalize(chat_body(**sent)).content_blocks == message.content_blocks


def test_a_signed_thinking_block_may_restate_its_text_and_ends_its_block():
    def signed(text, signature):
        return {"type": "thinking", "thinking": text, "signature": signature}

    entries = [signed("One.", "s1"), {"type": "redacted_thinking", "data": "r"}, signed("Two.", "s2")]
    events = [chat(reasoning_content="One."), chat(thinking_blocks=entries[:2])]
    events += [chat(reasoning_content="Two."), chat(thinking_blocks=[signed("", "s2")])]
    message = whole(sse(*events), DONE).message
    assert message == normalize(chat_body(reasoning_content="One.Two.", thinking_blocks=entries))
    assert to_request([message], "openai-chat")["messages"][0]["thinking_blocks"] == entries


def test_groqs_bare_code_is_the_code_argument():
    call = quirk("executed-tool-with-bare-code").content_blocks[0]
    assert (call["type"], call["name"], call["args"]) == (
        "server_tool_call",
        "code_interpreter",
        {"code": "print(6 * 7)\n"},
    )


def test_an_answer_that_awaits_continuation_has_hit_a_limit():
    gemini = {"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "CONTINUATION"}]}
    interaction = {"object": "interaction", "status": "requires_continuation", "steps": []}
    assert [normalize(body).finish_reason for body in (gemini, interaction)] == ["length", "length"]


def test_the_ai_sdks_reasoning_part_keeps_its_text():
    assert Message([{"type": "reasoning", "text": "Hm.", "state": "done"}]).reasoning == "Hm."
