"""What an answer says, apart from any dialect."""

import base64
import json
from dataclasses import dataclass
from itertools import pairwise

from hypothesis import strategies as st

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 30, 20, 12


@dataclass
class Thought:
    text: str
    signature: str | None = None


@dataclass
class Redacted:
    data: str


@dataclass
class Text:
    text: str
    urls: tuple = ()  # Each cites the whole text.


@dataclass
class Refusal:
    text: str


@dataclass
class Search:
    query: str
    urls: tuple


@dataclass
class Code:
    code: str
    output: str


@dataclass
class Call:
    name: str
    args: dict


@dataclass
class Image:
    data: str


@dataclass
class Audio:
    data: str


@dataclass
class Unknown:
    note: str


TURN = [
    Thought("The tide decides it.", "c2lnbmVk"),
    Search("low tide Saint-Malo", ("https://example.com/tides",)),
    Text("Low water is at 14:20 – allez-y 🌊", ("https://example.com/tides",)),
    Call("add_event", {"title": "Grand Bé", "minutes": 90}),
    Call("set_alarm", {"at": "12:30", "days": ["sat"]}),
]

words = st.text(st.sampled_from('ab "\\\n\t<é海🌊\u2028{}') | st.characters(codec="utf-8"), min_size=1, max_size=14)
encoded = st.binary(min_size=1, max_size=12).map(lambda data: base64.b64encode(data).decode())
urls = st.sampled_from([(), ("https://example.com/a",), ("https://example.com/b", "https://example.com/a")])
scalars = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars | words, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3), max_leaves=5
)
STRATEGIES = {
    Thought: st.builds(Thought, words, encoded),
    Redacted: st.builds(Redacted, encoded),
    Text: st.builds(Text, words, urls),
    Refusal: st.builds(Refusal, words),
    Search: st.builds(Search, words, urls.filter(bool)),
    Code: st.builds(Code, words, words),
    Call: st.builds(Call, st.sampled_from(["look", "look_up", "save"]), st.dictionaries(words, values, max_size=3)),
    Image: st.builds(Image, encoded),
    Audio: st.builds(Audio, encoded),
    Unknown: st.builds(Unknown, words),
}


def arranged(parts, writer):
    """The parts as far as the dialect can say them."""
    kept = [part for part in parts if type(part) in writer.kinds]
    if writer.has_fixed_order:
        kept.sort(key=lambda part: writer.kinds.index(type(part)))
    kept = [
        part
        for before, part in pairwise([None, *kept])
        if type(part) not in writer.joins or type(before) is not type(part)
    ]
    if not writer.signs:
        kept = [Thought(part.text) if isinstance(part, Thought) else part for part in kept]
    return writer.limit([Text(part.text) if isinstance(part, Text) and not writer.cites else part for part in kept])


def _found(value, key):
    """Every string under this key, however deep the provider nests it."""
    if isinstance(value, dict):
        return [value[key]] if isinstance(value.get(key), str) else _found(list(value.values()), key)
    return [found for item in value for found in _found(item, key)] if isinstance(value, list) else []


def essence(message):
    """The parts that a message says."""
    parts, blocks = [], iter(message.content_blocks)
    for block in blocks:
        kind, extras = block["type"], block.get("extras", {})
        if kind == "reasoning" and "reasoning" in block:
            parts.append(Thought(block["reasoning"], extras.get("signature") or extras.get("encrypted_content")))
        elif kind == "reasoning":
            parts.append(Redacted(extras.get("redacted_content") or extras["encrypted_content"]))
        elif kind == "text":
            notes = block.get("annotations", [])
            assert all(
                block["text"][note.get("start_index") : note.get("end_index")] == block["text"] for note in notes
            )
            parts.append(Text(block["text"], tuple(note["url"] for note in notes)))
        elif kind == "server_tool_call":
            result = next(blocks)
            assert (result["tool_call_id"], result["status"]) == (block["id"], "success")
            output = result["output"]
            if block["name"] == "web_search":
                assert block["args"].keys() == {"query"}
                parts.append(Search(block["args"]["query"], tuple(_found(output, "url"))))
            else:
                assert block["name"] == "code_interpreter"
                printed = (
                    [output]
                    if isinstance(output, str)
                    else [f for key in ("stdout", "logs", "text") for f in _found(output, key)]
                )
                parts.append(Code(block["args"]["code"], "".join(printed)))
        elif kind == "tool_call":
            parts.append(Call(block["name"], block["args"]))
        elif kind == "non_standard":
            parts.append(Unknown(*_found(block["value"], "note")))
        else:
            parts.append(
                Refusal(block["refusal"])
                if kind == "refusal"
                else {"image": Image, "audio": Audio}[kind](block["base64"])
            )
    return parts


class Writer:
    kinds = ()
    joins = ()  # The kinds of which two in a row are one to this dialect.
    has_fixed_order = False
    signs = cites = True

    def __init__(self, rng, wild):
        self.rng = rng
        self.wild = wild

    def limit(self, parts):
        return parts

    def _split(self, sequence):
        cuts = sorted({0, len(sequence), *self.rng.choices(range(len(sequence) + 1), k=self.rng.randint(0, 6))})
        return [sequence[start:end] for start, end in pairwise(cuts)]

    def split(self, text):
        if not self.wild:
            return self._split(text)
        units = memoryview(text.encode("utf-16-le")).cast("H")  # As JavaScript servers cut it.
        return [piece.tobytes().decode("utf-16-le", "surrogatepass") for piece in self._split(units)]

    def split_bytes(self, data):
        return [base64.b64encode(piece).decode() for piece in self._split(base64.b64decode(data))]

    def arguments(self, args):
        return json.dumps(args, ensure_ascii=self.rng.random() < 0.5)

    def interleave(self, runs):
        runs = [list(run) for run in runs if run]
        events = []
        while runs:
            at = self.rng.randrange(len(runs)) if self.wild and self.rng.random() < 0.3 else 0
            events.append(runs[at].pop(0))
            if not runs[at]:
                del runs[at]
        return events


def has_call(parts):
    return any(isinstance(part, Call) for part in parts)
