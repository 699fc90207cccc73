"""A Responses server."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from modelwire._core.blocks import Block, Opaque, Text, Thinking, ToolCall
from modelwire._core.value import JsonObject
from modelwire.testing._wire.openai import HEARTBEAT, error, listing
from modelwire.testing._wire.turn import (
    CREATED,
    Call,
    Signature,
    Turn,
    argument_text,
    named,
    objects,
    pieces,
    sign,
)

__all__ = ["HEARTBEAT", "error", "error_event", "events", "listing", "signatures", "whole"]

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "refusal": "content_filter"}


def events(turn: Turn) -> Iterator[bytes]:
    sequence = count()

    def event(name: str, /, **fields: Any) -> bytes:
        return named(f"response.{name}", sequence_number=next(sequence), **fields)

    final = whole(turn)
    opening: JsonObject = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield event("created", response={**final, **opening})
    for index, block, closes in turn.numbered():
        item = final["output"][index]
        place = {"output_index": index, "item_id": item.get("id")}
        opened, deltas, ends = _item_events(block, item)
        yield event("output_item.added", output_index=index, item=opened)
        for name, fields in deltas:
            yield event(name, **place, **fields)
        if closes:
            done = [event(name, **place, **fields) for name, fields in ends]
            yield from turn.closing(block, *done, event("output_item.done", output_index=index, item=item))
    if turn.finishes:
        yield event(final["status"], response=final)


def whole(turn: Turn) -> JsonObject:
    reason = _INCOMPLETE_REASONS.get(turn.message.stop_reason)
    usage = turn.usage
    return {
        "id": f"resp_{turn.number}",
        "object": "response",
        "created_at": CREATED,
        "model": turn.model,
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [_item(turn, index, block) for index, block in enumerate(turn.blocks)],
        "parallel_tool_calls": True,
        "tool_choice": turn.request.get("tool_choice", "auto"),
        "tools": turn.request.get("tools", []),
        "usage": {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read_tokens,
                "cache_write_tokens": usage.cache_write_tokens,
            },
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            "total_tokens": usage.total_tokens,
        },
    }


def error_event(body: JsonObject, sent: int) -> bytes:
    failure = body["error"]
    # An event has no error type, so only a code that says so marks the request as the cause.
    code = "invalid_prompt" if failure["code"] == "invalid_value" else failure["code"]
    return named("error", sequence_number=sent, code=code, message=failure["message"], param=None)


def signatures(model: str, body: JsonObject) -> Iterator[Signature]:
    for path, item in objects(body, "input"):
        if item.get("type") == "reasoning":
            issued = sign("responses", model, item.get("id"))
            yield Signature(f"{path}.encrypted_content", item.get("encrypted_content"), issued)


def _item(turn: Turn, index: int, block: Block) -> JsonObject:
    suffix = f"{turn.number}_{index}"
    if isinstance(block, Text):
        part = {"type": "output_text", "text": block.text, "annotations": list(block.citations)}
        fields = {"role": "assistant", "status": "completed", "content": [part]}
        return {"type": "message", "id": f"msg_{suffix}", **fields}
    if isinstance(block, Thinking):
        summary = [{"type": "summary_text", "text": block.text}] if block.text else []
        id = f"rs_{suffix}"
        return {"type": "reasoning", "id": id, "summary": summary, "encrypted_content": turn.sign(id)}
    if isinstance(block, Call):
        return {
            "type": "function_call",
            "id": f"fc_{suffix}",
            "call_id": block.id,
            "name": block.name,
            "arguments": argument_text(block),
            "status": "completed" if isinstance(block, ToolCall) else "incomplete",
            **_namespace(turn.request, block.name),
        }
    assert isinstance(block, Opaque)
    return block.data


def _namespace(request: JsonObject, name: str) -> JsonObject:
    for _, group in objects(request, "tools"):
        if any(tool.get("name") == name for _, tool in objects(group, "tools")):
            return {"namespace": group.get("name")}
    return {}


_Events = list[tuple[str, JsonObject]]


def _item_events(block: Block, item: JsonObject) -> tuple[JsonObject, _Events, _Events]:
    """The item as it opens, the events that fill it, and those that end it."""
    if isinstance(block, Text):
        part, at = item["content"][0], {"content_index": 0}
        return (
            {**item, "status": "in_progress", "content": []},
            [
                ("content_part.added", {**at, "part": {**part, "text": "", "annotations": []}}),
                *(("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in pieces(block)),
            ],
            [
                ("output_text.done", {**at, "text": block.text, "logprobs": []}),
                ("content_part.done", {**at, "part": part}),
            ],
        )
    if isinstance(block, Thinking):
        opened, at = {"type": "reasoning", "id": item["id"], "summary": []}, {"summary_index": 0}
        if not block.text:
            return opened, [], []
        part = item["summary"][0]
        return (
            opened,
            [
                ("reasoning_summary_part.added", {**at, "part": {**part, "text": ""}}),
                *(("reasoning_summary_text.delta", {**at, "delta": piece}) for piece in pieces(block)),
            ],
            [
                ("reasoning_summary_text.done", {**at, "text": block.text}),
                ("reasoning_summary_part.done", {**at, "part": part}),
            ],
        )
    if isinstance(block, Call):
        return (
            {**item, "status": "in_progress", "arguments": ""},
            [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(block)],
            [("function_call_arguments.done", {"name": block.name, "arguments": item["arguments"]})],
        )
    return item, [], []
