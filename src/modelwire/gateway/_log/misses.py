"""Why a request missed the prompt cache: how it differs from the one before it in its conversation."""

from collections.abc import Iterator
from typing import NamedTuple

from modelwire._database.base import Database
from modelwire.gateway._log.entries import LoggedRequest
from modelwire.gateway._log.reading import latest_requests
from modelwire.gateway._requests.prompt import PromptDigests

_MOST_COMPARED = 20
_USUAL_LIFETIME = 300
_USUAL_MINIMUM = 1024
_SHARE_THAT_IS_A_HIT = 0.8
"""Caches work in blocks, so the end of the last prompt is often not read."""


class Cause(NamedTuple):
    part: str
    """`first`, `model`, `tools`, `instructions`, `options`, `turns`, `expired`, `short` or `provider`."""
    explanation: str
    """One or two sentences. They may hold models' names."""


class CacheReport(NamedTuple):
    is_hit: bool
    """Whether about all of the previous prompt was read from the cache."""
    previous: LoggedRequest | None
    shared_turns: int
    """How many turns at the start are the same as in `previous`."""
    causes: list[Cause]
    """In the order in which a cache reads the parts, so the first did the most harm. Empty for a hit."""


def explain_cache(database: Database, request: LoggedRequest) -> CacheReport | None:
    """Say whether a request hit the cache, and if not, why. It is None if no model took the request."""
    if not (request.digests and request.input_tokens is not None):
        return None
    digests = PromptDigests.from_bytes(request.digests)
    latest = latest_requests(
        database, _MOST_COMPARED, before=request.started, conversation=request.conversation
    )
    earlier = [
        (other, PromptDigests.from_bytes(other.digests))
        for other in latest
        if other.digests and other.input_tokens is not None
    ]
    cached = request.cache_read_tokens or 0
    if not earlier:
        if cached and cached >= _SHARE_THAT_IS_A_HIT * request.input_tokens:
            return CacheReport(True, None, 0, [])
        return CacheReport(False, None, 0, [Cause("first", "It is the first request of its conversation.")])
    # An agent's side requests share its session, so the nearest request is not always the one continued.
    previous, before = max(earlier, key=lambda pair: _shared_turns(pair[1], digests))
    shared = _shared_turns(before, digests)
    if cached and cached >= _SHARE_THAT_IS_A_HIT * (previous.input_tokens or 0):
        return CacheReport(True, previous, shared, [])
    causes = list(_differences(previous, before, request, digests))
    return CacheReport(False, previous, shared, causes or [_other_cause(previous, request)])


def _shared_turns(before: PromptDigests, after: PromptDigests) -> int:
    for position, (old, new) in enumerate(zip(before.turns, after.turns, strict=False)):
        if old != new:
            return position
    return min(len(before.turns), len(after.turns))


def _differences(
    previous: LoggedRequest, before: PromptDigests, request: LoggedRequest, after: PromptDigests
) -> Iterator[Cause]:
    if previous.model != request.model:
        failure = dict(request.failures()).get(previous.model or "")
        why = f", which failed ({failure})" if failure else ""
        yield Cause("model", f"It went to {request.model}. The cache is at {previous.model}{why}.")
    if before.tools != after.tools:
        yield Cause("tools", "The tools, or their order, changed.")
    if before.instructions != after.instructions:
        yield Cause("instructions", "The instructions changed. A date or a time in them is a common cause.")
    if before.options != after.options:
        yield Cause("options", "The reasoning level, tool choice, verbosity or output schema changed.")
    shared = _shared_turns(before, after)
    if shared < min(len(before.turns), len(after.turns)):
        yield Cause("turns", f"Turn {shared + 1} of the previous {len(before.turns)} was changed or removed.")
    elif shared < len(before.turns):
        yield Cause("turns", f"The conversation was cut from {len(before.turns)} turns to {shared}.")


def _other_cause(previous: LoggedRequest, request: LoggedRequest) -> Cause:
    """Return the likeliest reason for a miss when the previous request is a prefix of this one."""
    if (previous.input_tokens or 0) < _USUAL_MINIMUM:
        return Cause(
            "short",
            f"The previous prompt had {previous.input_tokens:,} tokens."
            f" Most providers cache only {_USUAL_MINIMUM:,} or more.",
        )
    if (pause := request.started - previous.started) > _USUAL_LIFETIME:
        return Cause(
            "expired",
            f"Nothing changed, but {pause / 60:,.0f} minutes had passed."
            f" Most caches last about {_USUAL_LIFETIME // 60}.",
        )
    return Cause(
        "provider",
        "The client changed nothing before its new turns. The provider has no cache, had dropped this prompt"
        " from it, or needs cache markers that the request lacks.",
    )
