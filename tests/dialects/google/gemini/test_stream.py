import pytest

from blockfold import TruncatedStreamError, normalize, stream_sync, to_request
from tests.helpers import decode, sse, whole


def event(*parts, **candidate):
    return {"candidates": [{"content": {"parts": list(parts)}, **candidate}]}


def partial(*entries):
    return event({"functionCall": {"partialArgs": list(entries), "willContinue": True}})


STOP = event(finishReason="STOP")
OPEN_CALL, CLOSE_CALL = event({"functionCall": {"name": "f", "willContinue": True}}), event({"functionCall": {}})


def grounded(*segments):
    supports = [{"segment": segment, "groundingChunkIndices": [0]} for segment in segments]
    return {
        "finishReason": "STOP",
        "groundingMetadata": {"groundingChunks": [{"web": {"uri": "u"}}], "groundingSupports": supports},
    }


def spans(message):
    return [
        b["text"][a["start_index"] : a["end_index"]] for b in message.content_blocks for a in b.get("annotations", ())
    ]


def test_grounding_offsets_become_characters_of_the_right_block():
    parts = [{"text": "海" * 200}, {"functionCall": {"name": "f"}}, {"text": "é🌊 "}, {"text": "tide"}]
    streamed = whole(
        *map(event, parts),
        event(**grounded({"startIndex": 597, "endIndex": 600}, {"startIndex": 607, "endIndex": 611})),
    )
    body = event(*parts, **grounded({"startIndex": 597, "endIndex": 600}, {"partIndex": 3, "endIndex": 4}))
    assert spans(streamed.message) == ["海", "tide"]
    assert streamed.message == normalize(body)


def test_a_segments_own_text_corrects_its_offsets():
    assert spans(
        normalize(event({"text": "low tide"}, **grounded({"startIndex": 6, "endIndex": 10, "text": "tide"})))
    ) == ["tide"]


def test_url_context_is_a_web_fetch_before_the_text():
    fetched = {"urlMetadata": [{"retrievedUrl": "u", "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_ERROR"}]}
    call, result, text = whole(event({"text": "a"}), event(urlContextMetadata=fetched), STOP).blocks
    assert (call["name"], call["args"], result["status"], text["text"]) == ("web_fetch", {"urls": ["u"]}, "error", "a")


def test_two_signed_parts_never_join():
    parts = [{"text": "a", "thoughtSignature": "1"}, {"text": "b"}, {"text": "c", "thoughtSignature": "2"}]
    assert [(block["text"], block["extras"]["signature"]) for block in whole(*map(event, parts), STOP).blocks] == [
        ("ab", "1"),
        ("c", "2"),
    ]


def test_content_may_follow_stop_so_a_cut_event_after_it_is_a_cut_answer():
    data = sse(event({"text": "a"}, finishReason="STOP"), event({"functionCall": {"name": "f"}}))
    assert whole(data).message.finish_reason == "tool_call"
    assert type(decode(data[:-9]).error) is TruncatedStreamError


def test_partial_args_stream_as_json_text():
    pieces = [
        partial({"jsonPath": "$.a[0].b", "stringValue": piece, "willContinue": True}) for piece in ("x", "y", '"', "\n")
    ]
    outcome = whole(sse(OPEN_CALL, *pieces, partial({"jsonPath": "$.a[1]", "nullValue": None}), CLOSE_CALL, STOP))
    args = [block["args"] for chunk in outcome.chunks for block in chunk.content_blocks]
    assert args == ["", '{"a":[{"b":"x', "y", '\\"', "\\n", '"},null', "]}"]


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "STOP"])
def test_a_call_that_was_still_streaming_at_the_finish_is_invalid(reason):
    message = whole(OPEN_CALL, partial({"jsonPath": "$.a", "boolValue": True}), event(finishReason=reason)).message
    assert (message.tool_calls, message.invalid_tool_calls[0]["args"]) == ([], '{"a":true')


def test_a_blocked_prompt_is_a_complete_answer_with_no_content():
    body = {"promptFeedback": {"blockReason": "OTHER"}}
    message = whole(sse(body)).message
    assert (message, message.finish_reason, message.content_blocks) == (normalize(body), "content_filter", [])


def test_a_dump_in_snake_case_is_read_and_its_arguments_are_left_alone():
    part = {"function_call": {"name": "f", "args": {"snake_key": None}}, "text": None}
    message = normalize(event(part, finish_reason="MAX_TOKENS") | {"model_version": "m"})
    assert (message.model, message.finish_reason, message.tool_calls[0]["args"]) == ("m", "length", {"snake_key": None})


def test_usage_counts_thoughts_and_tool_use():
    counts = {"promptTokenCount": 5, "toolUsePromptTokenCount": 2, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}
    usage = normalize(STOP | {"usageMetadata": counts}).usage
    assert (usage["input_tokens"], usage["output_tokens"], usage["output_token_details"]) == (7, 7, {"reasoning": 4})


@pytest.mark.parametrize(
    ("following", "args"),
    [
        ([STOP], [{"a": "/"}]),
        ([event({"text": "x"})], [{"a": "/"}]),
        ([event(finishReason="MAX_TOKENS")], []),
        ([], []),
    ],
)
def test_a_call_that_ends_inside_a_string_waits_for_a_later_block_or_a_clean_stop(following, args):
    piece = partial({"jsonPath": "$.a", "stringValue": "/", "willContinue": True})
    assert [call["args"] for call in decode(OPEN_CALL, piece, CLOSE_CALL, *following).message.tool_calls] == args


def test_a_connection_that_breaks_once_content_has_followed_stop_is_a_cut_answer():
    def breaking(*events):
        yield from events
        raise ConnectionResetError

    with pytest.raises(TruncatedStreamError):
        stream_sync(breaking(STOP, event({"text": "a"}))).collect()
    assert stream_sync(breaking(STOP, event({"text": "a"}), STOP, event({"text": ""}))).collect().complete


def test_citations_find_their_blocks_when_stop_comes_again_and_again():
    def cited(part, start, end):
        return event(part, **grounded({"startIndex": start, "endIndex": end}))

    events = cited({"text": "éa", "thoughtSignature": "1"}, 2, 3), cited({"text": "b"}, 3, 4)
    assert spans(whole(*events, cited({"text": "cd", "thoughtSignature": "2"}, 5, 6)).message) == ["a", "b", "d"]


def test_unknown_fields_inside_a_part_go_back_to_their_place():
    parts = [
        {"functionCall": {"name": "f", "args": {}, "new": 1}, "outer": 2},
        {"inlineData": {"mimeType": "image/png", "data": "QUJD", "new": 3}},
    ]
    assert to_request([normalize(event(*parts, finishReason="STOP"))], "gemini")["contents"][0]["parts"] == parts
