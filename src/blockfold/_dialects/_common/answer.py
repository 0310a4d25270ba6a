"""What is said of an answer as a whole: its id, model, usage, metadata and warnings."""

from collections.abc import Callable
from typing import Any

from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.outbox import Outbox
from blockfold._dialects._common.usage import Counter, Counting
from blockfold._messages.errors import MalformedStreamError


class Answer:
    def __init__(self, outbox: Outbox) -> None:
        self.counter = Counter()
        self._outbox = outbox
        self._fold = outbox.fold
        self._gathered: JSON = {}
        self._warned: dict[str, None] = {}

    @property
    def id(self) -> str | None:
        answer_id: str | None = self._fold.fields.get("id")
        return answer_id

    def has(self, name: str) -> bool:
        return name in self._fold.fields

    def set(self, name: str, value: str | None) -> None:
        """Set the id, model, dialect or finish reason."""
        if value and value != self._fold.fields.get(name):
            self._fold.fields[name] = self._outbox.fields[name] = exact_json.mend(value)

    def name(self, source: JSON, id_key: str = "id", model_key: str = "model") -> None:
        """Take the id and the model from a provider's object."""
        self.aside(lambda: self.set("id", get.text(source, id_key)))
        self.aside(lambda: self.set("model", get.text(source, model_key)))

    def noted(self, key: str) -> Any:
        return self._fold.metadata.get(key)

    def note(self, metadata: JSON) -> None:
        """Send those of these metadata fields that hold something new."""
        if self._outbox.suspect:
            metadata = exact_json.clean(metadata)
        for key, value in metadata.items():
            if self._fold.metadata.get(key) != value and value not in get.EMPTY:
                self._fold.metadata[key] = value
                self._outbox.fields.setdefault("metadata", {})[key] = value

    def gather(self, key: str, items: list[Any]) -> None:
        """Collect metadata that comes bit by bit, to send once at the end."""
        if items:
            self._gathered.setdefault(key, []).extend(items)
            self._outbox.is_repeatable = False

    def count(self, parent: JSON, key: str, counting: Counting) -> None:
        """Take in the provider's usage object, if `parent` has one under this key."""
        raw = parent.get(key)
        if not raw:
            return
        if type(raw) is not dict:
            self.warn(f"{key!r} is no object of token counts, and was dropped")
        elif usage := self.counter.update(raw, counting, self.warn):
            self._fold.fields["usage"] = self._outbox.fields["usage"] = usage
            self._outbox.counted = key, counting

    def warn(self, warning: str) -> None:
        warning = exact_json.mend(warning)
        if warning not in self._warned:
            self._warned[warning] = None
            self._fold.warnings.append(warning)
            self._outbox.fields.setdefault("warnings", []).append(warning)

    def unknown(self, what: str, name: str) -> None:
        self.warn(f"unknown {what} {name!r:.100} was skipped")

    def aside(self, read: Callable[..., object], *arguments: Any) -> None:
        """Read a side field, such as citations or log probabilities. An odd one must not cost the answer."""
        try:
            read(*arguments)
        except MalformedStreamError as error:
            self.warn(f"a side field was skipped: {error}")

    def close(self, complete: bool) -> None:
        """The input is over, so send what was gathered."""
        self.note(self._gathered | {"usage": self.counter.raw})
        if complete:
            self._fold.fields["complete"] = self._outbox.fields["complete"] = True
