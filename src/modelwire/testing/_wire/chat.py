"""A Chat Completions server."""

from collections.abc import Iterator
from typing import Any

from modelwire._core.blocks import Text, Thinking
from modelwire._core.value import JsonObject
from modelwire.testing._wire.gemini import PLACEHOLDERS
from modelwire.testing._wire.openai import HEARTBEAT, error, listing
from modelwire.testing._wire.turn import CREATED, Call, Signature, Turn, argument_text, data, objects, pieces

__all__ = ["HEARTBEAT", "error", "error_event", "events", "listing", "signatures", "whole"]

_FINISH_REASONS = {"tool_use": "tool_calls", "length": "length", "refusal": "content_filter"}


def events(turn: Turn) -> Iterator[bytes]:
    def chunk(finish_reason: str | None = None, **delta: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return data(_envelope(turn, "chat.completion.chunk", choices=[choice]))

    yield chunk(role="assistant", content="")
    calls: list[JsonObject] = []
    for block in turn.blocks:
        if isinstance(block, Text):
            yield from (chunk(content=piece) for piece in pieces(block))
        elif isinstance(block, Thinking):
            yield from (chunk(reasoning_content=piece) for piece in pieces(block))
        elif isinstance(block, Call):
            index = len(calls)
            calls.append({"index": index, **_call(block, argument_text(block))})
            if not turn.repeats:
                yield chunk(tool_calls=[{"index": index, **_call(block, "")}])
                for piece in pieces(block):
                    yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    if not turn.finishes:
        return
    if turn.repeats and calls:
        # No event closes a call here. The servers that repeat one send it whole, in the last chunk.
        yield from [chunk(_finish_reason(turn), tool_calls=calls)] * 2
    else:
        yield chunk(_finish_reason(turn))
    options = turn.request.get("stream_options")
    if isinstance(options, dict) and options.get("include_usage"):
        yield data(_envelope(turn, "chat.completion.chunk", choices=[], usage=_usage(turn)))
    yield b"data: [DONE]\n\n"


def whole(turn: Turn) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": turn.message.text or None}
    if turn.message.thinking:
        message["reasoning_content"] = turn.message.thinking
    if calls := [_call(block, argument_text(block)) for block in turn.blocks if isinstance(block, Call)]:
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(turn)}
    return _envelope(turn, "chat.completion", choices=[choice], usage=_usage(turn))


def error_event(body: JsonObject, sent: int) -> bytes:
    return data(body)


def signatures(model: str, body: JsonObject) -> Iterator[Signature]:
    """This server signs nothing, so any signature is another's."""
    for path, message in objects(body, "messages"):
        for place, detail in objects(message, "reasoning_details", path):
            if signature := detail.get("signature") or detail.get("data"):
                yield Signature(place, signature, None)
        for place, call in objects(message, "tool_calls", path):
            match call:
                case {"extra_content": {"google": {"thought_signature": found}}} if found not in PLACEHOLDERS:
                    yield Signature(f"{place}.extra_content", found, None)


def _envelope(turn: Turn, kind: str, **fields: Any) -> JsonObject:
    return {
        "id": f"chatcmpl-{turn.number}",
        "object": kind,
        "created": CREATED,
        "model": turn.model,
        **fields,
    }


def _call(call: Call, arguments: str) -> JsonObject:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish_reason(turn: Turn) -> str:
    return _FINISH_REASONS.get(turn.message.stop_reason, "stop")


def _usage(turn: Turn) -> JsonObject:
    usage = turn.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        **({} if usage.cost is None else {"cost": usage.cost}),
    }
