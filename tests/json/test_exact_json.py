"""The quick ways to read and write JSON give what the exact ones give."""

from hypothesis import example, given
from hypothesis import strategies as st

from blockfold._json import exact_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(VALUES)
@example([1e-5])
@example([1e-7])
@example([1e16])
@example([float("nan")])
@example(["\ud83c", 2**70])
def test_parsed_json_is_written_as_any_other(value):
    assert exact_json.dumps_parsed(value) == exact_json.dumps(value)
