"""A worker's copy of the keys, which is never trusted for more than a second."""

import asyncio
from math import inf
from time import monotonic

from modelwire._database.base import Database, Transaction
from modelwire._database.threads import in_storage_thread
from modelwire.gateway._keys.access import Access
from modelwire.gateway._keys.table import Key, read_keys, read_version
from modelwire.gateway._refusal import Refusal

TRUSTED_FOR = 1.0
_BETWEEN_READS = 0.05
"""An unknown key is looked for at once, as it may be new. Wrong keys still cause only 20 reads a second."""


class KeyDirectory:
    def __init__(self, database: Database, access: Access) -> None:
        self._database = database
        self._access = access
        self._by_digest: dict[str, Key] = {}
        self._version: int | None = None
        self._read_at = -inf
        self._reading: asyncio.Task[None] | None = None

    async def find(self, digests: list[str]) -> Key | None:
        """Return the first key with one of these digests, in any state. Raises if the database is down."""
        key = self._look_up(digests)
        oldest = monotonic() - (TRUSTED_FOR if key else 0)
        if self._read_at >= oldest:
            return key
        async with self._access.or_refuse():
            while self._read_at < oldest:
                if self._reading is None or self._reading.done():
                    self._reading = asyncio.create_task(self._read())
                await asyncio.shield(self._reading)
        return self._look_up(digests)

    def is_current(self, key: Key) -> bool:
        """Whether a key is surely the one that `latest` would return."""
        return self._by_digest.get(key.digest) is key and monotonic() - self._read_at <= TRUSTED_FOR

    async def latest(self, key: Key) -> Key:
        """Return a key as it is now. Raises if the database is down."""
        if found := await self.find([key.digest]):
            return found
        raise Refusal("auth", "This key is no longer in the gateway's database.")

    def _look_up(self, digests: list[str]) -> Key | None:
        for digest in digests:
            if key := self._by_digest.get(digest):
                return key
        return None

    async def _read(self) -> None:
        def read_if_changed(transaction: Transaction) -> tuple[int, list[Key] | None]:
            version = read_version(transaction)
            return version, None if version == self._version else read_keys(transaction)

        await asyncio.sleep(max(self._read_at + _BETWEEN_READS - monotonic(), 0))
        began = monotonic()
        self._version, keys = await in_storage_thread(lambda: self._database.read(read_if_changed))
        if keys is not None:
            self._by_digest = {key.digest: key for key in keys}
        self._read_at = began
