"""The fields in which Chat servers send reasoning, and how it goes back."""

import pytest

from blockfold import normalize, to_request
from tests.helpers import DONE, SAMPLES, chat, chat_body, sse, whole


def quirk(name):
    return whole((SAMPLES / "quirks" / "openai-chat" / f"{name}.sse").read_bytes()).message


def test_geminis_thought_flag_alone_proves_nothing():
    assert normalize(chat_body(content="Yes.", extra_content={"google": {"thought": True}})).text == "Yes."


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
