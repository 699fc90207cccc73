"""Reading the conversation in a Gemini request."""

from collections import defaultdict, deque
from dataclasses import replace
from itertools import groupby
from typing import Any

from modelwire._core.blocks import Block, Opaque, Text, Thinking
from modelwire._core.media import File, Image, guess_type
from modelwire._core.support.unicode import encode_json
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._protocols.gemini.messages import RESOLUTIONS
from modelwire._protocols.gemini.server.schemas import from_openapi
from modelwire._protocols.gemini.server.spelling import camel_case, read_either_case, spelled
from modelwire._wire.encode.content import SIGNATURE_PLACEHOLDER
from modelwire._wire.inbound.content import from_base64, function_tool, tool_call
from modelwire._wire.inbound.shapes import (
    RequestShape,
    copy,
    describe,
    objects,
    parts,
    read,
    refuse_server_state,
    required_text,
    section,
    unexpected,
)
from modelwire._wire.inbound.transcript import Transcript
from modelwire._wire.inbound.values import new_text
from modelwire._wire.outbound.google import UPLOADS

_WEB_SEARCH = ("googleSearch", "googleSearchRetrieval", "enterpriseWebSearch")
_DETAILS: dict[str | None, str] = {level: detail for detail, level in RESOLUTIONS.items()}
_ROLES = (None, "", "user", "tool", "function", "model")
_THOUGHT_FIELDS = frozenset({"thought", "thoughtSignature", "thought_signature"})


class _Part(RequestShape, rename="camel"):
    text: str | None = None
    thought: Any = None
    thought_signature: str | None = None
    function_call: Any = None
    function_response: Any = None
    inline_data: Any = None
    file_data: Any = None


class _Function(RequestShape):
    """A call or its response."""

    id: str | None = None
    name: str | None = None
    args: Any = None
    response: Any = None


class _Source(RequestShape, rename="camel"):
    mime_type: str | None = None
    file_uri: str | None = None
    display_name: str | None = None


class _Resolution(RequestShape):
    level: str | None = None


class _OpenCalls:
    """The calls of the model's latest turn that have no result yet."""

    def __init__(self) -> None:
        self._ids: list[str | None] = []
        """In order. A call's id becomes None when it is answered."""
        self._by_id: defaultdict[str | None, deque[int]] = defaultdict(deque)
        self._by_name: defaultdict[str | None, deque[int]] = defaultdict(deque)

    def add(self, id: str, name: str) -> None:
        self._by_id[id].append(len(self._ids))
        self._by_name[name].append(len(self._ids))
        self._ids.append(id)

    def close(self, result: _Function) -> str:
        """Return the id of the call that a result answers: by its id, or else the first of its name."""
        for positions in (self._by_id[result.id], self._by_name[result.name]):
            while positions:
                position = positions.popleft()
                if id := self._ids[position]:
                    self._ids[position] = None
                    return id
        return result.id or result.name or ""


def read_history(request: JsonObject, transcript: Transcript) -> None:
    refuse_server_state(request, spelled(request, "cachedContent"))
    system = parts(request, spelled(request, "systemInstruction"))
    texts = [read_either_case(part, _Part).text for turn in system for part in _parts(turn)]
    tools = [tool for entry in _one_or_many(request, "tools") for tool in _tools(entry, transcript)]
    transcript.system([Text(text) for text in texts if text], tools)
    transcript.read_turns(parts(request, "contents"), _read_turns, can_start_at=_starts_a_reply)


def _starts_a_reply(contents: list[JsonObject], position: int) -> bool:
    return contents[position].get("role") == "model" and contents[position - 1].get("role") != "model"


def _read_turns(contents: list[JsonObject], transcript: Transcript) -> None:
    open_calls = _OpenCalls()
    # Google's SDK keeps each chunk of a streamed reply as a turn of its own.
    for by_model, turns in groupby(contents, _is_by_model):
        if by_model:
            open_calls = _OpenCalls()
            blocks = [_output(part, open_calls, transcript) for turn in turns for part in _parts(turn)]
            transcript.assistant(_join_chunks(blocks))
        else:
            for turn in turns:
                _user(turn, open_calls, transcript)


def _one_or_many(holder: JsonObject, field: str) -> list[JsonObject]:
    return [holder[field]] if isinstance(holder.get(field), dict) else objects(holder, field)


def _is_by_model(turn: JsonObject) -> bool:
    role = turn.get("role")
    if role not in _ROLES:
        raise unexpected(
            turn, "role", "user or model", repr(role) if isinstance(role, str) else describe(role)
        )
    return role == "model"


def _parts(turn: JsonObject) -> list[JsonObject]:
    """Return a turn's parts. The SDK also takes a bare part for a turn."""
    if turn.get("parts") is not None:
        return parts(turn, "parts")
    part = read_either_case(turn, _Part)
    if part.text is not None or part.inline_data is not None or part.file_data is not None:
        return [turn]
    if turn.keys() - {"role", "parts"}:
        raise unexpected(turn, "parts", "a list of parts", "nothing")
    return []


def _join_chunks(blocks: list[Block]) -> list[Block]:
    """Make one block of each run of unsigned text, and of each run of unsigned thinking."""
    joined: list[Block] = []
    for kind, run in groupby(blocks, _unsigned_kind):
        if kind is None:
            joined += run
        elif text := "".join([block.text for block in run if isinstance(block, Text | Thinking)]):
            joined.append(new_text(text) if kind is Text else Thinking(text))
    return joined


def _unsigned_kind(block: Block) -> type | None:
    return type(block) if isinstance(block, Text | Thinking) and not block.replay else None


def _tools(entry: JsonObject, transcript: Transcript) -> list[Tool | NativeTool]:
    """Return the tools of one entry, which can hold functions and several of Google's own tools."""
    tools: list[Tool | NativeTool] = []
    for function in _one_or_many(entry, spelled(entry, "functionDeclarations")):
        schema = section(function, spelled(function, "parametersJsonSchema"))
        tools.append(function_tool(function, schema or from_openapi(section(function, "parameters"))))
    for name, value in entry.items():
        if value is not None and camel_case(name) != "functionDeclarations":
            native = NativeTool("gemini", copy({name: value}))
            tools.append(native)
            if camel_case(name) in _WEB_SEARCH:
                transcript.web_search.append(native)
    return tools


def _user(turn: JsonObject, open_calls: _OpenCalls, transcript: Transcript) -> None:
    said: list[Block] = []
    for fields in _parts(turn):
        part = read_either_case(fields, _Part)
        if part.function_response is None:
            said.append(_input(fields, part, transcript))
            continue
        transcript.user(said)
        said = []
        _result(section(fields, spelled(fields, "functionResponse")), open_calls, transcript)
    transcript.user(said)


def _result(fields: JsonObject, open_calls: _OpenCalls, transcript: Transcript) -> None:
    result = read(fields, _Function)
    response = result.response
    failed = isinstance(response, dict) and bool(response.get("error"))
    if isinstance(response, dict) and list(response) in (["output"], ["error"]):
        (response,) = response.values()
    if result.response is None or response == {}:
        response = ""
    text = response if isinstance(response, str) else encode_json(copy(response)).decode()
    content: list[Block] = [new_text(text)] if text else []
    content += [_input(part, read_either_case(part, _Part), transcript) for part in parts(fields, "parts")]
    transcript.result(open_calls.close(result), content, is_error=failed)


def _input(fields: JsonObject, part: _Part, transcript: Transcript) -> Block:
    if part.text is not None:
        return new_text(part.text)
    if part.inline_data is None and part.file_data is None:
        return Opaque("gemini", copy(fields))
    media = _media(fields, transcript, inline=part.inline_data is not None)
    level = read(section(fields, spelled(fields, "mediaResolution")), _Resolution).level
    return replace(media, detail=_DETAILS[level]) if isinstance(media, Image) and level in _DETAILS else media


def _media(fields: JsonObject, transcript: Transcript, *, inline: bool) -> Image | File:
    source_fields = section(fields, spelled(fields, "inlineData" if inline else "fileData"))
    source = read_either_case(source_fields, _Source)
    media_type = source.mime_type or guess_type(source.file_uri or "")
    kind = Image if media_type.startswith("image/") else File
    name = source.display_name or None
    if inline:
        return kind(from_base64(source_fields, "data"), media_type, name=name)
    uri = required_text(source_fields, spelled(source_fields, "fileUri"))
    if uri.startswith(UPLOADS):
        return transcript.upload(kind, uri, media_type=media_type)
    return kind(b"", media_type, url=uri, name=name)


def _output(fields: JsonObject, open_calls: _OpenCalls, transcript: Transcript) -> Block:
    part = read_either_case(fields, _Part)
    replay = {}
    if part.thought_signature and part.thought_signature != SIGNATURE_PLACEHOLDER:
        transcript.returned(part.thought_signature)
        replay["thoughtSignature"] = part.thought_signature
    if part.function_call is not None:
        call_fields = section(fields, spelled(fields, "functionCall"))
        call, name = read(call_fields, _Function), required_text(call_fields, "name")
        if call.id:
            transcript.returned(call.id)
            replay["id"] = call.id
        id = call.id or transcript.new_call_id()
        open_calls.add(id, name)
        return tool_call(id, name, call.args, replay)
    if part.text is None and not _THOUGHT_FIELDS.issuperset(fields):
        return Opaque("gemini", copy(fields))
    if part.thought:
        return Thinking(part.text or "", replay=replay or None)
    return Text(part.text or "", replay=replay) if replay else new_text(part.text or "")
