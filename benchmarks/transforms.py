"""What transforms cost, in 4-character pieces: against no transform, ten times the input, and transformers' parser."""

import json
import tracemalloc
from itertools import cycle, islice

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, microseconds, milliseconds
from benchmarks.timing import race, replay, with_blockfold
from blockfold.transforms import Markup, Replace

SIZE = 200_000
TOOLS = [{"name": "write", "parameters": {"type": "object", "properties": {"content": {"type": "string"}}}}]
HERMES, QWEN = Markup("hermes", tools=TOOLS), Markup("qwen3-coder", tools=TOOLS)
ADDRESSES = Replace(r"[\w.+-]+@[\w.-]+\w", "[address]", longest=80)


def _template(**calls):
    """The same markup, as transformers describes it."""
    thinking = {"open": "<think>", "close": "</think>", "content": "text"}
    fields = {"thinking": thinking, "tool_calls": {"close": "</tool_call>", "repeats": True, **calls}}
    return {"start_anchor": "<|im_start|>assistant\n", "fields": fields | {"content": {"content": "text"}}}


HERMES_TEMPLATE = _template(open="<tool_call>", content="json")
QWEN_TEMPLATE = _template(
    open_pattern=r"<tool_call>\s*<function=(?P<name>\w+)>",
    content="xml-inline",
    content_args={"tag_pattern": r"<parameter=(?P<key>\w+)>\n(?P<value>.*?)\n</parameter>"},
    transform={"name": "{name}", "arguments": "{content}"},
)


def _words(size):
    return "".join(islice(cycle(workloads.WORDS), size // 3))[:size].strip()


def prose(size):
    """Each input is the model's text, and the kind and value of the right answer."""
    return _words(size), "text", _words(size)


def json_call(size):
    call = {"name": "write", "arguments": {"content": _words(size)}}
    return f"<tool_call>\n{json.dumps(call)}\n</tool_call>", "args", call["arguments"]


def tagged_call(size):
    text = (
        f"<tool_call>\n<function=write>\n<parameter=content>\n{_words(size)}\n</parameter>\n</function>\n</tool_call>"
    )
    return text, "args", {"content": _words(size)}


def json_call_as_text(size):
    text, _, _ = json_call(size)
    return text, "text", text


MARKUP_CASES = [
    ('`Markup("hermes")`, prose', HERMES, prose, HERMES_TEMPLATE),
    ('`Markup("hermes")`, an argument', HERMES, json_call, HERMES_TEMPLATE),
    ('`Markup("qwen3-coder")`, prose', QWEN, prose, QWEN_TEMPLATE),
    ('`Markup("qwen3-coder")`, an argument', QWEN, tagged_call, QWEN_TEMPLATE),
]
CASES = [
    *(case[:3] for case in MARKUP_CASES),
    ("`Replace` of addresses, prose", ADDRESSES, prose),
    ("`Replace` of addresses, an argument as text", ADDRESSES, json_call_as_text),
]


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def _runner(text, kind, answer, *transforms, dialect="openai-chat"):
    reads = _pieces(text) if dialect == "text" else list(workloads.openai_chat(_pieces(text), False))
    return lambda: with_blockfold(replay(reads), kind, dialect=dialect, transforms=transforms), answer


def _peak(text, transform):
    decoder, pieces = blockfold.Decoder("text", transforms=[transform]), _pieces(text)
    tracemalloc.start()
    for piece in pieces:
        list(decoder.feed(piece))
    list(decoder.end())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def overhead():
    columns = ("No transform", "With it", "Ratio (target ≤ 3×)", "On plain text (target ≤ 3×)")
    table = Table("Transforms", "200 KB in Chat Completions events", *columns)
    for label, transform, make in CASES:
        text, kind, answer = make(SIZE)
        runners = {}
        for dialect in ("openai-chat", "text"):
            runners[dialect, "without"] = _runner(text, "text", text, dialect=dialect)
            runners[dialect, "with"] = _runner(text, kind, answer, transform, dialect=dialect)
        bare, ours, bare_text, our_text = race(runners).values()
        ratios = Figure(ours / bare, at_most=3), Figure(our_text / bare_text, at_most=3)
        table.add(label, microseconds(bare, len(text) / 4), microseconds(ours, len(text) / 4), *ratios)
    return table


def ten_times():
    table = Table("Transforms on ten times the input", "Plain text", "200 KB", "Time (≤ 12×)", "Memory (≤ 12×)")
    for label, transform, make in CASES:
        inputs = make(SIZE // 10), make(SIZE)
        small, large = race({len(one[0]): _runner(*one, transform, dialect="text") for one in inputs}).values()
        least, most = (_peak(text, transform) for text, _, _ in inputs)
        table.add(label, milliseconds(large), Figure(large / small, at_most=12), Figure(most / least, at_most=12))
    return table


def against_transformers():
    """Both are given the plain pieces, with no event loop."""
    from transformers.utils.chat_parsing.response_parser import ResponseParser

    table = Table("Markup against transformers", "200 KB", "blockfold", "`ResponseParser`", "Share (target ≤ 0.5)")
    for label, transform, make, template in MARKUP_CASES:
        text, kind, answer = make(SIZE)
        pieces = _pieces(text)

        async def ours(pieces=pieces, transform=transform, kind=kind):
            message = blockfold.stream_sync(pieces, "text", transforms=[transform]).collect()
            return message.text if kind == "text" else message.tool_calls[0]["args"]

        async def theirs(pieces=pieces, template=template, kind=kind):
            parser = ResponseParser(template, prefix="")
            for piece in pieces:
                for _ in parser.feed(piece):
                    pass
            message, _ = parser.finalize()
            return message["content"] if kind == "text" else message["tool_calls"][0]["arguments"]

        mine, peers = race({ours: (ours, answer), theirs: (theirs, answer)}, rounds=7).values()
        table.add(label, milliseconds(mine), milliseconds(peers), Figure(mine / peers, "", at_most=0.5))
    return table
