"""Every public entrance has an example in its docstring, and it runs."""

import doctest
import inspect
import re
from importlib import import_module

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from redis.asyncio import Redis
from starlette.responses import StreamingResponse

from tests.api import MADE_BY_US
from tests.integration.test_docs import run_code, surroundings

MODULES = [
    import_module(f"blockfold{name}") for name in ("", ".blocks", ".ui", ".redis", ".langchain", ".transforms", ".otel")
]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}


def is_entrance(name, value):
    if not inspect.isclass(value):
        return inspect.isfunction(value)
    return name == "BlockfoldError" or not (name in MADE_BY_US or issubclass(value, (dict, Exception)))


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if is_entrance(name, value)])
def test_the_example_runs(name, redis_port, server):
    names = PUBLIC | surroundings(redis_port, server)
    names |= {
        "ui": MODULES[2],
        "otel": MODULES[-1],
        "Redis": Redis,
        "AIMessage": AIMessage,
        "StreamingResponse": StreamingResponse,
    }
    names["GenericFakeChatModel"] = GenericFakeChatModel
    ((language, code),) = re.findall(r"```(\w+)\n(.*?)```", inspect.getdoc(PUBLIC[name]), re.DOTALL)
    if language == "pycon":
        example = doctest.DocTestParser().get_doctest(code, names, name, None, 0)
        assert doctest.DocTestRunner().run(example).failed == 0
    else:
        run_code(code, names, name)
