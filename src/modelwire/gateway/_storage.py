"""All that a gateway keeps in its database, opened and closed together."""

import asyncio

from modelwire._core.errors import ConfigurationError, StorageError
from modelwire._database.base import Location
from modelwire._database.threads import in_storage_thread
from modelwire.gateway._keys.access import Access
from modelwire.gateway._keys.directory import KeyDirectory
from modelwire.gateway._keys.ledger import Ledger
from modelwire.gateway._log.previous import likely_cached_tokens
from modelwire.gateway._log.writing import LogWriter
from modelwire.gateway._record import RequestRecord
from modelwire.gateway._tables import open_gateway_database

_MOST_SEARCH_SECONDS = 2


class Storage:
    def __init__(self, location: Location, *, log_days: float, log_content: bool) -> None:
        if not log_days > 0:
            raise ConfigurationError("the log must be kept for more than 0 days")
        self.database = open_gateway_database(location)
        self.log = LogWriter(self.database, log_days)
        access = Access()
        self.keys = KeyDirectory(self.database, access)
        self.ledger = Ledger(self.database, access)
        self.keeps_content = log_content
        self._is_closed = False

    async def likely_cached_tokens(self, record: RequestRecord) -> int:
        """Return how much of a request the log suggests was cached, or 0 if the log cannot be read."""
        if (digests := record.digests) is None:
            return 0

        def search() -> int:
            self.log.flush()  # The previous request may have only just ended.
            model = str(record.model)
            return likely_cached_tokens(self.database, record.conversation, digests, record.started, model)

        try:
            async with asyncio.timeout(_MOST_SEARCH_SECONDS):
                return await in_storage_thread(search)
        except (StorageError, TimeoutError):
            return 0

    async def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            await self.ledger.close()
            await in_storage_thread(self.log.close)
            self.database.close()
