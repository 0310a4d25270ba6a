"""Ollama, beyond what the generated answers show."""

from blockfold import normalize
from tests.helpers import whole


def test_ollama_generate_is_read_like_chat():
    lines = [{"model": "m", "response": "", "thinking": piece, "done": False} for piece in "hmmm"]
    lines += [{"model": "m", "response": piece, "done": False} for piece in "noon"]
    last = {"model": "m", "response": "", "done": True, "done_reason": "length"}
    message = whole(*lines, last).message
    assert message == normalize(last | {"response": "noon", "thinking": "hmmm"})
    assert (message.reasoning, message.text, message.finish_reason) == ("hmmm", "noon", "length")
