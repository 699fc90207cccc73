"""Reading the conversation in a Responses request."""

from dataclasses import replace

from modelwire._core.blocks import Block, Opaque, Text, Thinking
from modelwire._core.media import File, Image
from modelwire._core.support.unicode import encode_json
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._protocols.responses.server.tools import read_call, read_tools, runs_in_container
from modelwire._wire.inbound.content import (
    inline_file,
    instructions,
    joined_text,
    media_at_url,
    text_block,
    with_detail,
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

_TEXT_PARTS = ("text", "input_text", "output_text")


class _Item(RequestShape):
    type: str | None = None
    role: str | None = None
    id: str | None = None
    call_id: str | None = None
    encrypted_content: str | None = None


class _Part(RequestShape):
    filename: str | None = None
    file_id: str | None = None
    file_data: str | None = None
    refusal: str | None = None


class _Reasoning(RequestShape):
    effort: str | None = None


def read_history(request: JsonObject, transcript: Transcript) -> None:
    for field in ("previous_response_id", "conversation", "prompt"):
        refuse_server_state(request, field)
    tools = read_tools(objects(request, "tools"), transcript)
    transcript.system(instructions(parts(request, "instructions")), tools)
    if isinstance(request.get("input"), str):
        transcript.user([Text(request["input"])])
    else:
        transcript.read_turns(objects(request, "input"), _read_items)


def _read_items(items: list[JsonObject], transcript: Transcript) -> None:
    for fields in items:
        item = read(fields, _Item)
        if item.type == "item_reference" or (len(fields) == 1 and "id" in fields):
            refuse_server_state(fields)
        elif not item.type or item.type == "message":
            _message(fields, item, transcript)
        elif call := read_call(item.type, fields, transcript):
            transcript.assistant([call])
        elif item.type.endswith("_call_output") and item.call_id not in transcript.hosted_calls:
            failed = fields.get("status") == "failed"
            transcript.result(item.call_id or item.id or "", _result(fields, transcript), is_error=failed)
        else:
            if item.type == "shell_call" and runs_in_container(fields):
                transcript.hosted_calls.add(item.call_id)
            _other_item(fields, item, transcript)


def _other_item(fields: JsonObject, item: _Item, transcript: Transcript) -> None:
    match item.type:
        case "reasoning":
            transcript.returned(item.encrypted_content)
            text = joined_text(fields, "summary", "\n\n") or joined_text(fields, "content", "\n\n")
            transcript.assistant([Thinking(text, replay={"item": {"summary": []} | copy(fields)})])
        case "additional_tools":
            transcript.system(tools=read_tools(objects(fields, "tools"), transcript))
        case "configuration_update":
            _configuration_update(fields, transcript)
        case "tool_search_output" if fields.get("execution") == "client":
            _found_tools(fields, item, transcript)
        case "compaction_trigger":
            transcript.wants_compaction = True
        case "compaction" if summary := transcript.summary_in(item.encrypted_content):
            transcript.user([Text(summary)])
        case _:
            transcript.returned(item.encrypted_content)
            transcript.assistant([Opaque("responses", copy(fields))])


def _configuration_update(fields: JsonObject, transcript: Transcript) -> None:
    change = section(fields, "tools")
    if change.get("replace") is not None:
        removed = transcript.tool_names()
        added = objects(change, "replace")
    else:
        references = {encode_json(tool): tool for tool in objects(change, "remove")}.values()
        removed = [name for tool in references for name in _names_removed(tool, transcript)]
        added = [required_section(addition, "definition") for addition in objects(change, "add")]
    transcript.system(tools=read_tools(added, transcript), removed=removed)
    if level := EFFORTS.get(read(section(fields, "reasoning"), _Reasoning).effort or ""):
        transcript.change_effort(level)


def _names_removed(reference: JsonObject, transcript: Transcript) -> list[str]:
    name = NativeTool("responses", reference).name
    if reference.get("type") == "namespace":
        return transcript.tool_names(name)
    return [f"{reference['namespace']}.{name}" if reference.get("namespace") else name]


def _found_tools(fields: JsonObject, item: _Item, transcript: Transcript) -> None:
    """Record the output of a tool search that the client ran: a result, and tools that can now be called."""
    tools = [
        replace(tool, deferred=True) if isinstance(tool, Tool) else tool
        for tool in read_tools(objects(fields, "tools"), transcript)
    ]
    transcript.result(item.call_id or item.id or "", [_reference(tool) for tool in tools])
    transcript.system(tools=tools)


def _reference(tool: Tool | NativeTool) -> Opaque:
    reference = {"type": "tool_reference", "tool_name": tool.name}
    if isinstance(tool, Tool) and tool.namespace:
        reference["namespace"] = tool.namespace
    return Opaque("responses", reference)


def _message(fields: JsonObject, item: _Item, transcript: Transcript) -> None:
    refuse_foreign(fields, "tool_calls", "chat")
    refuse_foreign(fields, "parts", "gemini")
    content = parts(fields, "content")
    match item.role:
        case "user":
            transcript.user([_input(part, transcript) for part in content])
        case "assistant":
            transcript.assistant([_output(part, fields) for part in content])
        case "system" | "developer":
            transcript.system(instructions(content, _TEXT_PARTS))
        case role:
            raise unexpected(fields, "role", "system, developer, user or assistant", repr(role or ""))


def _input(part: JsonObject, transcript: Transcript) -> Block:
    if part.get("type") in _TEXT_PARTS:
        return text_block(part)
    match read(part, Typed).type:
        case "input_image" | "computer_screenshot":
            return with_detail(_attachment(Image, part, transcript), part)
        case "input_file":
            return _attachment(File, part, transcript)
        case "input_audio" if part.get("audio_url"):
            return media_at_url(File, part, "audio_url", None)
    return Opaque("responses", copy_without(part, "prompt_cache_breakpoint"))


def _attachment(kind: type[Image | File], fields: JsonObject, transcript: Transcript) -> Image | File:
    part = read(fields, _Part)
    if part.file_id is not None:
        return transcript.upload(kind, required_text(fields, "file_id"), part.filename)
    if part.file_data is not None:
        return inline_file(fields, "file_data", part.filename)
    return media_at_url(kind, fields, "image_url" if kind is Image else "file_url", part.filename)


def _result(item: JsonObject, transcript: Transcript) -> list[Block]:
    """Return a call's output. The shell's has a shape of its own, which is kept as JSON text."""
    output = parts(item, "output")
    if all(part.get("type") for part in output):
        return [_input(part, transcript) for part in output]
    return [Text(encode_json(copy(item["output"])).decode())]


def _output(part: JsonObject, message: JsonObject) -> Block:
    replay = copy_only(message, "id", "phase", "status")
    if part.get("type") in _TEXT_PARTS:
        text, citations = text_block(part), objects(part, "annotations")
        if replay or citations:
            return Text(text.text, citations=tuple(copy(citations)), replay=replay or None)
        return text
    if read(part, Typed).type == "refusal":
        return Text(read(part, _Part).refusal or "", replay=replay | {"type": "refusal"})
    return Opaque("responses", copy(message | {"content": [part]}))
