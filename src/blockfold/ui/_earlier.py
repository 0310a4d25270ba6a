"""What the page holds from before a response, and the ids by which it knows those messages."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from hashlib import sha256
from itertools import takewhile

from blockfold._json import exact_json
from blockfold._messages.message import Message, blocks_of, own_of
from blockfold.blocks import ToolCall
from blockfold.ui._record import DENIED


class Earlier:
    """What the page holds already, which a new response must not clash with."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.call_ids: set[str | None] = set()
        self.extend(history)
        self.is_known = bool(self.messages)

    def extend(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.messages.append(message)
            self.call_ids.update(block.get("id") for block in blocks_of(message) if "name" in block)
            self.call_ids.update(own_of(message).get("removed_calls", ()))

    def unfinished_turn(self) -> list[Message]:
        """The answers and results after the last user message. The response goes on with them."""
        in_turn = takewhile(lambda message: message.role in ("assistant", "tool"), reversed(self.messages))
        return list(in_turn)[::-1]

    def answer_id(self) -> str | None:
        """The id of the page's message for the last turn. It is the same live and after a reload."""
        prompts = [message for message in with_prompt_ids(self.messages) if message.role == "user"]
        return answer_id(prompts[-1]) if prompts else None

    def denials(self) -> list[tuple[str, str]]:
        """The page's id of each call that the user has just denied, and the result that the model is given."""
        results = takewhile(lambda message: message.role == "tool", reversed(self.messages))
        return [(result.metadata[DENIED], result.text) for result in results if DENIED in result.metadata][::-1]


def open_calls(history: Sequence[Message]) -> tuple[Message | None, list[ToolCall]]:
    """The answer with which the history ends, if it does, and those of its calls that have no result."""
    results: Counter[str | None] = Counter()
    for message in reversed(history):
        if message.role == "tool":
            results[message.tool_call_id] += 1
        elif is_answer(message):
            unanswered = []
            for call in message.tool_calls:
                results[call["id"]] -= 1
                unanswered += [call] if results[call["id"]] < 0 else []
            return message, unanswered
        elif begins_turn(message):
            break
    return None, []


def undecided_calls(history: Sequence[Message]) -> list[ToolCall]:
    """The open calls at the end of the history that the user has not approved."""
    answer, calls = open_calls(history)
    if answer is None or not answer.complete:
        return []
    decided = {*own_of(answer).get("approved", ()), *own_of(answer).get("unproven", ())}
    return [call for call in calls if call["id"] not in decided]


def is_answer(message: Message) -> bool:
    """An assistant's message with no content only holds a run's data."""
    return message.role == "assistant" and bool(message.content_blocks)


def begins_turn(message: Message) -> bool:
    return message.role == "user" and not own_of(message).get("mid_turn")


def with_prompt_ids(history: Iterable[Message]) -> list[Message]:
    """The history as a page gets it: a user message that was stored with no id has one from its place and text."""
    named, count = [], 0
    for message in history:
        count += message.role == "user"
        if message.role == "user" and message.id is None:
            message = copy(message)
            message.id = f"prompt-{digest(count, message.text)}"
        named.append(message)
    return named


def answer_id(prompt: Message) -> str:
    """An answer that was regenerated gets another id, so that a rating of the first does not pass to it."""
    return f"answer-{digest(prompt.id, own_of(prompt).get('retries', 0))}"


def digest(*parts: object) -> str:
    return sha256(exact_json.encode(list(map(str, parts)))).hexdigest()[:16]
