from hypothesis import given
from hypothesis import strategies as st

from blockfold._chunks.rope import Rope


@given(st.lists(st.text("abc", max_size=200), max_size=80), st.data())
def test_a_rope_is_its_pieces_joined_whenever_it_is_read(pieces, data):
    rope, text = Rope(), ""
    for piece in pieces:
        rope.append(piece)
        text += piece
        if data.draw(st.booleans()):
            offset = data.draw(st.integers(0, len(text)))
            assert (rope.since(offset), len(rope)) == (text[offset:], len(text))
    assert str(rope) == text


def test_any_tail_of_a_long_rope():
    rope, text = Rope(), "".join(map(str, range(1500)))
    for number in range(1500):
        rope.append(str(number))
    assert all(rope.since(offset) == text[offset:] for offset in range(len(text) + 1))
