"""Types that only a type checker needs."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from blockfold._contracts.settings import Effort
from blockfold._requests.given_messages import GivenMessages


class RequestChanges(TypedDict, total=False):
    """The arguments of `Request`."""

    messages: GivenMessages
    system: str | None
    model: str | None
    tools: Sequence[Any]
    tool_choice: str | None
    allowed_tools: Sequence[str]
    parallel_tool_calls: bool | None
    schema: Mapping[str, Any] | type | None
    json_mode: bool | None
    reasoning: Effort | int | None
    show_reasoning: bool | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    frequency_penalty: float | None
    presence_penalty: float | None
    stop: Sequence[str]
    seed: int | None
    stream: bool | None
