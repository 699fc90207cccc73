"""What is in force at the end of a history."""

from collections.abc import Iterable

from modelwire._context.compaction import find_boundary
from modelwire._core.messages import (
    AssistantMessage,
    History,
    Message,
    SystemMessage,
    ToolResult,
    UserMessage,
    to_messages,
)
from modelwire._core.tools import NativeTool, Tool


def current_instructions(history: History) -> str:
    """The text of every system message, a blank line between them. Compaction removes none."""
    return join_instructions(message.text for message in _system_messages(history))


def current_tools(history: History) -> list[Tool | NativeTool]:
    """The tools that the system messages leave declared."""
    tools: dict[str, Tool | NativeTool] = {}
    for message in _system_messages(history):
        change_tools(tools, message.tools_removed, message.tools_added)
    return list(tools.values())


def current_messages(history: History) -> list[Message]:
    """The turns and results since the latest compaction, after its summary as a user message."""
    messages = to_messages(history)
    _, start, summary = find_boundary(messages)
    turns = [m for m in messages[start:] if isinstance(m, UserMessage | AssistantMessage | ToolResult)]
    return [summary, *turns] if summary else [*turns]


def join_instructions(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def change_tools(
    tools: dict[str, Tool | NativeTool], removed: Iterable[str], added: Iterable[Tool | NativeTool]
) -> None:
    """Removals apply first, then additions. A repeated name replaces, within its protocol if it is native."""
    for name in removed:
        for key in [key for key, tool in tools.items() if tool.name == name]:
            del tools[key]
    for tool in added:
        tools[f"{tool.protocol}\0{tool.name}" if isinstance(tool, NativeTool) else tool.name] = tool


def _system_messages(history: History) -> list[SystemMessage]:
    return [message for message in to_messages(history) if isinstance(message, SystemMessage)]
