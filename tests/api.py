"""Describes a module's public names, to compare with the pinned ones in samples/api."""

import inspect
from functools import partial
from importlib import import_module

from tests.helpers import SAMPLES

# Only blockfold makes these, so their constructors are no promise.
MADE_BY_US = ("Stream", "SyncStream", "Subscription", "EventStream")
PROTOCOLS = ("__add__", "__radd__", "__eq__", "__iter__", "__aiter__", "__enter__", "__aenter__")


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return f"{inspect.Signature(bare)}{' async' * inspect.iscoroutinefunction(function)}"


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("blockfold")]
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_") or name in PROTOCOLS})


def public(module_name):
    """Each public name's line, and the object that should have a docstring."""
    module = import_module(module_name)
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if hasattr(value, "__required_keys__"):
            keys = sorted(key + "?" * (key in value.__optional_keys__) for key in value.__annotations__)
            yield f"{name} {{{', '.join(keys)}}}", value
        elif inspect.isclass(value):
            has_constructor = inspect.isfunction(value.__init__) and name not in MADE_BY_US
            bases = "".join(f" < {base.__name__}" for base in value.__bases__ if issubclass(base, Exception))
            yield f"{name}{signature(value) if has_constructor else ''}{bases}", value
            yield from map(partial(_member, value), members(value))
        else:
            yield (f"{name}{signature(value)}", value) if inspect.isfunction(value) else (name, None)


def _member(kind, name):
    value, line = getattr(kind, name), f"{kind.__name__}.{name}"
    if name in PROTOCOLS:
        return line, None
    return (
        (line + signature(value), value) if callable(value) else (line, value if isinstance(value, property) else None)
    )


def check(module_name):
    lines, documented = zip(*public(module_name), strict=True)
    assert list(lines) == (SAMPLES / "api" / f"{module_name}.txt").read_text().splitlines()
    assert [line for line, value in zip(lines, documented, strict=True) if value and not value.__doc__] == []
