"""Putting off the bookkeeping of finished requests, so as to do it for many at once.

Code that runs once for each request has left the processor's caches by the next, and so takes several times
as long as it does in a loop.
"""

from collections.abc import Callable

from modelwire.gateway._alarm import Alarm
from modelwire.gateway._record import RequestRecord

_WAIT_SECONDS = 0.1


class Batcher:
    def __init__(self) -> None:
        self.receivers: list[Callable[[list[RequestRecord]], None]] = []
        self._records: list[RequestRecord] = []
        self._alarm = Alarm(self.flush)

    def add(self, record: RequestRecord) -> None:
        self._records.append(record)
        self._alarm.set(_WAIT_SECONDS)

    def flush(self) -> None:
        """Give the waiting records to each receiver now."""
        self._alarm.cancel()
        records, self._records = self._records, []
        for receive in self.receivers if records else ():
            receive(records)
