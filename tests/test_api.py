"""Every public name is a promise. A line of samples/api goes only with an upgrade step in CHANGELOG.md."""

import inspect
import pkgutil
import typing

import pytest

import blockfold
from tests import api


@pytest.mark.parametrize(
    "module", ["blockfold", "blockfold.blocks", "blockfold.otel", "blockfold.transforms", "blockfold.ui"]
)
def test_public_names_and_signatures_are_the_pinned_ones_and_have_docstrings(module):
    api.check(module)


def test_all_other_modules_are_private():
    names = {module.name for module in pkgutil.iter_modules(blockfold.__path__) if not module.name.startswith("_")}
    assert names == {"blocks", "langchain", "otel", "redis", "transforms", "ui"}


def test_instances_have_the_pinned_attributes():
    def attributes(value):
        return " ".join(sorted(name for name in vars(value) if not name.startswith("_")))

    assert attributes(blockfold.Message("")) == (
        "complete dialect finish_reason id is_error metadata model paused role tool_call_id usage warnings"
    )
    assert attributes(blockfold.ProviderError("")) == "body code message request_id retry_after retryable status"
    assert attributes(blockfold.Decoder()) == attributes(blockfold.stream_sync([])) == ""


def test_public_classes_show_under_their_public_names():
    classes = [value for name in blockfold.__all__ if inspect.isclass(value := getattr(blockfold, name))]
    assert {kind.__module__ for kind in classes} == {"blockfold"}


def test_the_type_hints_of_public_names_and_their_methods_resolve():
    values = [getattr(blockfold, name) for name in blockfold.__all__]
    classes = [value for value in values if inspect.isclass(value)]
    methods = [getattr(kind, name) for kind in classes for name in ("__init__", *api.members(kind))]
    functions = [value for value in (*values, *methods) if inspect.isfunction(value) or inspect.ismethod(value)]
    assert len(list(map(typing.get_type_hints, [*classes, *functions]))) > 100
