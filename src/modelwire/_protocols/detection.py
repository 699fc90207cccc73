"""Telling from a request alone which protocol it is in."""

from collections.abc import Iterator
from typing import Any

from modelwire._core.protocols import ProtocolName

# Fields, and values of `type` or `role`, that only one protocol has.
_SIGNS: dict[ProtocolName, str] = {
    "anthropic": "anthropic_version system input_schema source signature type=tool_use type=tool_result"
    " type=redacted_thinking type=server_tool_use",
    "chat": "stream_options max_completion_tokens response_format functions function tool_calls tool_call_id"
    " reasoning_content reasoning_details role=tool role=function type=image_url type=file type=input_audio",
    "responses": "call_id type=reasoning type=input_text type=output_text type=input_image type=input_file",
    "gemini": "parts",
}


def possible_protocols(body: Any) -> list[ProtocolName]:
    """More than one if the request shows no sign of any, or signs of several."""
    request = body if isinstance(body, dict) else {"messages": body}
    if "contents" in request:
        return ["gemini"]
    if "input" in request:
        return ["responses"]
    turns = _objects(request.get("messages"))
    blocks = [block for turn in turns for block in _objects(turn.get("content"))]
    seen = {
        sign for each in (request, *_objects(request.get("tools")), *turns, *blocks) for sign in _signs(each)
    }
    if "parts" in seen:  # Its results may have the role `tool`.
        return ["gemini"]
    if found := [protocol for protocol, signs in _SIGNS.items() if not seen.isdisjoint(signs.split())]:
        return found
    # Messages has neither a leading system message nor a request without an output limit.
    opens_with_instructions = any(turn.get("role") in ("system", "developer") for turn in turns[:1])
    if opens_with_instructions or ("model" in request and "max_tokens" not in request):
        return ["chat"]
    if "model" in request:
        return ["anthropic" if str(request["model"]).startswith("claude") else "chat"]
    return ["chat", "anthropic"]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _signs(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if value is not None:
            yield f"{name}={value}" if name in ("type", "role") else name
