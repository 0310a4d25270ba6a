"""`re._parser` and `re._compiler` are private. If they change, `Replace` stays right but holds back all the text."""

import re

import pytest

from blockfold._transforms.reach import reach_of


@pytest.mark.parametrize(
    ("pattern", "first", "run", "longest"),
    [
        (r"ab", "a", "ab", 2),
        (r"[a-c]1", "abc", "abc1", 2),
        (r"a[^b]", "a", "ac1-", 2),
        (r"a.", "a", "abc1-", 2),
        (r"(ab|c)1", "ac", "abc1", 3),
        (r"a{0,2}b{1,2}?c{1,2}+", "ab", "abc", 6),
        (r"\ba(?=b)(?!c)", "a", "abc", 1),
    ],
)
def test_every_kind_of_node_is_still_understood(pattern, first, run, longest):
    reach = reach_of(re.compile(pattern))
    assert "".join(filter(reach.first.match, "abc1-")) == first
    assert "".join(filter(reach.run.fullmatch, "abc1-")) == run
    assert reach.longest == longest


def test_an_anchor_and_a_repeated_group_are_still_found():
    reach = reach_of(re.compile(r"a-(?:bc)+"))
    assert (reach.anchor, reach.longest_unit) == ("-", 2)
