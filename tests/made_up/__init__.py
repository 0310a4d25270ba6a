"""Made-up answers, written in each dialect both as a whole body and as a stream.

An answer is a list of `parts`. `essence` reads the same parts back from a message, so a test can compare the
message with what was generated, and not only with another result of the library.
"""

import json
import random
from typing import NamedTuple

from hypothesis import strategies as st

from tests.helpers import DONE, aws, sse
from tests.made_up import google, openai, others
from tests.made_up.parts import STRATEGIES, arranged

WRITERS = {
    "openai-chat": openai.Chat,
    "openai-responses": openai.Responses,
    "anthropic": others.Anthropic,
    "gemini": google.Gemini,
    "gemini-interactions": google.Interactions,
    "bedrock-converse": others.Bedrock,
    "ollama": others.Ollama,
    "cohere": others.Cohere,
}
DIALECTS = list(WRITERS)


class Answer(NamedTuple):
    dialect: str
    parts: list
    body: dict
    events: list

    @property
    def reads(self):
        return framed(self.dialect, self.events)

    @property
    def data(self):
        return b"".join(self.reads)


def framed(dialect, events):
    if dialect == "bedrock-converse":
        return [aws(event) for event in events]
    if dialect == "ollama":
        return [json.dumps(event).encode() + b"\n" for event in events]
    reads = [sse(event, name_key="event_type" if "gemini" in dialect else "type") for event in events]
    return [*reads, DONE] if dialect == "openai-chat" else reads


def write(dialect, parts, seed=0, wild=False):
    """`wild` interleaves blocks and splits emoji, which real servers do but the official SDKs cannot all read."""
    writer = WRITERS[dialect](random.Random(seed), wild)
    parts = arranged(parts, writer)
    return Answer(dialect, parts, *writer.write(parts))


def answers(dialect):
    parts = st.lists(st.one_of([STRATEGIES[kind] for kind in WRITERS[dialect].kinds]), min_size=1, max_size=7)
    return st.builds(write, st.just(dialect), parts, st.integers(0, 2**32), st.just(True))
