"""The log's sums for each minute, hour and day, by key and model. They answer without reading the log."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import ceil
from operator import add
from typing import Any, Literal, NamedTuple

from modelwire._database.base import Database, Transaction
from modelwire.gateway._log.entries import Failure, LoggedRequest

MINUTE, HOUR, DAY = 60, 3600, 86400
KEPT_FOR = {MINUTE: 2 * DAY, HOUR: 90 * DAY}
"""How long the sums of each span are kept. Those of days are kept for good."""
FIRST_OUTPUT_BOUNDS = (0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2.5, 4, 8, 16, 32)
"""The upper ends, in seconds, of all but the last bucket of the histogram. They are part of the format."""

Dimension = Literal["start", "caller", "model"]

_COUNTS = (
    *("requests", "errors", "cancelled", "unpriced"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
)
_AMOUNTS = ("cost", "first_output_seconds")
_HISTOGRAM = tuple(f"first_output_{number}" for number in range(len(FIRST_OUTPUT_BOUNDS) + 1))
_SUMS = (*_COUNTS, *_AMOUNTS, *_HISTOGRAM)
_HISTOGRAM_AT = len(_COUNTS) + len(_AMOUNTS)
_ADD = (
    f"INSERT INTO modelwire_totals AS old (span, start, caller, model, {', '.join(_SUMS)})"
    f" VALUES (?, ?, ?, ?{', ?' * len(_SUMS)}) ON CONFLICT (span, start, caller, model) DO UPDATE SET "
    + ", ".join(f"{name} = old.{name} + excluded.{name}" for name in _SUMS)
)


class Totals(NamedTuple):
    """The sums of one group of requests."""

    group: tuple[Any, ...]
    """The values that were grouped by. A request with no key or no model has an empty string for it."""
    requests: int
    errors: int
    cancelled: int
    unpriced: int
    """The requests that used tokens at no known price, and so add nothing to `cost`."""
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost: float
    first_output_seconds: float
    """The sum over the requests in the histogram."""
    first_output_histogram: tuple[int, ...]

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of input tokens that were read from a cache."""
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else None

    def first_output_quantile(self, share: float) -> float | None:
        """Estimate the time to first output that this share of streamed replies stayed under."""
        rank = share * sum(self.first_output_histogram)
        lower = 0.0
        for upper, count in zip(FIRST_OUTPUT_BOUNDS, self.first_output_histogram, strict=False):
            if count and rank <= count:
                return lower + (upper - lower) * rank / count
            rank -= count
            lower = upper
        return lower if self.first_output_histogram[-1] else None


def add_to_totals(transaction: Transaction, entries: Iterable[LoggedRequest]) -> None:
    """A request counts for its last model. What a model used before it failed counts for that model."""
    by_minute: dict[tuple[int, str, str], list[LoggedRequest | Failure]] = defaultdict(list)
    for entry in entries:
        start, caller = int(entry.started // MINUTE) * MINUTE, entry.caller or ""
        by_minute[start, caller, entry.model or ""].append(entry)
        for failure in entry.failures() if entry.failed_models else ():
            if failure.input_tokens is not None:
                by_minute[start, caller, failure.model].append(failure)
    rows: dict[tuple[int, int, str, str], list[float]] = {}
    for (start, caller, model), group in by_minute.items():
        sums = _sums_of(group)
        for span in (MINUTE, HOUR, DAY):
            place = (span, start - start % span, caller, model)
            rows[place] = list(map(add, rows[place], sums)) if place in rows else sums
    # Nodes that lock rows in the same order cannot deadlock.
    transaction.query_many(_ADD, [(*place, *rows[place]) for place in sorted(rows)])


def read_totals(
    database: Database,
    span: int,
    by: Sequence[Dimension] = (),
    *,
    since: float = 0,
    until: float | None = None,
    caller: str | None = None,
    model: str | None = None,
) -> list[Totals]:
    """Return the sums of every span that overlaps the time from `since` to `until`, in the order of `by`.

    A group that has nothing is left out. Spans begin at whole minutes, hours and days in UTC.
    """
    if not set(by) <= {"start", "caller", "model"}:
        raise ValueError(f"cannot group by {by}")
    conditions: dict[str, object] = {
        "span = ?": span,
        "start >= ?": int(since // span) * span,
        "start < ?": None if until is None else ceil(until),
        "caller = ?": caller,
        "model = ?": model,
    }
    conditions = {text: value for text, value in conditions.items() if value is not None}
    sums = [f"SUM({name})" if name in _AMOUNTS else f"CAST(SUM({name}) AS BIGINT)" for name in _SUMS]
    statement = f"SELECT {', '.join([*by, *sums])} FROM modelwire_totals WHERE {' AND '.join(conditions)}"
    if by:
        statement += f" GROUP BY {', '.join(by)}"
    rows = database.scan(lambda transaction: transaction.query(statement, *conditions.values()))
    first, histogram = len(by), len(by) + _HISTOGRAM_AT
    filled = (row for row in rows if row[first] is not None)
    return sorted(Totals._make([row[:first], *row[first:histogram], row[histogram:]]) for row in filled)


def _sums_of(group: list[LoggedRequest | Failure]) -> list[float]:
    """Return the values of the `_SUMS` columns."""
    entries = [entry for entry in group if isinstance(entry, LoggedRequest)]
    used = [entry for entry in group if entry.input_tokens is not None]
    waits = [entry.first_output_seconds for entry in entries if entry.first_output_seconds is not None]
    histogram = [0] * len(_HISTOGRAM)
    for seconds in waits:
        histogram[bisect_left(FIRST_OUTPUT_BOUNDS, seconds)] += 1
    return [
        len(entries),
        sum(entry.error is not None for entry in entries),
        sum(entry.outcome == "cancelled" for entry in entries),
        sum(entry.cost is None for entry in used),
        sum(entry.input_tokens or 0 for entry in used),
        sum(entry.cache_read_tokens or 0 for entry in used),
        sum(entry.cache_write_tokens or 0 for entry in used),
        sum(entry.output_tokens or 0 for entry in used),
        float(sum(entry.cost or 0 for entry in used)),
        float(sum(waits)),
        *histogram,
    ]
