"""An Anthropic Messages server."""

from collections.abc import Iterator

from modelwire._core.blocks import Block, Opaque, Text, Thinking, ToolCall
from modelwire._core.value import JsonObject
from modelwire.testing._script import FAILURES, FailureKind
from modelwire.testing._wire.turn import Call, Signature, Turn, named, objects, pieces, sign

HEARTBEAT = named("ping")

_STOP_REASONS = {"tool_use": "tool_use", "length": "max_tokens", "refusal": "refusal", "pause": "pause_turn"}
_ERROR_TYPES = {
    "auth": "authentication_error",
    "quota": "billing_error",
    "rate_limit": "rate_limit_error",
    "overloaded": "overloaded_error",
    "server": "api_error",
    "invalid_request": "invalid_request_error",
    "context_overflow": "invalid_request_error",
}
_STATUSES = {"quota": 402, "overloaded": 529}


def events(turn: Turn) -> Iterator[bytes]:
    final = whole(turn)
    usage = final["usage"]
    so_far = {**usage, "output_tokens": 0, "output_tokens_details": {"thinking_tokens": 0}}
    yield named("message_start", message={**final, "content": [], "stop_reason": None, "usage": so_far})
    for index, block, closes in turn.numbered():
        content = final["content"][index]
        opened, deltas = _block_events(block, content)
        yield named("content_block_start", index=index, content_block=opened)
        if closes and content.get("type") == "thinking":
            deltas.append({"type": "signature_delta", "signature": content["signature"]})
        yield from (named("content_block_delta", index=index, delta=delta) for delta in deltas)
        if closes:
            yield from turn.closing(block, named("content_block_stop", index=index))
    if turn.finishes:
        output = {name: usage[name] for name in ("output_tokens", "output_tokens_details")}
        ending = {"stop_reason": final["stop_reason"], "stop_sequence": None}
        yield named("message_delta", delta=ending, usage=output)
        yield named("message_stop")


def whole(turn: Turn) -> JsonObject:
    usage = turn.usage
    return {
        "id": f"msg_{turn.number}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": [_block(turn, block) for block in turn.blocks],
        "stop_reason": _STOP_REASONS.get(turn.message.stop_reason, "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.uncached_input_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write_tokens - usage.cache_write_1h_tokens,
                "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
            },
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        },
    }


def error(kind: FailureKind, message: str | None, retry_after: float | None) -> tuple[int, JsonObject]:
    status, usual = FAILURES[kind]
    if message and kind == "context_overflow":  # Only its words tell this error from any other 400.
        message = f"{usual} {message}"
    failure = {"type": _ERROR_TYPES[kind], "message": message or usual}
    return _STATUSES.get(kind, status), {"type": "error", "error": failure}


def error_event(body: JsonObject, sent: int) -> bytes:
    return named("error", error=body["error"])


def signatures(model: str, body: JsonObject) -> Iterator[Signature]:
    for path, message in objects(body, "messages"):
        for place, block in objects(message, "content", path):
            if block.get("type") == "thinking":
                issued = sign("anthropic", model, block.get("thinking"))
                yield Signature(f"{place}.signature", block.get("signature"), issued)
            elif block.get("type") == "redacted_thinking":
                yield Signature(f"{place}.data", block.get("data"), sign("anthropic", model))


def listing(model: str) -> JsonObject:
    entry = {
        "type": "model",
        "id": model,
        "display_name": model,
        "created_at": "2027-01-15T08:00:00Z",
        "lifecycle": "active",
    }
    return {"data": [entry], "has_more": False, "first_id": model, "last_id": model}


def _block(turn: Turn, block: Block) -> JsonObject:
    if isinstance(block, Text):
        return {
            "type": "text",
            "text": block.text,
            **({"citations": block.citations} if block.citations else {}),
        }
    if isinstance(block, Thinking):
        if block.redacted:
            return {"type": "redacted_thinking", "data": turn.sign()}
        return {"type": "thinking", "thinking": block.text, "signature": turn.sign(block.text)}
    if isinstance(block, Call):
        arguments = block.arguments if isinstance(block, ToolCall) else {}
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}
    assert isinstance(block, Opaque)
    return block.data


def _block_events(block: Block, content: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """The block as it opens, and the deltas that fill it."""
    if isinstance(block, Text):
        return {"type": "text", "text": ""}, [
            *({"type": "citations_delta", "citation": citation} for citation in block.citations),
            *({"type": "text_delta", "text": piece} for piece in pieces(block)),
        ]
    if isinstance(block, Thinking) and not block.redacted:
        opened = {**content, "thinking": "", "signature": ""}
        return opened, [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block)]
    if isinstance(block, Call):
        opened = {**content, "input": {}}
        return opened, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(block)]
    return content, []
