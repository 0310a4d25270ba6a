import pytest

from tests import api


@pytest.mark.parametrize("module", ["blockfold.langchain", "blockfold.redis"])
def test_the_extras_names_and_signatures_are_the_pinned_ones_and_have_docstrings(module):
    api.check(module)
