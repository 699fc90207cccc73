"""What a request to a model is taken to have used, even if the server's last count never came."""

from dataclasses import replace
from typing import NamedTuple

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


class Bill(NamedTuple):
    turn: AssistantMessage
    """A turn that can be priced."""
    usage: Usage
    is_estimate: bool = False
    has_guessed_input: bool = False
    """Whether the server never counted the prompt, so that none of it is yet taken to be cached."""

    def with_cached(self, tokens: int) -> "Bill":
        """Return the bill with up to this many of the prompt's tokens read from the cache."""
        whole = self.usage.input_tokens
        cached = min(tokens, whole)
        usage = replace(self.usage, uncached_input_tokens=whole - cached, cache_read_tokens=cached)
        return self._replace(turn=replace(self.turn, usage=usage), usage=usage)


def bill_for(
    turn: AssistantMessage | None, inbound: Inbound, request: Request, *, is_whole: bool, was_cancelled: bool
) -> Bill | None:
    """Return what a request is billed for, if anything.

    `turn` is what arrived. A request that failed before anything did is not billed. One that the client gave
    up is, since the model had been given its prompt.
    """
    if turn and turn.usage and is_whole and _is_counted(turn):
        return Bill(turn, turn.usage)
    if not (is_whole or was_cancelled or (turn and (turn.content or turn.usage))):
        return None
    turn = replace(turn or AssistantMessage((), origin=request.model.origin), stop_reason="stop", error=None)
    usage = turn.usage or Usage()
    # The last count comes with the reason for stopping, or after it.
    if turn.raw_stop_reason and _is_counted(turn):
        return Bill(turn, usage)
    has_guessed_input = not usage.input_tokens
    if has_guessed_input:
        usage = replace(usage, uncached_input_tokens=_input_tokens(inbound, request))
    output_tokens = max(usage.output_tokens, _output_tokens(turn, request))
    usage = replace(usage, output_tokens=output_tokens, cost=None)
    turn = replace(turn, usage=usage, service_tier=turn.service_tier or asked_tier(request))
    return Bill(turn, usage, is_estimate=True, has_guessed_input=has_guessed_input)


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
