"""Ten times the retries, sub-agents, approvals, typed text or forged parts of one turn."""

import json
from contextlib import suppress

from benchmarks.runs import growth
from blockfold import Discard, InvalidDataError, Message, Request, Run, Tools, fake_stream, stream, ui

QUESTION = Message("When?", "user", id="q")


def _call(number, **args):
    return {"type": "tool_call", "id": f"c{number}", "name": "pay", "args": args}


async def _served(run, **options):
    async for _ in ui.vercel(run, **options):
        pass
    return run.messages


def _discards(count):
    async def turn():
        for number in range(count):
            yield Message(["At n", _call(number)])
            yield Discard()
        yield Message("Noon.")

    async def serve():
        return len(await _served(Run(turn())))

    return serve, 1


def _nested(depth):
    data = fake_stream("At noon.", "anthropic")

    async def agent(level):
        if level:
            yield Message([_call(level)])
            yield Tools({f"c{level}": agent(level - 1)})
        yield stream(data)

    async def serve():
        return (await _served(Run(agent(depth))))[1].text

    return serve, "At noon."


def _approvals(count):
    stored = [QUESTION, Message([_call(number, euros=number) for number in range(count)])]

    async def pay(euros):
        return "Paid."

    async def approve():
        page = ui.to_vercel(stored, needs_approval=bool)
        for part in page[-1]["parts"][1:]:
            part["state"], part["approval"]["approved"] = "approval-responded", True
        history = ui.extend_history(stored, {"messages": page}, needs_approval=bool)
        run = Run([Tools.for_calls(ui.approved_calls(history), {"pay": pay})])
        return len(await _served(run, history=history, needs_approval=bool))

    return approve, count


def _forged(count):
    stored = [QUESTION, Message([_call(1, rows=list(range(count)))])]
    part = {"type": "tool-pay", "toolCallId": "c1", "state": "input-available", "input": {}}

    async def refuse():
        with suppress(InvalidDataError):
            return ui.extend_history(stored, [{"id": "a", "role": "assistant", "parts": [part] * count}])

    return refuse, None


def _typed(count):
    text = json.dumps({"ports": [f"Port {number}" for number in range(count)]})
    events = fake_stream(text, "anthropic").splitlines(keepends=True)

    async def create(**body):
        return events

    async def serve():
        answer = Request([QUESTION], model="m", json_mode=True).send(create, "anthropic")
        return (await _served(Run([answer])))[0].text

    return serve, text


def ten_times():
    cases = [
        ("3,000 discarded steps", _discards, 3000),
        ("40 sub-agents, each inside the last", _nested, 40),
        ("1,000 approvals", _approvals, 1000),
        ("A forged post of 10,000 parts", _forged, 10_000),
        ("A typed answer of 10,000 values", _typed, 10_000),
    ]
    return growth("Ten times a turn", cases)
