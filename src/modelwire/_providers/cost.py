"""What replies cost. A cost that is not known is None, never 0."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from math import fsum
from typing import Any, Literal, NamedTuple, cast, overload

from modelwire._core.blocks import Opaque
from modelwire._core.messages import (
    AssistantMessage,
    Compaction,
    MediaDescription,
    Message,
    Origin,
    ToolUsage,
    to_messages,
)
from modelwire._core.usage import Usage
from modelwire._providers.catalog.fees import FEE_OF_ITEM, UNPRICED_METADATA
from modelwire._providers.catalog.presets import PRESETS
from modelwire._providers.model import Model
from modelwire._providers.model_settings import Prices, settings_for
from modelwire._providers.price_list import RateSteps, find_listed
from modelwire._providers.provider import Provider

_ORDINARY_TIERS = (None, "", "auto", "default", "standard", "on_demand")
_ERRORS_AFTER_THE_END = ("invalid_tool_arguments", "empty_response")
"""A reply with one of these errors ran to its end, so its counts are final."""
_UNITS = {"web_search": 1000, "file_search": 1000}
"""How many of a thing its rate is for, if not a million."""

Priced = Provider | Model | Iterable[Provider | Model] | Mapping[str, Provider]


class _Amount(NamedTuple):
    dollars: float
    is_whole: bool
    """False if some of the cost is not known, so that `dollars` is only a lower bound."""


_UNKNOWN = _Amount(0.0, False)


@overload
def cost(
    history: AssistantMessage | Sequence[Message],
    providers: Priced = (),
    *,
    known_only: Literal[True],
    at: datetime | None = None,
) -> float: ...


@overload
def cost(
    history: AssistantMessage | Sequence[Message],
    providers: Priced = (),
    *,
    known_only: bool = False,
    at: datetime | None = None,
) -> float | None: ...


def cost(
    history: AssistantMessage | Sequence[Message],
    providers: Priced = (),
    *,
    known_only: bool = False,
    at: datetime | None = None,
) -> float | None:
    """Return the cost of one reply, or of all that models wrote in a history, in US dollars.

    It is the provider's own figure if it sent one, else from the `prices` of the matching model or
    provider in `providers`, else from genai-prices if that is installed. Listed prices are those in
    force `at` a time, which is now by default.

    If any part of the cost is unknown, the result is None. With `known_only`, it is instead the sum of
    the parts that are known, which is a lower bound.
    """
    known = _as_list(providers)
    at = at.astimezone(UTC) if at else datetime.now(UTC)
    if isinstance(history, AssistantMessage):
        total = _reply_cost(history, known, at)
    else:
        total = _add([_reply_cost(reply, known, at) for reply in billed_replies(history)])
    return total.dollars if total.is_whole or known_only else None


def _as_list(providers: Priced) -> list[Provider | Model]:
    if isinstance(providers, Provider | Model):
        return [providers]
    known = list(providers.values() if isinstance(providers, Mapping) else providers)
    if not all(isinstance(item, Provider | Model) for item in known):
        raise TypeError("cost takes Provider or Model objects for their prices; a preset needs none")
    return known


def billed_replies(history: Sequence[Message]) -> Iterator[AssistantMessage]:
    """Yield a reply for each request that was paid for, summaries and descriptions of images included."""
    for message in to_messages(history):
        if isinstance(message, Compaction) and message.piece_usages:
            for usage in message.piece_usages:
                yield AssistantMessage((), origin=message.origin, usage=usage)
        elif isinstance(message, Compaction | MediaDescription) and (message.origin or message.usage):
            yield AssistantMessage((), origin=message.origin, usage=message.usage)
        elif isinstance(message, ToolUsage):
            yield AssistantMessage(
                (),
                origin=message.origin,
                usage=message.usage,
                response_model=message.response_model,
                service_tier=message.service_tier,
            )
        elif isinstance(message, AssistantMessage) and not _was_refused(message):
            yield message


def usage_records(reply: AssistantMessage) -> list[ToolUsage]:
    """Return the records that stand for the cost of a reply which is not itself stored."""
    usage = reply.usage
    record = ToolUsage(
        origin=reply.origin, usage=usage, response_model=reply.response_model, service_tier=reply.service_tier
    )
    if usage is not None and usage.cost is None and (_was_cut_off(reply) or _tool_fees(reply)):
        return [record, ToolUsage(origin=reply.origin)]  # More was billed than the counts show.
    return [record]


def listed_as(preset: str | None) -> str | None:
    """Return a preset's id in genai-prices, if it has one."""
    return entry.priced_as if (entry := PRESETS.get(preset or "")) else None


def _was_refused(reply: AssistantMessage) -> bool:
    """A request that got an error status and nothing else is not billed."""
    return bool(reply.error and (reply.error.status or 0) >= 400 and not reply.content and not reply.usage)


def _add(amounts: list[_Amount]) -> _Amount:
    if len(amounts) == 1:
        return amounts[0]
    return _Amount(fsum(each.dollars for each in amounts), all(each.is_whole for each in amounts))


def _reply_cost(reply: AssistantMessage, known: list[Provider | Model], at: datetime) -> _Amount:
    usage, origin = reply.usage, reply.origin
    if usage is not None and usage.cost is not None:
        return _Amount(usage.cost, True)
    if usage is None or origin is None:
        return _UNKNOWN
    tiers = () if reply.service_tier in _ORDINARY_TIERS else (str(reply.service_tier),)
    modifiers = (*tiers, *usage.price_modifiers)
    # The server's name for the model is the more exact: an alias or a deployment resolves to it.
    rates = _find_rates(origin, reply.response_model, modifiers, known, at)
    amounts = [_price(_quantities(usage) | _tool_fees(reply), usage.input_tokens, rates)]
    for step in usage.server_steps:
        step_rates = rates
        if step.model:
            other = Origin(origin.provider, origin.protocol, step.model)
            step_rates = _find_rates(other, None, modifiers, known, at)
        counts = step.usage
        amounts.append(_price(_quantities(counts), counts.input_tokens, step_rates))
    if _was_cut_off(reply):
        amounts.append(_UNKNOWN)
    return _add(amounts)


def _was_cut_off(reply: AssistantMessage) -> bool:
    """Whether the reply stopped before the server's last count, so that more was billed than counted."""
    ran_to_its_end = reply.error is not None and reply.error.kind in _ERRORS_AFTER_THE_END
    return reply.stop_reason in ("aborted", "error") and not ran_to_its_end


def _quantities(usage: Usage) -> dict[str, int]:
    """Split the counts into parts that do not overlap, by the name of each part's rate."""
    uncached_audio = usage.audio_input_tokens - usage.audio_cache_read_tokens
    return {
        "input": usage.uncached_input_tokens - uncached_audio,
        "audio_input": uncached_audio,
        "cache_read": usage.cache_read_tokens - usage.audio_cache_read_tokens,
        "audio_cache_read": usage.audio_cache_read_tokens,
        "cache_write": usage.cache_write_tokens - usage.cache_write_1h_tokens - usage.cache_write_12h_tokens,
        "cache_write_1h": usage.cache_write_1h_tokens,
        "cache_write_12h": usage.cache_write_12h_tokens,
        "output": usage.output_tokens - usage.audio_output_tokens - usage.image_output_tokens,
        "audio_output": usage.audio_output_tokens,
        "image_output": usage.image_output_tokens,
        "web_search": usage.web_searches,
    }


def _tool_fees(reply: AssistantMessage) -> dict[str, int]:
    """Count the uses of server-side tools that show in the reply's content, and not in its usage."""
    fees: dict[str, int] = {}
    for block in reply.content:
        if isinstance(block, Opaque) and (fee := FEE_OF_ITEM.get(str(block.data.get("type")))):
            action = block.data.get("action")
            # Opening or reading a page that a search found is not billed again.
            if not isinstance(action, dict) or action.get("type") == "search":
                fees[fee] = fees.get(fee, 0) + 1
    for field, keys in UNPRICED_METADATA.items():
        metadata = (reply.replay or {}).get(field)
        if isinstance(metadata, dict) and any(metadata.get(key) for key in keys):
            fees[field] = 1
    return fees


def _find_rates(
    origin: Origin,
    response_model: str | None,
    modifiers: tuple[str, ...],
    known: list[Provider | Model],
    at: datetime,
) -> RateSteps | None:
    prices, preset, base_model = _own_settings(origin, known)
    if prices:
        return _own_rates(prices, modifiers)
    provider_id = listed_as(preset)
    for model_id in (response_model, base_model, origin.model):
        if provider_id and model_id and (listed := find_listed(provider_id, model_id)):
            return listed.rates(modifiers, at)
    return None


def _own_settings(
    origin: Origin, known: list[Provider | Model]
) -> tuple[Prices | None, str | None, str | None]:
    """Return the prices that the caller gave for a model, its provider's preset and its base model."""
    for item in known:
        if isinstance(item, Model) and (item.provider.name, item.id) == (origin.provider, origin.model):
            return item.prices, item.provider.based_on, item.base_model
    for item in known:
        provider = item if isinstance(item, Provider) else item.provider
        if provider.name == origin.provider:
            settings = settings_for(origin.model, provider.models)
            return settings.get("prices"), provider.based_on, settings.get("base_model")
    return None, origin.provider, None


def _own_rates(prices: Prices, modifiers: tuple[str, ...]) -> RateSteps | None:
    if not modifiers and "long_context" not in prices:
        return [(-1, cast(dict[str, float], prices))]
    factor = 1.0
    for modifier in modifiers:
        if modifier not in prices.get("service_tiers", {}):
            return None
        factor *= prices["service_tiers"][modifier]

    def scaled(rates: Mapping[str, Any]) -> dict[str, float]:
        # A tier changes the price of tokens, and not the fee for a search.
        return {
            name: rate if name in _UNITS else rate * factor
            for name, rate in rates.items()
            if name not in ("long_context", "service_tiers", "above")
        }

    steps = [(-1, scaled(prices))]
    if long_context := prices.get("long_context"):
        steps.append((long_context["above"], scaled({**prices, **long_context})))
    return steps


def _price(quantities: Mapping[str, int], input_tokens: int, steps: RateSteps | None) -> _Amount:
    if steps is None or min(quantities.values()) < 0:
        return _UNKNOWN
    rates = steps[0][1]
    for above, higher_rates in steps[1:]:
        if input_tokens > above:
            rates = higher_rates
    parts, is_whole = [], True
    for name, count in quantities.items():
        if count and name in rates:
            parts.append(count * rates[name] / _UNITS.get(name, 1_000_000))
        elif count:
            is_whole = False
    return _Amount(fsum(parts), is_whole)
