"""What is said of an answer as a whole: its id, model, usage, metadata and warnings."""

from collections.abc import Callable, Container
from typing import Any, Literal

from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks import shapes
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.marks import CARRIED, OWN_KEY, UPSTREAMS_KEY
from blockfold._chunks.usage import UsageFormat, UsageTracker
from blockfold._errors import MalformedStreamError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata


class Answer:
    """Takes the facts that a dialect reads, and sends on only those that are new."""

    def __init__(self, pending: PendingChunk) -> None:
        self.usage = UsageTracker()
        self._pending = pending
        self._fold = pending.fold
        self._gathered: JSON = {}
        self._warned: set[str] = set()

    @property
    def id(self) -> str | None:
        return self._fold.facts.get("id")

    @property
    def model(self) -> str | None:
        return self._fold.facts.get("model")

    def set_fact(self, name: Literal["id", "model", "dialect"], value: str | None) -> None:
        if value and value != self._fold.facts.get(name):
            self._fold.facts[name] = self._pending.facts[name] = exact_json.mend(value)

    def finish(self, reason: FinishReason) -> None:
        if reason != self._fold.facts.get("finish_reason"):
            self._fold.facts["finish_reason"] = self._pending.facts["finish_reason"] = reason

    def pause(self) -> None:
        self._fold.facts["paused"] = self._pending.facts["paused"] = True

    def set_id_and_model(self, answer_id: object = None, model: object = None) -> None:
        """Take the id and the model as the provider gave them. An odd one must not cost the answer."""
        facts = self._fold.facts
        if answer_id is not None and answer_id != facts.get("id"):
            self._set_as_given("id", answer_id)
        if model is not None and model != facts.get("model"):
            self._set_as_given("model", model)

    def _set_as_given(self, name: Literal["id", "model"], value: object) -> None:
        if type(value) is str:
            self.set_fact(name, value)
        else:
            self.read_optional(lambda: self.set_fact(name, get.text({name: value}, name)))

    def metadata_value(self, key: str) -> Any:
        return self._fold.metadata.get(key)

    def add_metadata(self, fields: JSON, read: Container[str] = ()) -> None:
        """Send the fields that hold something new as metadata, apart from those that the dialect has read."""
        noted = self._fold.metadata
        for key, value in fields.items():
            if key not in read and value != noted.get(key) and (value or value not in get.EMPTY):
                if self._pending.needs_cleaning:
                    key, value = exact_json.clean([key, value])
                if key == OWN_KEY:
                    key = UPSTREAMS_KEY
                if value is not None and value != noted.get(key):
                    noted[key] = self._pending.metadata[key] = value

    def collect_metadata(self, key: str, items: list[Any]) -> None:
        """Collect metadata that comes bit by bit, to send once at the end."""
        if items:
            self._gathered.setdefault(key, []).extend(items)

    def read_usage(self, parent: JSON, key: str, usage_format: UsageFormat) -> None:
        """Take in the provider's usage object, if `parent` has one under this key."""
        raw = parent.get(key)
        if not raw:
            return
        if type(raw) is not dict:
            self.warn(f"{key!r} is no object of token counts, and was dropped")
        elif CARRIED in raw and shapes.fits(raw[CARRIED], UsageMetadata):  # From a gateway that is built on blockfold.
            self._fold.facts["usage"] = self._pending.facts["usage"] = raw[CARRIED]
        elif usage := self.usage.update(raw, usage_format, self.warn):
            self._fold.facts["usage"] = self._pending.facts["usage"] = usage
            self._pending.counted = key, usage_format

    def restart_usage(self, adds_up: bool) -> None:
        """Another response begins, whose counts add to those so far or take their place."""
        self.usage.next_request(self._fold.facts.get("usage") if adds_up else None)

    def warn(self, warning: str) -> None:
        """Each warning is given once."""
        warning = exact_json.mend(warning)
        if warning not in self._warned:
            self._warned.add(warning)
            self._fold.warnings.append(warning)
            self._pending.warnings.append(warning)

    def warn_of_unknown(self, what: str, name: str) -> None:
        self.warn(f"unknown {what} {name!r:.100} was skipped")

    def read_optional(self, read: Callable[..., object], *arguments: Any) -> None:
        """Read a side field, such as citations or log probabilities. An odd one must not cost the answer."""
        try:
            read(*arguments)
        except MalformedStreamError as error:
            self.warn(f"a side field was skipped: {error}")

    def close(self, complete: bool) -> None:
        """The input is over, so send what was gathered."""
        self.add_metadata(self._gathered | {"usage": self.usage.raw})
        if complete:
            self._fold.facts["complete"] = self._pending.facts["complete"] = True
