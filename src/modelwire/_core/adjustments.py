"""The record of how a request differs from what the caller wrote."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Adjustment:
    """One change. `kind` is a stable word to match on; more kinds may be added."""

    kind: str
    path: str
    """Where: `history[3].content[0]`, `options.temperature` or `body.store`."""
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Adjustments(list[Adjustment]):
    """The changes made so far to one request."""

    def note(self, kind: str, path: str, reason: str) -> None:
        self.append(Adjustment(kind, path, reason))
