"""The numbers of a stream's events, by which a stream that was resumed is read without doubling anything."""

from bisect import bisect_right
from operator import itemgetter


class Sequence:
    """Tells an event that has come before from a new one.

    Bridges number their events carelessly: all alike, or anew for each item. So an event counts as a repeat only if
    the numbers so far have had no gap, and the event with its number was about the same thing.
    """

    __slots__ = ("_subjects", "is_reliable", "last")

    def __init__(self) -> None:
        self.last = -1  # The fast path counts on by itself.
        self.is_reliable = True
        self._subjects: list[tuple[int, object]] = []  # From which number on the events were about what.

    def is_repeat(self, number: object, subject: object) -> bool:
        """Take note of the next event. `subject` is its type and its place in the answer."""
        subjects = self._subjects
        if type(number) is not int or not self.is_reliable:
            self.is_reliable = False
            return False
        if not subjects or number == self.last + 1:
            self.last = number
            subjects.append((number, subject))
            return False
        position = bisect_right(subjects, number, key=itemgetter(0)) - 1
        self.is_reliable = number <= self.last and position >= 0 and subjects[position][1] == subject
        return self.is_reliable
