"""Why a request missed the prompt cache: how it differs from the one before it in its conversation."""

from collections.abc import Iterator
from typing import NamedTuple

from modelwire._database.base import Database
from modelwire.gateway._log.entries import LoggedRequest
from modelwire.gateway._log.previous import USUAL_CACHE_SECONDS, Previous, find_previous
from modelwire.gateway._requests.prompt import PromptDigests

_USUAL_MINIMUM = 1024
# Caches work in blocks, so a hit often leaves the end of the last prompt unread.
_UNREAD_SHARE = 0.2
_MOST_UNREAD_TOKENS = 4096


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
    """Say whether a request hit the cache, and if not, why. It is None if no model counted the request."""
    if not request.is_counted:
        return None
    digests = PromptDigests.from_bytes(request.digests or b"")
    previous = find_previous(database, request.conversation, digests, request.started)
    row, shared = (previous.request, previous.shared_turns) if previous else (None, 0)
    expected = request.input_tokens or 0
    if row and shared:
        expected = min(expected, row.input_tokens or 0)
    if _is_hit(request.cache_read_tokens or 0, expected):
        return CacheReport(True, row, shared, [])
    if previous is None:
        return CacheReport(False, None, 0, [Cause("first", "It is the first request of its conversation.")])
    causes = list(_differences(previous, request, digests))
    return CacheReport(False, row, shared, causes or [_other_cause(previous.request, request)])


def _is_hit(cached: int, expected: int) -> bool:
    return cached > 0 and expected - cached <= min(_UNREAD_SHARE * expected, _MOST_UNREAD_TOKENS)


def _differences(earlier: Previous, request: LoggedRequest, after: PromptDigests) -> Iterator[Cause]:
    previous, before, shared = earlier
    if previous.model != request.model:
        errors = {failure.model: failure.error for failure in request.failures()}
        why = f", which failed ({errors[previous.model]})" if previous.model in errors else ""
        yield Cause("model", f"It went to {request.model}. The cache is at {previous.model}{why}.")
    if before.tools != after.tools:
        yield Cause("tools", "The tools, or their order, changed.")
    if before.instructions != after.instructions:
        yield Cause("instructions", "The instructions changed. A date or a time in them is a common cause.")
    if before.options != after.options:
        yield Cause("options", "The reasoning level, tool choice, verbosity or output schema changed.")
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
    if (pause := request.started - previous.started) > USUAL_CACHE_SECONDS:
        return Cause(
            "expired",
            f"Nothing changed, but {pause / 60:,.0f} minutes had passed."
            f" Most caches last about {USUAL_CACHE_SECONDS // 60}.",
        )
    return Cause(
        "provider",
        "The client changed nothing before its new turns. The provider has no cache, had dropped this prompt"
        " from it, or needs cache markers that the request lacks.",
    )
