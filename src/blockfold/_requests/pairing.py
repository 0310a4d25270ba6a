"""Pairs results with calls. Providers refuse a history in which either lacks the other, or they stand apart.

Such a history is easy to come by: a client trims old messages, or the user goes on after Stop. A refusal would end the
conversation for good, so the history is mended.
"""

from collections import Counter, deque
from collections.abc import Iterator

from blockfold import _dialects
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, MEDIA_TYPES
from blockfold._contracts.dialect import Dialect, ToolResult
from blockfold._errors import MalformedStreamError
from blockfold._json import get
from blockfold._messages.message import AlreadyRead, Message, blocks_of, failed_result, origin_of
from blockfold._requests.portable import text_in

_NO_RESULT = "The call gave no result."
_BY_ORDER = ""  # Gemini's own results may have no id.


def is_paired(conversation: list[Message]) -> bool:
    """Whether the results for each answer's calls follow it at once and in order, so that there is nothing to mend."""
    awaited: list[str | None] = []  # The next one last.
    for message in conversation:
        if message.role == "tool":
            if not awaited or awaited.pop() != message.tool_call_id:
                return False
        elif awaited:
            return False
        elif message.role == "assistant":
            for block in reversed(blocks_of(message)):
                if block["type"] == "tool_call":
                    awaited.append(block["id"])
    return not awaited


def with_results_in_place(conversation: list[Message], may_continue: bool = False) -> list[Message]:
    """Each result stands after the answer that holds its call. One that answers no call becomes a user message.

    With `may_continue`, results at the very start stay, since their calls may be in messages that were sent before.
    """
    places: list[list[Message]] = [[]]  # Each holds a message, or adjacent answers, and then the results.
    waiting: dict[str | None, deque[list[Message]]] = {}  # Where the result for each open call goes.
    last_role = None
    for message in conversation:
        if message.role == "assistant" and not message.content_blocks:  # It only holds a run's data.
            places[-1].append(message)
            continue
        if message.role != "tool":
            if not message.role == last_role == "assistant":
                places.append([])
                if message.role == "assistant":  # The model has gone on, so an earlier call's result is news to it.
                    waiting.clear()
            places[-1].append(message)
            _expect_results(message, places[-1], waiting)
            may_continue &= message.role in ("system", "developer")
        elif own_places := waiting.get(message.tool_call_id):
            own_places.popleft().append(message)
        elif may_continue or not message.tool_call_id:
            places[-1].append(message)
        else:
            places.append([as_user_message(message, message.tool_call_id)])
        last_role = message.role
    return [message for place in places for message in place]


def _expect_results(message: Message, place: list[Message], waiting: dict[str | None, deque[list[Message]]]) -> None:
    for block in blocks_of(message) if message.role == "assistant" else ():
        if block["type"] in CLIENT_CALLS:
            call_id = block["id"]
        elif block["type"] == "non_standard":  # A call of a kind that has no standard form.
            call_id = str(block["value"].get("call_id") or block["value"].get("id"))
        else:
            continue
        places = waiting.get(call_id)
        if not places or places[-1] is not place:  # A server that repeats an id means the latest call by it.
            places = waiting[call_id] = deque()
        places.append(place)


def as_user_message(result: Message, label: str) -> Message:
    """What a result says, for a history that lacks its call. `label` is the call's id or the tool's name."""
    outcome = "failed" if result.is_error else "gave this result"
    blocks = [make.text(f"The tool call {label} {outcome}:"), *map(as_content, blocks_of(result))]
    return Message(
        AlreadyRead(blocks, (blocks, None)), "user", dialect=origin_of(result), metadata={"result_of": label}
    )


def as_content(block: Fragment) -> Fragment:
    """A result's block as text or media, which every provider takes. Any other goes as its words, or its JSON."""
    if block["type"] in ("text", "refusal", *MEDIA_TYPES):
        return block
    screenshot = get.optional_obj(block.get("value", {}), "output")  # As the result of a computer call has one.
    if screenshot.get("type") == "computer_screenshot" and isinstance(screenshot.get("image_url"), str):
        return make.media("image", url=screenshot["image_url"])
    return make.text(_words_of(block) or make.arguments(block.get("value", block)))


def _words_of(block: Fragment) -> str:
    """Only a block that a provider has defined is reduced to its words. A tool's own data goes whole."""
    return text_in(block) if block.get("value", {}).get("type") in ("search_result", "document") else ""


def native_result(block: Fragment, source: Dialect) -> ToolResult | None:
    """A result that stands among a message's blocks, in that dialect's own spelling."""
    try:
        result = source.read_result(block["value"]) if block["type"] == "non_standard" else None
    except MalformedStreamError:
        return None
    return result if result and isinstance(result.content, (str, list)) else None


def with_open_calls_failed(conversation: list[Message]) -> list[Message]:
    """The calls of the last answer stay open while none has a result. Those of an incomplete one are left out later."""
    cured: list[Message] = []  # Last first.
    results: list[Message] = []  # The tool messages that follow the message at hand.
    unclaimed: Counter[object] = Counter()  # The ids of all later results whose calls have not been met.
    goes_on = False
    for message in reversed(conversation):
        for answered_id in _answered_ids(message):
            unclaimed[answered_id] += 1
        if message.role == "tool":
            results.append(message)
            continue
        open_ids = [call["id"] for call in message.tool_calls if not _claim(unclaimed, call["id"])]
        for call in message.invalid_tool_calls:
            _claim(unclaimed, call["id"])
        if (goes_on or results) and message.complete and message.role == "assistant":
            cured += [failed_result(call_id, _NO_RESULT) for call_id in reversed(open_ids)]
        cured += [*results, message]
        results, goes_on = [], True
    return [*cured, *results][::-1]


def _claim(unclaimed: Counter[object], call_id: str | None) -> bool:
    for key in (call_id, _BY_ORDER):
        if unclaimed[key]:
            unclaimed[key] -= 1
            return True
    return False


def _answered_ids(message: Message) -> Iterator[object]:
    if message.role == "tool":
        yield message.tool_call_id
        return
    source = _dialects.every().get(origin_of(message) or "")
    for block in blocks_of(message):
        if block["type"] == "server_tool_result":
            yield block["tool_call_id"] or None
        elif source and (result := native_result(block, source)):
            yield result.call_id
        elif block["type"] == "non_standard":
            yield from filter(None, (api.answered_id(block["value"]) for api in _dialects.every_api()))
