"""Reading and keeping the JSON values of one reply, within the limits."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

from modelwire._core.errors import Fault
from modelwire._core.limits import Limits
from modelwire._core.support.unicode import clean_text, clean_value
from modelwire._core.value import JsonObject
from modelwire._wire.decode.parsing import (
    UNREADABLE,
    Pieces,
    check_width,
    count_values,
    parse_with_surrogates,
    past_limit,
    too_wide,
)

T = TypeVar("T")

_COPIES = 3
"""How often a server may send one value: as its block starts, as it ends, and with the whole reply."""

_decoder_for: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
"""Making a decoder takes longer than decoding an event with it."""


class ReplyValues:
    """The part of the assembler that knows JSON and the limits, and nothing of blocks or events."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._values_left = limits.json_values * _COPIES
        self._surrogates = False
        """An event held half of a surrogate pair, so text needs cleaning from here on."""

    def read(self, data: bytes, shape: type[T]) -> T:
        """An event's JSON as a value of `shape`."""
        try:
            value: T = _decoder_for(shape).decode(data)
        except UNREADABLE:
            value = msgspec.convert(parse_with_surrogates(data), shape)
            self._surrogates = True
        return value

    def keep(self, value: T) -> T:
        """Return a server's JSON value, once it is known to be small and shallow enough to store."""
        if not value:
            return value
        self._values_left -= self._count_values(value)
        if self._values_left < 0:
            raise too_wide(self.limits)
        return value

    def _count_values(self, value: Any) -> int:
        values = count_values(value, self.limits.json_depth)
        if values is None:
            raise self.too_deep()
        return values

    def too_deep(self) -> Fault:
        return past_limit("JSON is nested deeper than", "json_depth", self.limits.json_depth)

    def check_block_count(self, blocks: int) -> None:
        if blocks > self.limits.blocks:
            raise past_limit("the reply has more blocks than", "blocks", self.limits.blocks)

    def parse_object(self, text: str) -> JsonObject | None:
        """The JSON object that `text` spells, if it spells exactly one."""
        if len(text) > self.limits.json_values:
            check_width(text.encode(errors="replace"), self.limits)
        try:
            try:
                value = msgspec.json.decode(text)
            except (ValueError, msgspec.DecodeError):
                value = clean_value(parse_with_surrogates(text))
        except RecursionError:
            raise self.too_deep() from None
        except ValueError:
            return None
        self._count_values(value)
        return value if isinstance(value, dict) else None

    def clean(self, value: Any) -> Any:
        """A value with no half of a surrogate pair in its strings. It is not a copy unless it has to be."""
        return self.snapshot(value) if self._surrogates else value

    def snapshot(self, value: Any) -> Any:
        """A copy of a JSON value as it stands, with its strings joined and clean."""
        if isinstance(value, Pieces):
            value = "".join(value)
        if isinstance(value, str):
            return clean_text(value) if self._surrogates else value
        if isinstance(value, dict):
            return {self.snapshot(key): self.snapshot(item) for key, item in value.items()}
        return [self.snapshot(item) for item in value] if isinstance(value, list) else value
