"""A cache for work on schemas. A gateway's clients choose those, so their number is no bound on memory."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from modelwire._core.limits import MIB

T = TypeVar("T")

MOST_BYTES = 4 * MIB
"""Of JSON, in each cache. What is made from it takes several times as much."""
_LEAST_BYTES_OF_AN_ENTRY = 512


class SizedCache(Generic[T]):
    """Holds values up to a total size, and starts anew when it is full."""

    def __init__(self) -> None:
        self._values: dict[Hashable, T] = {}
        self._sizes: dict[Hashable, int] = {}
        self._total = 0

    def get(self, key: Hashable) -> T | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: T, size: int) -> None:
        """Keep a value that was made from `size` bytes, unless that alone is too much."""
        if size > MOST_BYTES:
            return
        size = max(size, _LEAST_BYTES_OF_AN_ENTRY)
        self._total += size - self._sizes.get(key, 0)
        if self._total > MOST_BYTES:
            self._values, self._sizes, self._total = {}, {}, size
        self._values[key], self._sizes[key] = value, size
