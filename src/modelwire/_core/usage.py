"""Token counts, and the one check that they pass on every protocol."""

from dataclasses import KW_ONLY, dataclass, field, fields
from math import inf
from typing import Any, Literal

from modelwire._core.value import Value


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class ServerStep(Value):
    """A request that the server made for a reply and bills apart, such as a compaction or an advisor."""

    model: str | None = None
    """The model that it went to, if not the reply's own."""
    uncached_input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    output_tokens: int = 0

    @property
    def usage(self) -> "Usage":
        return Usage(
            self.uncached_input_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
            self.output_tokens,
            cache_write_1h_tokens=self.cache_write_1h_tokens,
        )


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Usage(Value):
    """The tokens of one reply. The first four counts do not overlap, so they add up to the total.

    Values add up with `+` and `sum`. The sum has a `cost` only if every part that used tokens has one.
    """

    uncached_input_tokens: int = 0
    """The input that was neither read from the prompt cache nor written to it."""
    cache_read_tokens: int = 0
    """The input that was read from the prompt cache."""
    cache_write_tokens: int = 0
    """The input that was written to the prompt cache."""
    output_tokens: int = 0
    """The whole output, including reasoning."""
    _: KW_ONLY
    cache_write_1h_tokens: int = 0
    """The share of `cache_write_tokens` that is kept for an hour."""
    reasoning_tokens: int = 0
    """The share of `output_tokens` that was spent on thinking."""
    cost: float | None = None
    """The provider's own figure in US dollars, if it sent one."""
    cache_write_12h_tokens: int = field(default=0, repr=False)
    """The share of `cache_write_tokens` that is kept for 12 hours."""
    audio_input_tokens: int = field(default=0, repr=False)
    """The share of `input_tokens`, cached or not, that is audio."""
    audio_cache_read_tokens: int = field(default=0, repr=False)
    """The share of `cache_read_tokens` that is audio."""
    audio_output_tokens: int = field(default=0, repr=False)
    """The share of `output_tokens` that is audio."""
    image_output_tokens: int = field(default=0, repr=False)
    """The share of `output_tokens` that is images."""
    web_searches: int = field(default=0, repr=False)
    """The searches that the server counted in its usage."""
    price_modifiers: tuple[str, ...] = field(default=(), repr=False)
    """What changes the price besides the service tier: `fast`, or a region such as `region:us`."""
    server_steps: tuple[ServerStep, ...] = field(default=(), repr=False)
    """Requests that the server made on the side. Their tokens are billed, but are not in the counts
    above, which measure this reply's own prompt and output."""

    @property
    def input_tokens(self) -> int:
        """The whole prompt, cached or not."""
        return self.uncached_input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total_tokens(self) -> int:
        """The input and the output together."""
        return self.input_tokens + self.output_tokens

    @property
    def billed_tokens(self) -> int:
        """`total_tokens` and the tokens of the `server_steps`."""
        return self.total_tokens + sum(step.usage.total_tokens for step in self.server_steps)

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        counts = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        costs = [part.cost for part in (self, other) if part.cost is not None]
        has_unpriced_part = any(part.cost is None and part.total_tokens for part in (self, other))
        return Usage(
            **counts,
            cost=sum(costs) if costs and not has_unpriced_part else None,
            price_modifiers=tuple(dict.fromkeys(self.price_modifiers + other.price_modifiers)),
            server_steps=self.server_steps + other.server_steps,
        )

    def __radd__(self, other: Literal[0]) -> "Usage":
        """Accept the 0 that `sum` starts from."""
        return self if other == 0 else NotImplemented


_COUNTS = [each.name for each in fields(Usage) if each.type is int]


def checked_usage(
    *,
    cost: Any = None,
    price_modifiers: tuple[str, ...] = (),
    server_steps: tuple[ServerStep, ...] = (),
    **counts: Any,
) -> Usage | None:
    """A server's counts as `Usage`, or None if they are impossible. They are never clamped."""
    for count in counts.values():
        if type(count) is not int or count < 0:
            return None
    priced = type(cost) in (int, float) and 0 <= cost < inf
    usage = Usage(
        **counts, cost=cost if priced else None, price_modifiers=price_modifiers, server_steps=server_steps
    )
    if usage.reasoning_tokens > usage.output_tokens or usage.cache_write_1h_tokens > usage.cache_write_tokens:
        return None
    return usage
