"""Finds a model in a vendor's table. Each table is in a `models.py` in that vendor's folder.

A table's keys are patterns, and the first that is found in the name counts. The older models are listed, and the
vendor's last row takes all its other names. So a model that is newer than the table gets the newest rules.
"""

import re
from collections.abc import Mapping
from typing import TypeVar

_RowT = TypeVar("_RowT")


def row_for(model: str, table: Mapping[str, _RowT], unknown: _RowT) -> _RowT:
    """The rules for a model. A name that is not the vendor's at all gets `unknown`."""
    name = model.lower()
    return next((row for pattern, row in table.items() if re.search(pattern, name)), unknown)
