"""One conversation, any model."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from modelwire._auth.chatgpt import login_chatgpt, logout_chatgpt
    from modelwire._client.async_client import AsyncClient
    from modelwire._client.async_stream import AsyncStream
    from modelwire._client.client import Client, Stream
    from modelwire._client.listing import ModelInfo
    from modelwire._client.prepare import PreparedRequest, prepare
    from modelwire._client.timers import Timeouts
    from modelwire._context.current import current_instructions, current_messages, current_tools
    from modelwire._conversation.conversation import Conversation
    from modelwire._core.adjustments import Adjustment
    from modelwire._core.blocks import Block, IncompleteToolCall, Opaque, Text, Thinking, ToolCall
    from modelwire._core.errors import (
        AuthError,
        ConfigurationError,
        ContextOverflowError,
        FormatError,
        InvalidRequestError,
        ModelError,
        ModelTimeoutError,
        ModelwireError,
        NetworkError,
        OutputError,
        QuotaError,
        RateLimitError,
        ReplyError,
        ServerError,
        StorageError,
    )
    from modelwire._core.events import (
        Done,
        Event,
        Restart,
        Retry,
        TextDelta,
        ThinkingDelta,
        ToolCallDelta,
        ToolCallEnd,
        ToolCallStart,
    )
    from modelwire._core.functions import tool
    from modelwire._core.history import dumps, loads
    from modelwire._core.limits import Limits
    from modelwire._core.media import File, Image
    from modelwire._core.messages import (
        AssistantMessage,
        Compaction,
        ErrorInfo,
        MediaDescription,
        Message,
        OpaqueMessage,
        Origin,
        SystemMessage,
        ToolResult,
        UserMessage,
    )
    from modelwire._core.options import Options
    from modelwire._core.tools import NativeTool, Tool
    from modelwire._core.usage import Usage
    from modelwire._protocols.importing import from_wire
    from modelwire._protocols.linting import Problem, lint
    from modelwire._providers.cost import cost
    from modelwire._providers.model import Model
    from modelwire._providers.presets import preset
    from modelwire._providers.profiles import load_profiles
    from modelwire._providers.provider import Provider

_HOMES = {
    "login_chatgpt": "_auth.chatgpt",
    "logout_chatgpt": "_auth.chatgpt",
    "AsyncClient": "_client.async_client",
    "AsyncStream": "_client.async_stream",
    "Client": "_client.client",
    "Stream": "_client.client",
    "ModelInfo": "_client.listing",
    "PreparedRequest": "_client.prepare",
    "prepare": "_client.prepare",
    "Timeouts": "_client.timers",
    "current_instructions": "_context.current",
    "current_messages": "_context.current",
    "current_tools": "_context.current",
    "Conversation": "_conversation.conversation",
    "Adjustment": "_core.adjustments",
    "Block": "_core.blocks",
    "IncompleteToolCall": "_core.blocks",
    "Opaque": "_core.blocks",
    "Text": "_core.blocks",
    "Thinking": "_core.blocks",
    "ToolCall": "_core.blocks",
    "AuthError": "_core.errors",
    "ConfigurationError": "_core.errors",
    "ContextOverflowError": "_core.errors",
    "FormatError": "_core.errors",
    "InvalidRequestError": "_core.errors",
    "ModelError": "_core.errors",
    "ModelTimeoutError": "_core.errors",
    "ModelwireError": "_core.errors",
    "NetworkError": "_core.errors",
    "OutputError": "_core.errors",
    "QuotaError": "_core.errors",
    "RateLimitError": "_core.errors",
    "ReplyError": "_core.errors",
    "ServerError": "_core.errors",
    "StorageError": "_core.errors",
    "Done": "_core.events",
    "Event": "_core.events",
    "Restart": "_core.events",
    "Retry": "_core.events",
    "TextDelta": "_core.events",
    "ThinkingDelta": "_core.events",
    "ToolCallDelta": "_core.events",
    "ToolCallEnd": "_core.events",
    "ToolCallStart": "_core.events",
    "tool": "_core.functions",
    "dumps": "_core.history",
    "loads": "_core.history",
    "Limits": "_core.limits",
    "File": "_core.media",
    "Image": "_core.media",
    "AssistantMessage": "_core.messages",
    "Compaction": "_core.messages",
    "ErrorInfo": "_core.messages",
    "MediaDescription": "_core.messages",
    "Message": "_core.messages",
    "OpaqueMessage": "_core.messages",
    "Origin": "_core.messages",
    "SystemMessage": "_core.messages",
    "ToolResult": "_core.messages",
    "UserMessage": "_core.messages",
    "Options": "_core.options",
    "NativeTool": "_core.tools",
    "Tool": "_core.tools",
    "Usage": "_core.usage",
    "from_wire": "_protocols.importing",
    "Problem": "_protocols.linting",
    "lint": "_protocols.linting",
    "cost": "_providers.cost",
    "Model": "_providers.model",
    "preset": "_providers.presets",
    "load_profiles": "_providers.profiles",
    "Provider": "_providers.provider",
}

__all__ = [
    "Adjustment",
    "AssistantMessage",
    "AsyncClient",
    "AsyncStream",
    "AuthError",
    "Block",
    "Client",
    "Compaction",
    "ConfigurationError",
    "ContextOverflowError",
    "Conversation",
    "Done",
    "ErrorInfo",
    "Event",
    "File",
    "FormatError",
    "Image",
    "IncompleteToolCall",
    "InvalidRequestError",
    "Limits",
    "MediaDescription",
    "Message",
    "Model",
    "ModelError",
    "ModelInfo",
    "ModelTimeoutError",
    "ModelwireError",
    "NativeTool",
    "NetworkError",
    "Opaque",
    "OpaqueMessage",
    "Options",
    "Origin",
    "OutputError",
    "PreparedRequest",
    "Problem",
    "Provider",
    "QuotaError",
    "RateLimitError",
    "ReplyError",
    "Restart",
    "Retry",
    "ServerError",
    "StorageError",
    "Stream",
    "SystemMessage",
    "Text",
    "TextDelta",
    "Thinking",
    "ThinkingDelta",
    "Timeouts",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallEnd",
    "ToolCallStart",
    "ToolResult",
    "Usage",
    "UserMessage",
    "cost",
    "current_instructions",
    "current_messages",
    "current_tools",
    "dumps",
    "from_wire",
    "lint",
    "load_profiles",
    "loads",
    "login_chatgpt",
    "logout_chatgpt",
    "prepare",
    "preset",
    "tool",
]


def __getattr__(name):
    if name not in _HOMES:
        raise AttributeError(f"module 'modelwire' has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"modelwire.{_HOMES[name]}"), name)
    return value
