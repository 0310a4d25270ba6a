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
        self.id: str | None = None
        self.model: str | None = None
        self.dialect: str | None = None
        self.usage = UsageTracker()
        self._pending = pending
        self._fold = pending.fold
        self._gathered: JSON = {}
        self._warned: set[str] = set()

    def set_fact(self, name: Literal["id", "model", "dialect"], value: str | None) -> None:
        """Send the answer's id, model or dialect, unless the value is empty or known already."""
        if value and value != getattr(self, name):
            if not value.isascii():
                value = exact_json.mend(value)
            self._fold.facts[name] = self._pending.facts[name] = value
            setattr(self, name, value)

    def finish(self, reason: FinishReason) -> None:
        """Send the answer's finish reason, unless it is known already. The answer is not closed by this."""
        if reason != self._fold.facts.get("finish_reason"):
            self._fold.facts["finish_reason"] = self._pending.facts["finish_reason"] = reason

    def pause(self) -> None:
        """Mark the answer as paused: the provider goes on with it if it is sent back."""
        self._fold.facts["paused"] = self._pending.facts["paused"] = True

    def set_id_and_model(self, answer_id: object = None, model: object = None) -> None:
        """Take the id and the model as the provider gave them. An odd one must not cost the answer."""
        if answer_id != self.id:
            self.set_fact("id", answer_id if type(answer_id) is str else self._as_text("id", answer_id))
        if model != self.model:
            self.set_fact("model", model if type(model) is str else self._as_text("model", model))

    def _as_text(self, name: str, value: object) -> str:
        """An id or a model as text. A value that cannot be read gives a warning and an empty text."""
        try:
            return get.text({name: value}, name)
        except MalformedStreamError as error:
            self._warn_of_skipped(error)
            return ""

    def set_metadata(self, key: str, value: Any) -> None:
        """Send one value as metadata, unless it is empty or known already."""
        if self._pending.needs_cleaning or key == OWN_KEY:
            key, value = exact_json.clean([UPSTREAMS_KEY if key == OWN_KEY else key, value])
        if (value or value not in get.EMPTY) and value != self._fold.metadata.get(key):
            self._fold.metadata[key] = self._pending.metadata[key] = value

    def metadata_value(self, key: str) -> Any:
        return self._fold.metadata.get(key)

    def add_metadata(self, fields: JSON, read: Container[str] = ()) -> None:
        """Send the fields that hold something new as metadata, apart from those that the dialect has read."""
        known = self._fold.metadata
        for key in fields:
            if key in read or (value := fields[key]) is None or value == known.get(key):
                continue
            if self._pending.needs_cleaning or key == OWN_KEY:
                self.set_metadata(key, value)
            elif value or value not in get.EMPTY:
                known[key] = self._pending.metadata[key] = value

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
        """Send a warning, unless this answer has had the same one."""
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
            self._warn_of_skipped(error)

    def _warn_of_skipped(self, error: MalformedStreamError) -> None:
        self.warn(f"a side field was skipped: {error}")

    def close(self, complete: bool) -> None:
        """At the end of input, send the collected metadata, the provider's raw usage and the `complete` flag."""
        if self._gathered:
            self.add_metadata(self._gathered)
        self.set_metadata("usage", self.usage.raw)
        if complete:
            self._fold.facts["complete"] = self._pending.facts["complete"] = True
