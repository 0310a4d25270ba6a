"""The choices that were not asked for. They are skipped, unless the end shows them to be pieces of choice 0."""

from blockfold._json.exact_json import JSON


class OtherChoices:
    """Holds them until the end tells what they are."""

    def __init__(self) -> None:
        self._held: list[tuple[int, JSON]] = []
        self._finished: set[int] = set()

    def __bool__(self) -> bool:
        return bool(self._held)

    def hold(self, index: int, choice: JSON) -> None:
        self._held.append((index, choice))
        if choice.get("finish_reason"):
            self._finished.add(index)

    def take_if_pieces(self, has_finish_reason: bool, promised_a_call: bool) -> list[JSON]:
        """The choices to read after choice 0. The flags say how that has ended."""
        held, self._held = self._held, []
        if promised_a_call:
            # Copilot puts each call in a further choice. All may have the call index 0, so they must not interleave.
            by_index: dict[int, list[JSON]] = {}
            for index, choice in held:
                by_index.setdefault(index, []).append(choice)
            return [choice for choices in by_index.values() for choice in choices]
        if not has_finish_reason and len(self._finished) == 1:  # The index counts chunks, or starts at 1.
            return [choice for _, choice in held]
        return []
