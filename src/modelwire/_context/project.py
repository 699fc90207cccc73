"""The projection of a history for one model: the passes, in order. It is pure and takes linear time."""

from collections.abc import Sequence

from modelwire._context.call_ids import assign_call_ids
from modelwire._context.compaction import find_boundary
from modelwire._context.context import Context, UserTurn
from modelwire._context.effort import place_effort
from modelwire._context.fillers import add_fillers
from modelwire._context.media import project_media
from modelwire._context.pairing import pair
from modelwire._context.replay import select_blocks
from modelwire._context.result_media import move_result_media
from modelwire._context.system import place_system, system_turn
from modelwire._context.toolless import narrate_calls
from modelwire._context.unfinished import settle_unfinished
from modelwire._core.messages import Message, SystemMessage


def project(context: Context, messages: Sequence[Message], leading: SystemMessage) -> None:
    """Fill an empty context. `leading` holds the `system` and `tools` options."""
    compacted_at, start, summary = find_boundary(messages)
    if summary:
        context.turns.append(UserTurn(compacted_at, summary.content))
        context.rewritten_by(compacted_at)
        context.note("compacted", f"history[{compacted_at}]", f"its summary stands for history[:{start}]")
    head = [
        system_turn(context, position, message)
        for position, message in enumerate([leading, *messages[:start]], start=-1)
        if isinstance(message, SystemMessage)
    ]
    pair(context, messages, start)
    settle_unfinished(context)
    place_system(context, head)
    project_media(context, messages)
    select_blocks(context)
    narrate_calls(context)
    assign_call_ids(context)
    move_result_media(context)
    add_fillers(context)
    place_effort(context)
