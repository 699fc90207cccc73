"""A Gemini server."""

import base64
from collections.abc import Iterator
from typing import Any

from modelwire._core.blocks import Block, IncompleteToolCall, Opaque, Text, Thinking, ToolCall
from modelwire._core.value import JsonObject
from modelwire.testing._script import FAILURES, FailureKind
from modelwire.testing._wire.turn import Signature, Turn, data, objects, pieces, sign

HEARTBEAT = b"data: {}\r\n\r\n"

_PLACEHOLDER = "skip_thought_signature_validator"
PLACEHOLDERS = (_PLACEHOLDER, base64.b64encode(_PLACEHOLDER.encode()).decode())
"""What a client puts on another model's call, as it is or as the official SDK encodes it."""

_END = b"\r\n\r\n"
_FINISH_REASONS = {"length": "MAX_TOKENS", "refusal": "SAFETY"}
_ERROR_STATUSES = {
    400: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_TOO_LONG = "The input token count exceeds the maximum number of tokens allowed."
_QUOTAS = {"quota": "GenerateRequestsPerDay", "rate_limit": "GenerateRequestsPerMinute"}
_FROM_URL_SAFE = str.maketrans("-_", "+/")


def events(turn: Turn) -> Iterator[bytes]:
    parts: list[JsonObject] = []
    for block, part in _parts(turn):
        if isinstance(block, Text | Thinking):
            parts += [{**part, "text": piece} for piece in pieces(block)]
        else:
            parts += turn.closing(block, part)
    signature = _text_signature(turn)
    if turn.finishes and (signature or not parts or "executableCode" in parts[-1]):
        parts.append({"text": "", **signature})
    for sent, part in enumerate(parts, 1):
        respond = _final if turn.finishes and sent == len(parts) else _response
        yield data(respond(turn, [part]), _END)


def whole(turn: Turn) -> JsonObject:
    parts = [part for _, part in _parts(turn)] or [{"text": ""}]
    parts[-1] = {**_text_signature(turn), **parts[-1]}
    return _final(turn, parts)


def error(kind: FailureKind, message: str | None, retry_after: float | None) -> tuple[int, JsonObject]:
    status, usual = FAILURES[kind]
    details: dict[str, JsonObject] = {}
    if kind == "auth":
        status, details["ErrorInfo"] = 400, {"reason": "API_KEY_INVALID"}
    if kind == "context_overflow":  # Only its words tell this error from any other 400.
        message = f"{_TOO_LONG} {message or ''}".strip()
    if kind in _QUOTAS:
        details["QuotaFailure"] = {"violations": [{"quotaId": _QUOTAS[kind], "quotaValue": "10"}]}
    if retry_after is not None:
        details["RetryInfo"] = {"retryDelay": f"{retry_after:g}s"}
    typed = [{"@type": f"type.googleapis.com/google.rpc.{name}", **rest} for name, rest in details.items()]
    failure = {"code": status, "message": message or usual, "status": _ERROR_STATUSES[status]}
    return status, {"error": {**failure, "details": typed}}


def error_event(body: JsonObject, sent: int) -> bytes:
    return data(body, _END)


def signatures(model: str, body: JsonObject) -> Iterator[Signature]:
    for path, content in objects(body, "contents"):
        for place, part in objects(content, "parts", path):
            found = part.get("thoughtSignature") or part.get("thought_signature")
            if found and found not in PLACEHOLDERS:
                # The field is bytes, and either base64 alphabet may spell them.
                spelled = str(found).translate(_FROM_URL_SAFE)
                yield Signature(f"{place}.thoughtSignature", spelled, sign("gemini", model))


def listing(model: str) -> JsonObject:
    methods = ["generateContent"]
    return {
        "models": [{"name": f"models/{model}", "displayName": model, "supportedGenerationMethods": methods}]
    }


def _parts(turn: Turn) -> Iterator[tuple[Block, JsonObject]]:
    """A call arrives whole or not at all, and only the first of a turn is signed."""
    signature = {"thoughtSignature": turn.sign()}
    for block in turn.blocks:
        if isinstance(block, Text):
            yield block, {"text": block.text}
        elif isinstance(block, Thinking) and block.text:
            yield block, {"text": block.text, "thought": True}
        elif isinstance(block, ToolCall):
            call = {"id": block.id, "name": block.name, "args": block.arguments}
            yield block, {"functionCall": call, **signature}
            signature = {}
        elif isinstance(block, Opaque):
            resigned = {"thoughtSignature": turn.sign()} if "thoughtSignature" in block.data else {}
            yield block, {**block.data, **resigned}


def _text_signature(turn: Turn) -> JsonObject:
    """A turn that thought but made no call is signed on its last part."""
    thought = any(isinstance(block, Thinking) for block in turn.blocks)
    return {"thoughtSignature": turn.sign()} if thought and not turn.message.tool_calls else {}


def _response(turn: Turn, parts: list[JsonObject], **fields: Any) -> JsonObject:
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **fields}
    return {"candidates": [candidate], "modelVersion": turn.model, "responseId": f"response-{turn.number}"}


def _final(turn: Turn, parts: list[JsonObject]) -> JsonObject:
    malformed = any(isinstance(block, IncompleteToolCall) for block in turn.blocks)
    reason = _FINISH_REASONS.get(turn.message.stop_reason, "MALFORMED_FUNCTION_CALL" if malformed else "STOP")
    usage = turn.usage
    counts = {
        "promptTokenCount": usage.input_tokens,
        "cachedContentTokenCount": usage.cache_read_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
        "totalTokenCount": usage.total_tokens,
    }
    return {**_response(turn, parts, finishReason=reason), "usageMetadata": counts}
