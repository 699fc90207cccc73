"""Reading the conversation in a Messages request."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from modelwire._core.blocks import Block, Opaque, Text, Thinking, ToolCall
from modelwire._core.media import PDF, File, Image
from modelwire._core.support.unicode import clean_text
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._wire.inbound.content import (
    from_base64,
    function_tool,
    instructions,
    media_at_url,
    text_block,
    tool_call,
)
from modelwire._wire.inbound.settings import EFFORTS
from modelwire._wire.inbound.shapes import (
    RequestShape,
    Typed,
    copy,
    copy_only,
    copy_without,
    objects,
    parts,
    read,
    refuse_foreign,
    refuse_server_state,
    required_section,
    required_text,
    section,
    unexpected,
)
from modelwire._wire.inbound.transcript import Transcript
from modelwire._wire.inbound.values import new_text

T = TypeVar("T")

# A marker belongs to one request. Kept in a history, markers would pile up.
_MARKER = "cache_control"
_BILLING_LINE = "x-anthropic-billing-header:"
_USUAL_SEARCH_TOOL = "ToolSearch"
_CALL_FIELDS = frozenset({"type", "id", "name", "input", _MARKER})


class _Message(RequestShape):
    role: str | None = None


class _OutputConfig(RequestShape):
    effort: str | None = None


class _ToolUse(RequestShape):
    id: str | None = None
    input: Any = None


class _ToolResult(RequestShape):
    tool_use_id: str | None = None
    is_error: Any = None


class _Thinking(RequestShape):
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Attachment(RequestShape):
    title: str | None = None


class _Source(RequestShape):
    type: str | None = None
    data: str | None = None


def read_history(request: JsonObject, transcript: Transcript) -> None:
    refuse_server_state(section(request, "thread"), "previous_message_id")
    tools = [_tool(tool, transcript) for tool in objects(request, "tools")]
    searches = _search_tools(request, tools)
    tools = [_as_search(tool, searches) for tool in tools]
    texts = instructions(parts(request, "system"))
    if texts and texts[0].text.startswith(_BILLING_LINE) and "\n" not in texts[0].text.strip():
        transcript.billing_line = texts[0]
    transcript.system(texts, tools)
    read_turns = partial(_read_turns, {tool.name: tool for tool in tools}, searches)
    transcript.read_turns(objects(request, "messages"), read_turns, depends_on=sorted(searches))
    if container := request.get("container"):
        container = {"id": container} if isinstance(container, str) else copy(container)
        transcript.keep_on_latest_turn({"container": container})


def _read_turns(
    by_name: dict[str, Tool | NativeTool],
    searches: set[str],
    messages: list[JsonObject],
    transcript: Transcript,
) -> None:
    for message in messages:
        refuse_foreign(message, "tool_calls", "chat")
        refuse_foreign(message, "parts", "gemini")
        match read(message, _Message).role:
            case "assistant":
                blocks = [_output(block, transcript) for block in parts(message, "content")]
                transcript.assistant(
                    [_as_search(block, searches) for block in blocks] if searches else blocks
                )
            case "user":
                _user(message, transcript)
            case "system":
                _system(message, by_name, transcript)
            case role:
                raise unexpected(message, "role", "user, assistant or system", repr(role or ""))


def _tool(fields: JsonObject, transcript: Transcript) -> Tool | NativeTool:
    kind = read(fields, Typed).type
    if not kind or kind == "custom":
        return function_tool(fields, section(fields, "input_schema"))
    tool = NativeTool("anthropic", copy_without(fields, _MARKER))
    if kind.startswith("web_search_"):
        transcript.web_search.append(tool)
    return tool


def _search_tools(request: JsonObject, tools: list[Tool | NativeTool]) -> set[str]:
    """Return the names of the functions by which the client searches its deferred tools."""
    if not any(isinstance(tool, Tool) and tool.deferred for tool in tools):
        return set()
    searches = {_USUAL_SEARCH_TOOL}
    called: dict[str | None, str] = {}
    for message in objects(request, "messages"):
        for block in parts(message, "content"):
            if block.get("type") == "tool_use":
                called[read(block, _ToolUse).id] = required_text(block, "name")
            elif block.get("type") == "tool_result" and _holds_reference(block):
                searches.add(called.get(read(block, _ToolResult).tool_use_id, _USUAL_SEARCH_TOOL))
    return searches


def _holds_reference(result: JsonObject) -> bool:
    return any(part.get("type") == "tool_reference" for part in parts(result, "content"))


def _as_search(value: T, searches: set[str]) -> T:
    """Mark a tool or a call as a tool search, if it is one."""
    if isinstance(value, Tool | ToolCall) and value.name in searches:
        return cast(T, replace(value, kind="tool_search"))
    return value


def _system(message: JsonObject, listed: dict[str, Tool | NativeTool], transcript: Transcript) -> None:
    texts: list[Text] = []
    added: dict[str, Tool | NativeTool] = {}
    removed: list[str] = []
    for block in parts(message, "content"):
        match block.get("type"):
            case "tool_removal":
                removed.append(required_text(required_section(block, "tool"), "name"))
                added.pop(removed[-1], None)
            case "tool_addition":
                reference = required_section(block, "tool")
                if definition := section(reference, "definition"):
                    tool = _tool(definition, transcript)
                    added[tool.name] = tool
                elif (name := str(reference.get("name"))) in listed:
                    added[name] = listed[name]
            case _:
                texts += instructions([block])
    transcript.system(texts, added.values(), removed)
    if level := EFFORTS.get(read(section(message, "output_config"), _OutputConfig).effort or ""):
        transcript.change_effort(level)


def _user(message: JsonObject, transcript: Transcript) -> None:
    if type(text := message.get("content")) is str and text:
        transcript.user([new_text(text)])
        return
    said: list[Block] = []
    for block in parts(message, "content"):
        if block.get("type") != "tool_result":
            said.append(_input(block, transcript))
            continue
        transcript.user(said)
        said = []
        result = read(block, _ToolResult)
        if type(text := block.get("content")) is str and text:  # Nearly every result is this plain.
            content: list[Block] = [new_text(text)]
        else:
            content = [_input(part, transcript) for part in parts(block, "content")]
        transcript.result(result.tool_use_id or "", content, is_error=bool(result.is_error))
    transcript.user(said)


def _input(block: JsonObject, transcript: Transcript) -> Block:
    match block.get("type"):
        case "text":
            return text_block(block)
        case "image":
            return _attachment(Image, block, transcript)
        case "document":
            return _attachment(File, block, transcript)
    return _opaque(block)


def _attachment(kind: type[Image | File], block: JsonObject, transcript: Transcript) -> Block:
    name = read(block, _Attachment).title or None
    fields = section(block, "source")
    source = read(fields, _Source)
    match source.type:
        case "base64":
            return kind(from_base64(fields, "data"), required_text(fields, "media_type"), name=name)
        case "text":
            return File(clean_text(source.data or "").encode(), "text/plain", name=name)
        case "url" if kind is File:  # The only kind of document that the server fetches.
            return File(b"", PDF, url=required_text(fields, "url"), name=name)
        case "url":
            return media_at_url(kind, fields, "url", None)
        case "file":
            return transcript.upload(kind, required_text(fields, "file_id"), name)
    return _opaque(block)


def _output(block: JsonObject, transcript: Transcript) -> Block:
    match block.get("type"):
        case "text":
            text = text_block(block)
            citations = objects(block, "citations")
            return Text(text.text, citations=copy(citations)) if citations else text
        case "thinking":
            thinking = read(block, _Thinking)
            transcript.returned(thinking.signature)
            return Thinking(thinking.thinking or "", replay=copy_only(block, "signature") or None)
        case "redacted_thinking":
            transcript.returned(read(block, _Thinking).data)
            return Thinking("", redacted=True, replay=copy_only(block, "data"))
        case "tool_use":
            call = read(block, _ToolUse)
            transcript.returned(call.id)
            extra = (
                {}
                if _CALL_FIELDS.issuperset(block)
                else copy_only(block, *(n for n in block if n not in _CALL_FIELDS))
            )
            return tool_call(call.id or "", required_text(block, "name"), call.input, extra)
    return _opaque(block)


def _opaque(block: JsonObject) -> Opaque:
    read(block, Typed)
    return Opaque("anthropic", copy_without(block, _MARKER))
