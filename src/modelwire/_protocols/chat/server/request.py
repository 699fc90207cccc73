"""Reading the conversation in a Chat Completions request."""

from dataclasses import replace
from typing import Any

from modelwire._core.blocks import Block, Opaque, Text, Thinking, ToolCall
from modelwire._core.built_in_tools import TEXT_ARGUMENT
from modelwire._core.media import File, Image
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._wire.encode.content import CACHE_MARKERS, REASONING_FIELDS
from modelwire._wire.inbound.content import (
    free_form_tool,
    from_base64,
    function_tool,
    inline_file,
    instructions,
    joined_text,
    media_at_url,
    text_block,
    tool_call,
    with_detail,
)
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


class _Message(RequestShape):
    role: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: Any = None
    annotations: Any = None
    audio: Any = None
    images: Any = None
    function_call: Any = None
    extra_content: Any = None


class _Call(RequestShape):
    type: str | None = None
    id: str | None = None
    extra_content: Any = None


class _CustomCall(RequestShape):
    input: str | None = None


class _ReasoningDetail(RequestShape):
    text: str | None = None
    summary: str | None = None
    signature: Any = None
    data: Any = None


class _Audio(RequestShape):
    transcript: str | None = None


class _Part(RequestShape):
    refusal: str | None = None
    document_name: str | None = None


class _File(RequestShape):
    filename: str | None = None
    file_id: str | None = None


def read_history(request: JsonObject, transcript: Transcript) -> None:
    refuse_foreign(request, "system", "anthropic")
    older_tools = [_function(function) for function in objects(request, "functions")]
    transcript.system(tools=[*_tools(request), *older_tools])
    if request.get("web_search_options") is not None:
        transcript.web_search.append(NativeTool("chat", copy_only(request, "web_search_options")))
    transcript.read_turns(objects(request, "messages"), _read_turns, can_start_at=_starts_a_reply)


def _starts_a_reply(messages: list[JsonObject], position: int) -> bool:
    return messages[position].get("role") == "assistant"


def _read_turns(messages: list[JsonObject], transcript: Transcript) -> None:
    # The older `function_call` has no id, and some servers leave it out of `tool_calls` too.
    made_up_ids: list[str] = []
    for fields in messages:
        refuse_foreign(fields, "parts", "gemini")
        message = read(fields, _Message)
        match message.role:
            case "assistant":
                made_up_ids = _assistant(fields, message, transcript)
            case "user":
                transcript.user(_input(fields, transcript))
            case "tool" | "function":
                id = message.tool_call_id or (made_up_ids.pop(0) if made_up_ids else message.name or "")
                transcript.result(id, _input(fields, transcript))
            case "system" | "developer":
                transcript.system(instructions(parts(fields, "content")), _tools(fields))
            case role:
                raise unexpected(
                    fields, "role", "system, developer, user, assistant or tool", repr(role or "")
                )


def _tools(holder: JsonObject) -> list[Tool | NativeTool]:
    return [_tool(tool) for tool in objects(holder, "tools")]


def _tool(fields: JsonObject) -> Tool | NativeTool:
    match read(fields, Typed).type:
        case None | "" | "function":
            return _function(required_section(fields, "function"))
        case "custom":
            custom = required_section(fields, "custom")
            return free_form_tool(custom, section(section(custom, "format"), "grammar"))
    return NativeTool("chat", copy_without(fields, *CACHE_MARKERS))


def _function(fields: JsonObject) -> Tool:
    return function_tool(fields, section(fields, "parameters"))


def _input(message: JsonObject, transcript: Transcript) -> list[Block]:
    if type(text := message.get("content")) is str and text:  # Nearly every message is this plain.
        return [new_text(text)]
    return [_input_part(part, transcript) for part in parts(message, "content")]


def _input_part(part: JsonObject, transcript: Transcript) -> Block:
    match part.get("type"):
        case "text":
            return text_block(part)
        case "image_url" | "document_url" | "video_url" | "audio_url" as field:
            kind = Image if field == "image_url" else File
            name = read(part, _Part).document_name
            if isinstance(part.get(field), str):
                return media_at_url(kind, part, field, name)
            source = required_section(part, field)
            return with_detail(media_at_url(kind, source, "url", name), source)
        case "file":
            fields = section(part, "file") or part
            file = read(fields, _File)
            if file.file_id is not None:
                return transcript.upload(File, required_text(fields, "file_id"), file.filename)
            return inline_file(fields, "file_data", file.filename)
        case "input_audio" if not isinstance(part.get("input_audio"), str):
            audio = required_section(part, "input_audio")
            format = required_text(audio, "format")
            return File(from_base64(audio, "data"), "audio/mpeg" if format == "mp3" else f"audio/{format}")
    return _opaque(part)


def _opaque(part: JsonObject) -> Opaque:
    kind = read(part, Typed).type
    if kind in ("tool_use", "tool_result"):
        raise unexpected(part, "", "a part of the chat protocol", f"the anthropic protocol's {kind}")
    return Opaque("chat", copy_without(part, *CACHE_MARKERS))


def _assistant(fields: JsonObject, message: _Message, transcript: Transcript) -> list[str]:
    """Record a turn, and return the ids that had to be made up for its calls."""
    blocks = _reasoning(fields, message, transcript)
    if type(text := fields.get("content")) is str and text:
        blocks.append(new_text(text))
    else:
        blocks += [_output_part(part) for part in parts(fields, "content")]
    if message.annotations and blocks and isinstance(blocks[-1], Text):
        blocks[-1] = replace(blocks[-1], citations=copy(objects(fields, "annotations")))
    if message.refusal:
        blocks.append(Text(message.refusal))
    if message.audio:
        blocks += _spoken_text(section(fields, "audio"))
    if message.images:
        blocks += [_opaque(image) for image in objects(fields, "images")]
    made_up_ids: list[str] = []
    blocks += [_call(call, made_up_ids, transcript) for call in objects(fields, "tool_calls")]
    if message.function_call and (function := section(fields, "function_call")).get("name"):
        blocks.append(_call({"function": function}, made_up_ids, transcript))
    transcript.assistant(blocks)
    transcript.end_turn(None if message.extra_content is None else _extra_content(fields, transcript))
    return made_up_ids


def _spoken_text(audio: JsonObject) -> list[Text]:
    words = read(audio, _Audio).transcript
    if words is None:
        refuse_server_state(audio, "id")
    return [Text(words)] if words else []


def _call(fields: JsonObject, made_up_ids: list[str], transcript: Transcript) -> Block:
    call = read(fields, _Call)
    if call.type not in (None, "", "function", "custom"):
        return _opaque(fields)
    transcript.returned(call.id)
    if not (id := call.id):
        id = transcript.new_call_id()
        made_up_ids.append(id)
    if call.type == "custom":
        custom = required_section(fields, "custom")
        text = read(custom, _CustomCall).input or ""
        return ToolCall(id, required_text(custom, "name"), {TEXT_ARGUMENT: text}, kind="free_form")
    function = required_section(fields, "function")
    arguments = function.get("arguments")
    replay = {"arguments": arguments} if isinstance(arguments, str) and transcript.keeps_raw_arguments else {}
    if call.extra_content is not None:
        replay |= _extra_content(fields, transcript)
    return tool_call(id, required_text(function, "name"), arguments, replay)


def _extra_content(fields: JsonObject, transcript: Transcript) -> JsonObject:
    """Return the replay data of a call or message that has `extra_content`, where Gemini signs."""
    match fields["extra_content"]:
        case {"google": {"thought_signature": signature}}:
            transcript.returned(signature)
    return copy_only(fields, "extra_content")


def _reasoning(fields: JsonObject, message: _Message, transcript: Transcript) -> list[Block]:
    text, replay = "", {}
    for field in REASONING_FIELDS:
        if text := getattr(message, field) or "":
            transcript.returned(text)
            replay["field"] = field
            break
    if message.reasoning_details:
        details = [read(detail, _ReasoningDetail) for detail in objects(fields, "reasoning_details")]
        for detail in details:
            transcript.returned(detail.signature, detail.data)
        text = text or "".join(detail.text or detail.summary or "" for detail in details)
        replay |= copy_only(fields, "reasoning_details")
    return [Thinking(text, redacted=not text, replay=replay)] if replay else []


def _output_part(part: JsonObject) -> Block:
    match part.get("type"):
        case "text":
            return text_block(part)
        case "refusal":
            return Text(read(part, _Part).refusal or "")
        case "thinking":
            return Thinking(joined_text(part, "thinking", ""), replay={"field": "parts"})
    return _opaque(part)
