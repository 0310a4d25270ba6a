"""Writing, on the recordings: what `check_writing.py` does not look at."""

import pytest

from blockfold import Message, UnsupportedContentError, from_request, normalize, to_request, to_response
from tests.gateway.test_encoder import TARGETS, written
from tests.helpers import decode, whole
from tests.integration.corpus import CORPUS, bodies, load, name_of, needs_corpus, streams
from tests.runs.made_up import QUESTION, result

pytestmark = needs_corpus


def answers():
    outcomes = ((path, decode(path.read_bytes())) for path in (*streams(), *bodies()))
    return [pytest.param(outcome, id=name_of(path)) for path, outcome in outcomes if outcome.message.complete]


def in_any_order(message):
    """Server tools go out as they finish."""
    blocks = sorted(message.content_blocks, key=lambda block: str(block.get("id") or block.get("tool_call_id")))
    return message.replace(content=blocks)


@pytest.mark.parametrize("outcome", answers())
def test_an_answer_loses_nothing_in_its_own_dialect_and_its_history_comes_back(outcome):
    message, chunks, _ = outcome
    if message.dialect in TARGETS and not message.invalid_tool_calls and message.finish_reason != "error":
        copies = [normalize(to_response(message, message.dialect, verbatim=True), message.dialect)]
        if not any("contradicts what was streamed" in warning for warning in message.warnings):
            copies.append(whole(*written(chunks, message.dialect), dialect=message.dialect).message)
        for copy in copies:  # The formats require an id and a model.
            copy = copy.replace(id=message.id and copy.id, model=message.model and copy.model)
            assert in_any_order(copy) == in_any_order(message)
    results = [result(call["id"], is_error=at == 0) for at, call in enumerate(message.tool_calls)]
    for target in TARGETS:
        try:
            request = to_request([Message("Be brief.", "system"), QUESTION, message, *results], target)
        except UnsupportedContentError:  # An image that the target takes from no assistant.
            continue
        assert to_request(from_request(request, target), target) == request


@pytest.mark.parametrize("path", [p for t in TARGETS for p in sorted(CORPUS.glob(f"requests/{t}/*.json"))], ids=name_of)
def test_a_request_that_a_provider_accepted_is_read(path):
    case, dialect = load(path), path.parent.name
    request = to_request(from_request(case.get("request") or case["next_request"], dialect), dialect)
    assert to_request(from_request(request, dialect), dialect) == request
