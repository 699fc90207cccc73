"""Prometheus metrics, counted from each request's record.

Every label's value comes from the owner's routes and keys, or from a fixed list. None is a client's text.
"""

import asyncio
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from modelwire._core.errors import missing_extra
from modelwire.gateway._record import RequestRecord

try:
    from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
except ImportError:
    raise missing_extra("The gateway", "gateway") from None

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Where it is set, prometheus-client keeps each process's counts in a file there."""
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = self._counter(
            "requests", "Finished requests.", "action", "route", "model", "outcome", "error"
        )
        self._fallbacks = self._counter(
            "fallbacks", "Failures that led to a route's next model.", "model", "error"
        )
        self._tokens = self._counter(
            "tokens", "Tokens. The four types do not overlap.", "key", "model", "type"
        )
        self._dollars = self._counter(
            "cost_dollars", "What requests with a known price cost.", "key", "model"
        )
        self._unpriced = self._counter(
            "unpriced_requests", "Requests whose cost is not known.", "key", "model"
        )
        self._dropped = Counter(
            "modelwire_log_dropped_rows", "Requests that are missing from the log.", registry=self._registry
        )
        self._dropped_so_far = 0
        self._seconds = self._histogram("request_duration_seconds", "From a request to its last byte.")
        self._first_output = self._histogram("first_token_seconds", "From a request to its first output.")

    def count(self, record: RequestRecord) -> None:
        model, key = str(record.model or ""), record.caller or ""
        self._requests(record.action, record.route or "", model, record.outcome, record.error or "").inc()
        for failed, kind in record.failed_models:
            self._fallbacks(str(failed), kind).inc()
        if model:
            self._seconds(model).observe(record.seconds)
        if record.first_output_seconds is not None:
            self._first_output(model).observe(record.first_output_seconds)
        for charged_model, usage, cost, _ in record.charges.values():
            name = model if charged_model is record.model else str(charged_model)
            for kind, tokens in (
                ("uncached_input", usage.uncached_input_tokens),
                ("cache_read", usage.cache_read_tokens),
                ("cache_write", usage.cache_write_tokens),
                ("output", usage.output_tokens),
            ):
                if tokens > 0:
                    self._tokens(key, name, kind).inc(tokens)
            if cost is None:
                self._unpriced(key, name).inc()
            else:
                self._dollars(key, name).inc(max(cost, 0))

    def note_dropped_rows(self, so_far: int) -> None:
        if so_far > self._dropped_so_far:
            self._dropped.inc(so_far - self._dropped_so_far)
            self._dropped_so_far = so_far

    async def render(self) -> bytes:
        """Return the counts of all workers in Prometheus's text format."""
        registry = self._registry
        if os.environ.get(_FOLDER_VARIABLE):
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return await asyncio.to_thread(generate_latest, registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
        # Finding a series by its labels takes longer than adding to it.
        return cache(Counter(f"modelwire_{name}", meaning, labels, registry=self._registry).labels)

    def _histogram(self, name: str, meaning: str) -> Callable[..., Histogram]:
        histogram = Histogram(
            f"modelwire_{name}", meaning, ["model"], buckets=_SECONDS, registry=self._registry
        )
        return cache(histogram.labels)


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Have the processes that are started within the block add up their counts."""
    with tempfile.TemporaryDirectory(prefix="modelwire-metrics-") as folder:
        os.environ[_FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[_FOLDER_VARIABLE]
