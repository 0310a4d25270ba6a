import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import ProviderError, normalize
from tests.helpers import DONE, SAMPLES, chat, chat_body, chat_call, cut, decode, sse, whole

TAGS = ("<think>", "</think>")


def calls(*entries, finish="tool_calls"):
    blocks = whole(sse(*entries, chat(finish))).blocks
    return [(block["name"], block["args"]) for block in blocks]


def quirk(name):
    return whole((SAMPLES / "quirks" / "openai-chat" / f"{name}.sse").read_bytes()).message


def test_the_order_is_the_bodys_whatever_order_things_arrive_in():
    events = [chat_call("{}", "f", id="1"), chat(content="a"), chat(reasoning="r"), chat("stop"), chat(content="b")]
    call = {"id": "1", "function": {"name": "f", "arguments": "{}"}}
    assert whole(sse(*events)).message == normalize(chat_body(content="ab", reasoning_content="r", tool_calls=[call]))


def test_a_call_finishes_when_the_next_opens_and_drops_later_fragments():
    outcome = decode(
        chat_call('{"a":1}', "f", index=0, id="1"), chat_call("", "g", index=1, id="2"), chat_call("x", index=0)
    )
    assert [(block["name"], block["args"]) for block in outcome.finished] == [("f", {"a": 1})]
    assert "dropped" in outcome.message.warnings[0]


def test_a_known_id_opens_another_call_at_an_unseen_index():
    assert calls(chat_call("{}", "f", index=0, id="1"), chat_call("{}", "g", index=1, id="1")) == [("f", {}), ("g", {})]


def test_a_repeated_name_opens_a_call_only_once_the_current_one_is_closed():
    pieces = ['{"a":', '{"b":"}"', "}", "}", '{"c":', "1}"]
    assert calls(*(chat_call(piece, "f", index=0) for piece in pieces)) == [("f", {"a": {"b": "}"}}), ("f", {"c": 1})]


def test_repeats_are_removed_only_after_a_clean_finish():
    entries = [chat_call('{"a":1}', "f", id="1"), chat_call('{"a": 1}')]
    assert calls(*entries) == [("f", {"a": 1})]
    assert calls(*entries, finish="length") == [("f", '{"a":1}{"a": 1}')]
    assert calls(entries[0], chat_call('{"a":2}')) == [("f", '{"a":1}{"a":2}')]


def test_arguments_that_lack_a_last_brace_are_not_taken_for_a_cumulative_chain():
    pieces = ['{"box":', '{"box":', '{"n":1}', "}"]
    assert calls(chat_call("", "f", id="1"), *map(chat_call, pieces)) == [("f", "".join(pieces))]


def test_empty_arguments_at_the_token_limit_are_invalid():
    assert calls(chat_call("", "f", id="1"), finish="length") == [("f", "")]


def test_the_older_function_call_and_custom_tools_are_calls():
    assert calls(chat(function_call={"name": "f", "arguments": '{"a"'}), chat(function_call={"arguments": ":1}"})) == [
        ("f", {"a": 1})
    ]
    custom = [
        chat(tool_calls=[{"index": 0, "id": "1", "custom": {"name": "sql", "input": piece}}])
        for piece in ('a "', "b\n")
    ]
    assert calls(*custom) == [("sql", {"input": 'a "b\n'})]
    assert whole(*custom, chat("length")).message.tool_calls == []


def test_choice_picks_one_and_warns_once():
    events = [{"choices": [{"index": n % 2, "delta": {"content": "ab"[n % 2]}}]} for n in range(6)]
    message = whole(sse(*events), DONE, choice=1).message
    assert (message.text, len(message.warnings)) == ("bbb", 1)


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "a", "bb "]), max_size=9).map("".join),
    st.integers(1, 5),
)
def test_think_tags_give_the_same_blocks_however_they_are_split(content, size):
    events = [chat(content=piece) for piece in cut(content, size)]
    assert whole(sse(*events, chat("stop")), think_tags=TAGS).message == normalize(
        chat_body(content=content), think_tags=TAGS
    )


def test_citation_offsets_count_their_own_block_after_think_tags():
    note = {
        "type": "url_citation",
        "url_citation": {"url": "u", "start_index": 20, "end_index": 24, "content": "quote"},
    }
    message = whole(chat(annotations=[note]), chat("stop", content="<think>hm</think>At noon"), think_tags=TAGS).message
    citation = {"type": "citation", "url": "u", "start_index": 3, "end_index": 7, "cited_text": "quote"}
    assert message.content_blocks == [
        {"type": "reasoning", "reasoning": "hm"},
        {"type": "text", "text": "At noon", "annotations": [citation]},
    ]


def test_half_a_tag_is_kept_when_the_stream_breaks():
    assert decode(chat(content="1 <th"), think_tags=TAGS).message.text == "1 <th"


def test_two_signed_details_under_one_index_stay_apart():
    details = [{"text": "a"}, {"signature": "s1"}, {"text": "b"}, {"signature": "s2"}]
    blocks = whole(
        *(chat(reasoning_details=[{"type": "reasoning.text", "index": 0, **d}]) for d in details), chat("stop")
    ).blocks
    assert [(block["reasoning"], block["extras"]["signature"]) for block in blocks] == [("a", "s1"), ("b", "s2")]


def test_details_that_come_whole_after_the_plain_field_do_not_double_it():
    details = [{"type": "reasoning.text", "text": "ab", "signature": "s"}]
    streamed = whole(chat(reasoning="a"), chat(reasoning="b"), chat("stop", reasoning_details=details)).message
    assert streamed == normalize(chat_body(reasoning="ab", reasoning_details=details))


def test_perplexity_sources_become_citations_once():
    sources = {"citations": ["u", "v"], "search_results": [{"url": "v", "title": "V", "date": "2026"}]}
    (block,) = whole(chat(content="a") | {"citations": ["u"]}, chat("stop", content="b") | sources).blocks
    assert block["annotations"] == [
        {"type": "citation", "url": "u"},
        {"type": "citation", "url": "v", "title": "V", "extras": {"date": "2026"}},
    ]


def test_logprobs_are_gathered_and_sent_once():
    event = chat(content="a")
    event["choices"][0]["logprobs"] = {"content": [{"token": "a"}]}
    chunks = whole(sse(*[event] * 4, chat("stop"))).chunks
    assert [chunk.metadata["logprobs"] for chunk in chunks if "logprobs" in chunk.metadata] == [[{"token": "a"}] * 4]


def test_running_usage_is_on_every_chunk():
    events = [chat(content="a") | {"usage": {"prompt_tokens": 1, "completion_tokens": count}} for count in range(5)]
    assert [chunk.usage["output_tokens"] for chunk in decode(sse(*events)).chunks if chunk.text] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("completion", "total"), [(7, 17), (2, 17)], ids=["openai", "xai"])
def test_output_tokens_count_reasoning(completion, total):
    usage = {"prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total, "prompt_cache_hit_tokens": 4}
    assert normalize(chat_body() | {"usage": usage | {"completion_tokens_details": {"reasoning_tokens": 5}}}).usage == {
        "input_tokens": 10,
        "output_tokens": 7,
        "total_tokens": 17,
        "input_token_details": {"cache_read": 4},
        "output_token_details": {"reasoning": 5},
    }


@pytest.mark.parametrize(
    ("word", "reason"), [("eos", "stop"), ("content_filter", "content_filter"), ("novel", "other")]
)
def test_the_finish_reason_is_standard_and_the_word_is_kept(word, reason):
    message = normalize(chat_body(word, content="a"))
    assert (message.finish_reason, message.metadata["finish_reason"], message.complete) == (reason, word, True)


def test_content_that_shares_an_event_with_an_error_is_kept():
    message, _, error = decode(chat("error", content="a") | {"error": {"message": "boom"}})
    assert (type(error), error.message, message.text) == (ProviderError, "boom", "a")


def test_a_message_beside_the_delta_is_read_only_if_nothing_was_streamed():
    last = chat("stop")
    last["choices"][0]["message"] = {"content": "ab"}
    assert whole(chat(content="a"), chat(content="b"), last).message.text == whole(last).message.text == "ab"


def test_a_bare_thought_signature_is_kept():
    streamed = whole(chat(content="a"), chat("stop", thought_signature="s")).message
    assert streamed == normalize(chat_body(content="a", thought_signature="s"))
    assert streamed.content_blocks[0] == {"type": "reasoning", "extras": {"signature": "s"}}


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


def test_groqs_bare_code_is_the_code_argument():
    call = quirk("executed-tool-with-bare-code").content_blocks[0]
    assert (call["type"], call["name"], call["args"]) == (
        "server_tool_call",
        "code_interpreter",
        {"code": "print(6 * 7)\n"},
    )


@pytest.mark.parametrize("is_in_the_delta_too", [False, True])
def test_annotations_beside_the_delta_are_read_once(is_in_the_delta_too):
    cited = {"annotations": [{"type": "url_citation", "url_citation": {"url": "https://example.org/"}}]}
    beside = {"choices": [{"delta": cited if is_in_the_delta_too else {}, **cited}]}
    (block,) = whole(sse(chat(content="Noon."), beside), DONE).blocks
    assert block["annotations"] == [{"type": "citation", "url": "https://example.org/"}]
