"""The errors and the model list, which Responses and Chat Completions share."""

from modelwire._core.value import JsonObject
from modelwire.testing._script import FAILURES, FailureKind
from modelwire.testing._wire.turn import CREATED

HEARTBEAT = b": keep-alive\n\n"

_TYPES_AND_CODES = {
    "auth": ("invalid_request_error", "invalid_api_key"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "rate_limit": ("rate_limit_error", "rate_limit_exceeded"),
    "overloaded": ("service_unavailable_error", "server_is_overloaded"),
    "server": ("server_error", "server_error"),
    "invalid_request": ("invalid_request_error", "invalid_value"),
    "context_overflow": ("invalid_request_error", "context_length_exceeded"),
}


def error(kind: FailureKind, message: str | None, retry_after: float | None) -> tuple[int, JsonObject]:
    type, code = _TYPES_AND_CODES[kind]
    status, usual = FAILURES[kind]
    return status, {"error": {"message": message or usual, "type": type, "param": None, "code": code}}


def listing(model: str) -> JsonObject:
    return {
        "object": "list",
        "data": [{"id": model, "object": "model", "created": CREATED, "owned_by": "fake"}],
    }
