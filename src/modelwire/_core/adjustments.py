"""The record of how a request differs from what the caller wrote."""

from dataclasses import dataclass

BEFORE_A_NAME = "; it is named "
"""Ends a reason, before an attachment's name or address. A log that must hold no prompt cuts it here."""


@dataclass(frozen=True, slots=True)
class Adjustment:
    """One way in which a request differs from what you wrote."""

    kind: str
    """A stable word to match on, such as `thinking_dropped`. More kinds may be added."""
    path: str
    """Where: `history[3].content[0]`, `options.temperature` or `body.store`."""
    reason: str
    """What was changed and why, in a sentence for people."""

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Adjustments(list[Adjustment]):
    """The changes made so far to one request."""

    def note(self, kind: str, path: str, reason: str) -> None:
        self.append(Adjustment(kind, path, reason))
