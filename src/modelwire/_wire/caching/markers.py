"""Anthropic-style cache markers, on Messages and on the Chat Completions gateways that take them."""

from collections.abc import Callable, Sequence
from typing import Any

from modelwire._core.value import JsonObject
from modelwire._wire.encode.draft import RequestDraft
from modelwire._wire.encode.options import refuse_long_retention

FIELD = "cache_control"
MOST = 4

_LOOKBACK = 20
"""How many blocks before a marker the server searches for an earlier write."""
_UNMARKABLE = ("thinking", "redacted_thinking")


def marker(request: RequestDraft) -> JsonObject | None:
    """Return the marker for the `cache` option, or None if caching is turned off.

    It is on by default, so that an agent's loop gets hits without asking.
    """
    retention = request.options.get("cache", "short")
    if retention == "long" and request.model.switches.long_cache_retention:
        return {"type": "ephemeral", "ttl": "1h"}
    refuse_long_retention(request)
    return None if retention == "none" else {"type": "ephemeral"}


def mark_last(blocks: Any, mark: JsonObject) -> bool:
    """Mark the last block that can be marked, in a list that the encoder made. Return whether one was."""
    if not isinstance(blocks, list):
        return False
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        if block.get("type") not in _UNMARKABLE and not block.get("defer_loading"):
            blocks[index] = {**block, FIELD: mark}
            return True
    return False


def mark_tail(
    request: RequestDraft,
    messages: Sequence[JsonObject],
    mark: JsonObject,
    place: Callable[[Any, JsonObject], bool] = mark_last,
) -> None:
    """Mark the end of the conversation, and the end of the previous request if that is far behind.

    `place` marks one message's content, and says whether it could.
    """
    turns = (message for message in reversed(messages) if message["role"] not in ("system", "developer"))
    if request.options.get("skip_cache_write"):
        next(turns, None)
    is_marked, distance = False, 0
    for message in turns:
        is_marked = is_marked or place(message.get("content"), mark)
        if not is_marked:
            continue
        distance += len(message.get("content") or ()) + len(message.get("tool_calls", ()))
        if message["role"] == "assistant":
            # After a wide round of calls the previous request's marker is out of sight, so it is set again.
            if distance >= _LOOKBACK and (previous := next(turns, None)):
                place(previous.get("content"), mark)
            return


def limit_markers(request: RequestDraft) -> None:
    """Keep the last four. Only protocol blocks count: a field of that name in a schema is the user's data."""
    body = request.body
    contents = [body.get("tools"), body.get("system"), *[each.get("content") for each in body["messages"]]]
    # A marker on the body itself takes one of the places.
    room = MOST - 1 if body.get(FIELD) else MOST
    # Counting them is quicker than finding where each is, and there are seldom too many.
    if _count_markers(contents) <= room:
        return
    places = ["tools", "system", *range(len(body["messages"]))]
    marked = [
        (place, index)
        for place, blocks in zip(places, contents, strict=True)
        if isinstance(blocks, list)
        for index, block in enumerate(blocks)
        if isinstance(block, dict) and block.get(FIELD)
    ]
    copies: dict[Any, list[JsonObject]] = {}
    for place, index in marked[:-room]:
        if place not in copies:
            copies[place] = _editable_blocks(body, place)
        blocks = copies[place]
        blocks[index] = {name: value for name, value in blocks[index].items() if name != FIELD}
        holder = place if isinstance(place, str) else f"messages[{place}].content"
        reason = f"a request takes {MOST} markers"
        request.adjustments.note("marker_dropped", f"body.{holder}[{index}]", reason)


def _editable_blocks(body: JsonObject, place: Any) -> list[JsonObject]:
    """Put a copy in place of the blocks in a field, or in the message at a position, and return it."""
    if isinstance(place, str):
        blocks = body[place] = list(body[place])
    else:
        message = body["messages"][place]
        blocks = list(message["content"])
        body["messages"][place] = {**message, "content": blocks}
    return blocks


def _count_markers(contents: list[Any]) -> int:
    count = 0
    for blocks in contents:
        if isinstance(blocks, list):
            for block in blocks:
                if isinstance(block, dict) and FIELD in block:
                    count += 1
    return count
