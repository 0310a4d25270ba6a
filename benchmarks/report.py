"""Tables of figures, each beside its target, printed as Markdown."""

from typing import NamedTuple


class Figure(NamedTuple):
    value: float
    unit: str = "×"
    at_most: float | None = None
    at_least: float | None = None

    @property
    def is_missed(self):
        return (self.at_most is not None and self.value > self.at_most) or self.value < (self.at_least or -1e18)

    def __str__(self):
        digits = 0 if abs(self.value) >= 100 else 1 if abs(self.value) >= 10 else 2
        return f"{self.value:,.{digits}f}{self.unit}" + (" MISSED" if self.is_missed else "")


class Table:
    """Prints each row as it is measured."""

    def __init__(self, title, *columns):
        self.columns = columns
        self.rows = []
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def add(self, *cells):
        self.rows.append(cells)
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    @property
    def misses(self):
        return sum(cell.is_missed for row in self.rows for cell in row if isinstance(cell, Figure))


def microseconds(seconds, count):
    return Figure(seconds / count * 1e6, " µs")


def milliseconds(seconds, **target):
    return Figure(seconds * 1e3, " ms", **target)
