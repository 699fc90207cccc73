"""What the page shows, read from the request log. Each view takes the query of its URL and returns JSON."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict

from modelwire._core.value import JsonObject
from modelwire._database.base import Database
from modelwire.gateway._log.entries import LoggedRequest
from modelwire.gateway._log.misses import explain_cache
from modelwire.gateway._log.reading import find_content, find_request, latest_requests
from modelwire.gateway._log.totals import DAY, HOUR, MINUTE, Dimension, Totals, read_totals
from modelwire.gateway._refusal import Refusal

_RANGES = {"1h": (MINUTE, 60), "24h": (HOUR, 24), "7d": (HOUR, 168), "30d": (DAY, 30)}
"""The seconds that one point of a chart stands for, and the number of points."""
_REQUESTS_AT_ONCE = 25
_MOST_GROUPS = 200
_MOST_CONTENT = 200_000


def overview(database: Database, query: Mapping[str, str]) -> JsonObject:
    """Return the sums of a range of time: in all, for each point of the charts, by key and by model."""
    if (chosen := _RANGES.get(query.get("range", ""))) is None:
        raise Refusal("invalid_request", f"The range must be one of {', '.join(_RANGES)}.")
    span, points = chosen
    first = (int(time.time()) // span - points + 1) * span

    def totals(*by: Dimension) -> list[Totals]:
        return read_totals(database, span, by, since=first, caller=query.get("key"), model=query.get("model"))

    by_start = {group.group[0]: _figures(group) for group in totals("start")}
    whole = totals()
    return {
        "is_empty": not whole and not read_totals(database, DAY),
        "first": first,
        "span": span,
        "total": _figures(whole[0]) if whole else None,
        "points": [by_start.get(first + number * span) for number in range(points)],
        "keys": _largest(totals("caller")),
        "models": _largest(totals("model")),
    }


def requests(database: Database, query: Mapping[str, str]) -> JsonObject:
    """Return the newest requests, or those before a time."""
    found = latest_requests(
        database,
        _REQUESTS_AT_ONCE + 1,
        before=_time(query["before"]) if "before" in query else None,
        caller=query.get("key"),
        model=query.get("model"),
        errors_only="errors" in query,
    )
    return {
        "requests": [_summary(request) for request in found[:_REQUESTS_AT_ONCE]],
        "has_older": len(found) > _REQUESTS_AT_ONCE,
    }


def one_request(database: Database, query: Mapping[str, str]) -> JsonObject:
    """Return all that is known of a request, with what was changed and why it missed the cache."""
    if (request := find_request(database, query.get("id", ""))) is None:
        raise Refusal("not_found", "The log has no such request. It may have expired.")
    view: JsonObject = {
        **_summary(request),
        "changes": [asdict(change) for change in request.changes()],
        "failures": [failure._asdict() for failure in request.failures()],
    }
    if report := explain_cache(database, request):
        view["cache"] = {
            "is_hit": report.is_hit,
            "previous": _summary(report.previous) if report.previous else None,
            "causes": [cause._asdict() for cause in report.causes],
        }
    if content := find_content(database, request.id):
        view["content"] = {"request": _cut(content.request), "reply": content.reply and _cut(content.reply)}
    return view


def _figures(totals: Totals) -> JsonObject:
    return {
        "cost": totals.cost,
        "unpriced": totals.unpriced,
        "requests": totals.requests,
        "errors": totals.errors,
        "cancelled": totals.cancelled,
        "input_tokens": totals.input_tokens,
        "output_tokens": totals.output_tokens,
        "cache_read_tokens": totals.cache_read_tokens,
        "cache_hit_rate": totals.cache_hit_rate,
        "first_token_median": totals.first_output_quantile(0.5),
        "first_token_p95": totals.first_output_quantile(0.95),
    }


def _largest(groups: list[Totals]) -> list[JsonObject]:
    groups = sorted(groups, key=lambda group: (group.cost, group.requests), reverse=True)
    return [{"name": group.group[0], **_figures(group)} for group in groups[:_MOST_GROUPS]]


def _summary(request: LoggedRequest) -> JsonObject:
    fields = request._asdict()
    del fields["digests"], fields["adjustments"], fields["failed_models"]
    return {**fields, "change_count": len(request.changes()), "fell_back": bool(request.failed_models)}


def _time(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise Refusal("invalid_request", "A time must be a number of seconds since 1970.")
    return seconds


def _cut(text: str) -> str:
    if len(text) <= _MOST_CONTENT:
        return text
    return f"{text[:_MOST_CONTENT]}\n[{len(text) - _MOST_CONTENT:,} more characters are in the database]"
