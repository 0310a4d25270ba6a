"""The modules that the pickles of earlier releases name, for classes that have moved since."""

import sys
from importlib import import_module
from types import ModuleType

# For each such module, where each of its names is now.
_MOVED: dict[str, dict[str, str]] = {
    "_message": {"Message": "_messages.message"},
    "_chunk": {"Chunk": "_chunks.chunk", "delta": "_chunks.chunk"},
    "_dialects._common": {},
    "_dialects._common.settings": {"Tool": "_contracts.settings"},
    "_dialects._common.settings_reader": {"SettingsReader": "_contracts.settings_reader"},
}


class _FormerModule(ModuleType):
    """Loads a name from its present module when a pickle asks for it."""

    def __getattr__(self, name: str) -> object:
        homes = _MOVED[self.__name__.removeprefix("blockfold.")]
        if name not in homes:
            raise AttributeError(name)
        return getattr(import_module(f"blockfold.{homes[name]}"), name)


def register() -> None:
    sys.modules.update({f"blockfold.{name}": _FormerModule(f"blockfold.{name}") for name in _MOVED})
