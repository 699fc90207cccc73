"""A finished request as a row of the log."""

from typing import NamedTuple

import msgspec

from modelwire._core.adjustments import BEFORE_A_NAME, Adjustment
from modelwire._core.support.unicode import clean_text, encode_json
from modelwire.gateway._record import Charge, RequestRecord

_LONGEST_TEXT = 256
_MOST_ADJUSTMENTS = 100
_MOST_TOKENS = 10**12
"""A server may report any number, and one that no column can hold would block the whole log."""


class Failure(NamedTuple):
    """A model that was given up for another, with its kind of error and what it had used by then."""

    model: str
    error: str
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class LoggedRequest(NamedTuple):
    """One row of `modelwire_requests`. `RequestRecord` describes the fields.

    The tokens and the cost are those of the last model alone. Each of the `failures()` has its own.
    """

    id: str
    started: float
    caller: str | None
    protocol: str
    action: str
    asked_for: str | None
    route: str | None
    model: str | None
    translated: int
    status: int | None
    outcome: str
    error: str | None
    input_tokens: int | None
    """The whole prompt, cached or not."""
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    cost: float | None
    estimated: int
    first_output_seconds: float | None
    seconds: float
    conversation: str | None
    failed_models: str | None
    """As JSON. `failures()` reads it."""
    adjustments: str | None
    """As JSON. `changes()` reads it."""
    digests: bytes | None
    """`PromptDigests`, as bytes."""

    @property
    def is_counted(self) -> bool:
        """Whether it has checksums and the server's own counts, so that its use of the cache is known."""
        return bool(self.digests) and self.input_tokens is not None and not self.estimated

    def failures(self) -> list[Failure]:
        """Return each model that was given up for another."""
        return msgspec.json.decode(self.failed_models or "[]", type=list[Failure])

    def changes(self) -> list[Adjustment]:
        """Return how the request was changed for its model."""
        return [Adjustment(*fields) for fields in msgspec.json.decode(self.adjustments or "[]")]


COLUMNS = ", ".join(LoggedRequest._fields)


def entry_for(record: RequestRecord) -> LoggedRequest:
    charge = record.charges.get(len(record.failed_models))
    failures = [
        Failure(_storable(str(model)), error, *_amounts(record.charges.get(attempt)))
        for attempt, (model, error) in enumerate(record.failed_models)
    ]
    changes = [
        (change.kind, change.path[:_LONGEST_TEXT], _reason_for(change))
        for change in record.adjustments[:_MOST_ADJUSTMENTS]
    ]
    return LoggedRequest(
        record.id,
        record.started,
        record.caller,
        record.protocol,
        record.action,
        record.asked_for and _storable(record.asked_for),
        record.route,
        _storable(str(record.model)) if record.model else None,
        int(record.translated),
        record.status,
        record.outcome,
        record.error,
        *_amounts(charge),
        int(charge is not None and charge.estimated),
        record.first_output_seconds,
        record.seconds,
        record.conversation,
        encode_json(failures).decode() if failures else None,
        encode_json(changes).decode() if changes else None,
        record.digests.to_bytes() if record.digests else None,
    )


def _reason_for(change: Adjustment) -> str:
    """Return an adjustment's reason without what it quotes of the conversation."""
    if change.kind == "output_invalid":
        return "the reply does not fit the schema"
    return change.reason.partition(BEFORE_A_NAME)[0][:_LONGEST_TEXT]


def _amounts(charge: Charge | None) -> tuple[int | None, int | None, int | None, int | None, float | None]:
    """Return a charge's input, cache reads, cache writes, output and cost."""
    if charge is None:
        return None, None, None, None, None
    usage = charge.usage
    return (
        min(usage.input_tokens, _MOST_TOKENS),
        min(usage.cache_read_tokens, _MOST_TOKENS),
        min(usage.cache_write_tokens, _MOST_TOKENS),
        min(usage.output_tokens, _MOST_TOKENS),
        charge.cost,
    )


def _storable(text: str) -> str:
    """Return text that both databases take. Postgres has no NUL, and neither has half a surrogate pair."""
    return clean_text(text[:_LONGEST_TEXT]).replace("\0", "\ufffd")
