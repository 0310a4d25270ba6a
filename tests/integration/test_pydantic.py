import pydantic
import pytest

from blockfold import Message, blocks
from tests.helpers import DEMO, whole


def test_the_block_types_can_be_validated():
    content = whole(DEMO).blocks
    assert pydantic.TypeAdapter(list[blocks.ContentBlock]).validate_python(content) == content


def test_a_message_can_be_a_field():
    class Row(pydantic.BaseModel):
        message: Message

    row = Row(message=whole(DEMO).message)
    assert Row.model_validate_json(row.model_dump_json()) == Row(**row.model_dump()) == row
    for mode in ("validation", "serialization"):
        assert Row.model_json_schema(mode=mode)["properties"]["message"]["type"] == "object"
    with pytest.raises(pydantic.ValidationError, match="not a stored message"):
        Row(message={})
