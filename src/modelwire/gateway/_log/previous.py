"""Finding the request that a later one goes on from, among those of its conversation in the log."""

from typing import NamedTuple

from modelwire._database.base import Database
from modelwire.gateway._log.entries import LoggedRequest
from modelwire.gateway._log.reading import latest_requests
from modelwire.gateway._requests.prompt import PromptDigests

USUAL_CACHE_SECONDS = 300

_SEARCHED = (20, 1000)
"""How many requests to look through: a few at first, and many if none of those shares a turn."""


class Previous(NamedTuple):
    request: LoggedRequest
    digests: PromptDigests
    shared_turns: int
    """How many turns at its start the later request repeats."""


def find_previous(
    database: Database, conversation: str | None, digests: PromptDigests, started: float
) -> Previous | None:
    """Return the earlier request that shares the most turns, and the latest of those that share as many.

    An agent's side requests and subagents share its session, so the nearest is not always the one continued.
    """
    best = None
    for limit in _SEARCHED:
        rows = latest_requests(database, limit, before=started, conversation=conversation)
        compared = (_compare(row, digests) for row in rows if row.is_counted)
        best = max(compared, key=lambda previous: previous.shared_turns, default=None)
        if len(rows) < limit or (best and best.shared_turns):
            break
    return best


def likely_cached_tokens(
    database: Database, conversation: str | None, digests: PromptDigests, started: float, model: str
) -> int:
    """Return how much of a request a model will have read from its cache, when it never said.

    That is the whole previous prompt, if this one repeats it soon after and the model used its cache then.
    """
    previous = find_previous(database, conversation, digests, started)
    if previous is None:
        return 0
    row = previous.request
    is_repeated = previous.digests == digests._replace(turns=digests.turns[: len(previous.digests.turns)])
    is_fresh = started - (row.started + row.seconds) <= USUAL_CACHE_SECONDS
    was_cached = bool(row.cache_read_tokens or row.cache_write_tokens)
    return (row.input_tokens or 0) if row.model == model and is_repeated and is_fresh and was_cached else 0


def _compare(row: LoggedRequest, later: PromptDigests) -> Previous:
    digests = PromptDigests.from_bytes(row.digests or b"")
    for position, (old, new) in enumerate(zip(digests.turns, later.turns, strict=False)):
        if old != new:
            return Previous(row, digests, position)
    return Previous(row, digests, min(len(digests.turns), len(later.turns)))
