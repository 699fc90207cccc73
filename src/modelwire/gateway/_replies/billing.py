"""What a request to a model is taken to have used, even if the server's last count never came."""

from dataclasses import replace

from modelwire._client.estimate import estimate_tokens
from modelwire._core.blocks import Block, IncompleteToolCall, Text, Thinking, ToolCall
from modelwire._core.errors import FormatError
from modelwire._core.messages import AssistantMessage, UserMessage
from modelwire._core.support.unicode import encode_json
from modelwire._core.usage import Usage
from modelwire._wire.encode.request import Request
from modelwire.gateway._keys.pricing import asked_tier
from modelwire.gateway._requests.inbound import Inbound

_BYTES_PER_TOKEN = 4


def billed_turn(
    turn: AssistantMessage | None, inbound: Inbound, request: Request, *, is_whole: bool, was_cancelled: bool
) -> tuple[AssistantMessage | None, bool]:
    """Return a turn that can be priced, or None if nothing is billed, and whether its usage is an estimate.

    `turn` is what arrived. A request that failed before anything did is not billed. One that the client gave
    up is, since the model had been given its prompt.
    """
    if turn and is_whole and _is_counted(turn):
        return turn, False
    if not (is_whole or was_cancelled or (turn and (turn.content or turn.usage))):
        return None, False
    turn = replace(turn or AssistantMessage((), origin=request.model.origin), stop_reason="stop", error=None)
    if turn.raw_stop_reason and _is_counted(
        turn
    ):  # The count comes with the reason for stopping, or after it.
        return turn, False
    usage = turn.usage or Usage()
    if not usage.input_tokens:
        usage = replace(usage, uncached_input_tokens=_input_tokens(inbound, request))
    output_tokens = max(usage.output_tokens, _output_tokens(turn, request))
    usage = replace(usage, output_tokens=output_tokens, cost=None)
    return replace(turn, usage=usage, service_tier=turn.service_tier or asked_tier(request)), True


def _is_counted(turn: AssistantMessage) -> bool:
    """Whether the server counted a turn. Some that do not count send zeros."""
    usage = turn.usage
    if usage is None:
        return False
    if usage.cost is not None or usage.server_steps:
        return True
    return usage.input_tokens > 0 and (usage.output_tokens > 0 or not any(map(_text_of, turn.content)))


def _input_tokens(inbound: Inbound, request: Request) -> int:
    try:
        return estimate_tokens(request.model, inbound.content().history)
    except FormatError:  # A request that is passed through need not be one that we can read.
        return len(request.content) // _BYTES_PER_TOKEN


def _output_tokens(turn: AssistantMessage, request: Request) -> int:
    text = "\n".join(filter(None, map(_text_of, turn.content)))
    if not text.strip():
        return 0
    return estimate_tokens(request.model, [UserMessage(text)]) - estimate_tokens(request.model, [])


def _text_of(block: Block) -> str:
    if isinstance(block, Text | Thinking):
        return block.text
    if isinstance(block, ToolCall):
        return encode_json(block.arguments).decode()
    return block.raw_arguments if isinstance(block, IncompleteToolCall) else ""
