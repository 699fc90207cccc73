"""The most that a request can cost, which is what a budget must have room for."""

import time
from dataclasses import replace
from functools import lru_cache

from modelwire._core.messages import AssistantMessage
from modelwire._core.protocols import PROTOCOLS
from modelwire._core.usage import Usage
from modelwire._core.value import JsonObject
from modelwire._providers.cost import cost
from modelwire._providers.model import Model
from modelwire._wire.decode.listing import at
from modelwire._wire.encode.request import Request

USUAL_OUTPUT_LIMIT = 128_000
"""Assumed when neither the request nor the model's settings give one."""

_HIDDEN_TOKENS = 1024
"""A provider's own text around the prompt."""
_STEP = 256
_MOST_TOKENS = 10**9
_CHOICES_FIELDS = (
    *("n", "best_of"),
    *("generationConfig.candidateCount", "generationConfig.candidate_count"),
    *("generation_config.candidateCount", "generation_config.candidate_count"),
)
_NO_DEARER_TIERS = ("flex", "standard_only", "unspecified")
_LONGEST_TIER = 40


def most_cost(request: Request) -> float | None:
    """Return a bound on the cost of a request's tokens, or None if they have no price.

    No token is shorter than a byte, so the body's size bounds the input.
    """
    model, body = request.model, request.body
    input_tokens = len(request.content) + _HIDDEN_TOKENS
    input_tokens = min(input_tokens + -input_tokens % _STEP, model.context_window or _MOST_TOKENS)
    # A server ignores another protocol's field, so only this protocol's own can lower the bound.
    limit = _largest(body, PROTOCOLS[model.provider.protocol].output_limit_fields)
    limit = limit or model.max_output_tokens or USUAL_OUTPUT_LIMIT
    output_tokens = min(limit * (_largest(body, _CHOICES_FIELDS) or 1), _MOST_TOKENS)
    minute = int(time.time() // 60)
    return _remembered_cost(
        model, input_tokens, output_tokens, asked_tier(request), _is_fast(request), minute
    )


def asked_tier(request: Request) -> str | None:
    """Return the service tier that a request asks for, unless it cannot cost more than the usual one."""
    for path in PROTOCOLS[request.model.provider.protocol].tier_fields:
        tier = at(request.body, path)
        if type(tier) is str and tier.lower() not in _NO_DEARER_TIERS:
            return tier[:_LONGEST_TIER].lower()
    return None


def cautious_cost(request: Request, turn: AssistantMessage) -> float:
    """Return what to charge for a turn whose exact cost is not known.

    Its tokens pay the dearest price that is known, and the fees that are known are added.
    """
    model, usage = request.model, turn.usage or Usage()
    tokens = usage.input_tokens, usage.billed_tokens - usage.input_tokens
    as_asked = _dearest_cost(model, *tokens, asked_tier(request), _is_fast(request))
    for_tokens = as_asked or _dearest_cost(model, *tokens) or 0.0
    without_tokens = replace(turn, usage=Usage(web_searches=usage.web_searches), service_tier=None)
    fees = cost(without_tokens, model, known_only=True)
    return max(for_tokens + fees, cost(turn, model, known_only=True))  # Audio can be dearer than any text.


def _is_fast(request: Request) -> bool:
    return request.body.get("speed") == "fast"


def _dearest_cost(
    model: Model, input_tokens: int, output_tokens: int, tier: str | None = None, is_fast: bool = False
) -> float | None:
    """Return the cost of some tokens if the input is billed in the dearest of the ways that have a price."""
    modifiers = ("fast",) if is_fast else ()
    usages = (
        Usage(input_tokens, 0, 0, output_tokens, price_modifiers=modifiers),
        Usage(0, 0, input_tokens, output_tokens, price_modifiers=modifiers),
        Usage(
            0, 0, input_tokens, output_tokens, price_modifiers=modifiers, cache_write_1h_tokens=input_tokens
        ),
    )
    replies = (AssistantMessage((), origin=model.origin, usage=usage, service_tier=tier) for usage in usages)
    plain, *written = (cost(reply, model) for reply in replies)
    return None if plain is None else max(plain, *(dollars or 0 for dollars in written))


@lru_cache(maxsize=1024)
def _remembered_cost(
    model: Model, input_tokens: int, output_tokens: int, tier: str | None, is_fast: bool, minute: int
) -> float | None:
    """`minute` keeps the answer fresh, since some prices change with the time of day."""
    return _dearest_cost(model, input_tokens, output_tokens, tier, is_fast)


def _largest(body: JsonObject, paths: tuple[str, ...]) -> int:
    """Return the largest number at these paths, or 0. Some servers read a number in a string too."""
    largest = 0
    for path in paths:
        if (value := at(body, path)) is None:
            continue
        try:
            number = int(min(float(value) if type(value) is str else value, _MOST_TOKENS))
        except (TypeError, ValueError):
            continue
        largest = max(largest, number)
    return largest
