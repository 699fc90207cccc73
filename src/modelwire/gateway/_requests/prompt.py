"""Which conversation a request belongs to, and a checksum of each part that a prompt cache depends on.

Nothing here judges a request. One that is malformed gets checksums like any other.
"""

import struct
from collections.abc import Iterator
from hashlib import blake2s
from typing import Any, NamedTuple, Self
from zlib import crc32

import msgspec

from modelwire._core.protocols import PROTOCOLS
from modelwire._protocols.importing import RequestHead

MOST_TURNS = 4096
"""Later turns get no checksum."""

_INSTRUCTION_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
_INSTRUCTION_ROLES = ("system", "developer")
_CACHED_OPTIONS = ("reasoning", "tool_choice", "parallel_tool_calls", "output_schema", "verbosity")
# These differ from one request to the next, and the provider's cache takes no notice of them.
_CACHE_MARKER = "cache_control"
_BILLING_LINE = "x-anthropic-billing-header:"

_pack = msgspec.msgpack.Encoder().encode  # Much quicker than JSON, since it escapes nothing.
_CANNOT_PACK = (OverflowError, TypeError, UnicodeEncodeError)  # A huge integer, or half a surrogate pair.


class PromptDigests(NamedTuple):
    """The checksums of a prompt's parts, in the order in which a cache reads them."""

    tools: int
    instructions: int
    options: int
    turns: tuple[int, ...]

    def to_bytes(self) -> bytes:
        numbers = (self.tools, self.instructions, self.options, *self.turns)
        return struct.pack(f"<{len(numbers)}I", *numbers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        numbers = struct.unpack(f"<{len(data) // 4}I", data)
        return cls(numbers[0], numbers[1], numbers[2], numbers[3:])


def conversation_of(head: RequestHead, caller: str) -> str:
    """Return a fingerprint that all requests of one conversation share, on any worker or node.

    It comes from the session that the client names, or else from the conversation's first turn.
    """
    mark = head.options.get("session_id") or _essence(_plain_form(_split_turns(head)[1][:1]))
    return blake2s(_to_bytes([caller, mark]), digest_size=8).hexdigest()


def digests_of(head: RequestHead, known: tuple[int, ...] = (), tools: int | None = None) -> PromptDigests:
    """Return the checksums of a request. Pass those of its first turns and its tools if they are known."""
    body = head.body
    instructions, turns = _split_turns(head)
    instructions += [_without_billing_line(body[name]) for name in _INSTRUCTION_FIELDS if name in body]
    options = {name: value for name, value in head.options.items() if name in _CACHED_OPTIONS}
    return PromptDigests(
        _checksum(body.get(PROTOCOLS[head.protocol].tools_field)) if tools is None else tools,
        _checksum(instructions),
        _checksum(options),
        known + _turn_checksums(turns[len(known) : MOST_TURNS]),
    )


def _split_turns(head: RequestHead) -> tuple[list[Any], list[Any]]:
    """Return the instructions that lead a request's list of turns, and the turns after them."""
    turns = head.body.get(PROTOCOLS[head.protocol].history_field)
    if type(turns) is not list:
        return [], [{"role": "user", "content": turns}]
    for position, turn in enumerate(turns):
        if type(turn) is not dict or turn.get("role") not in _INSTRUCTION_ROLES:
            return turns[:position], turns[position:]
    return turns[:], []


def _turn_checksums(turns: list[Any]) -> tuple[int, ...]:
    """Return a checksum for each turn. A history has hundreds, so only the few that need it are rewritten."""
    for position in _with_other_forms(turns):
        turns[position] = _plain_form(turns[position])
    try:
        return tuple(map(crc32, map(_pack, turns)))
    except _CANNOT_PACK:
        return tuple(map(crc32, map(_to_bytes, turns)))


def _with_other_forms(turns: list[Any]) -> Iterator[int]:
    """Yield the positions of the turns that `_plain_form` may change."""
    for position, turn in enumerate(turns):
        if type(turn) is not dict:
            continue
        if _CACHE_MARKER in turn:
            yield position
        elif type(blocks := turn.get("content")) is list:
            for block in blocks:
                if type(block) is dict and (
                    _CACHE_MARKER in block
                    or type(block.get("content")) is list
                    or ("text" in block and len(blocks) == 1)
                ):
                    yield position
                    break


def _plain_form(value: Any) -> Any:
    """Return a value without its markers, and with a string for each content that is one block of text."""
    if type(value) is list:
        return [_plain_form(item) for item in value]
    if type(value) is not dict or (_CACHE_MARKER not in value and type(value.get("content")) is not list):
        return value
    plain = {name: item for name, item in value.items() if name != _CACHE_MARKER}
    match plain.get("content"):
        case [{"type": "text", "text": text}]:
            plain["content"] = text
        case list(blocks):
            plain["content"] = _plain_form(blocks)
    return plain


def _essence(value: Any) -> Any:
    """Return what a turn says, whatever the order of its fields and however it spells plain text."""
    match value:
        case [{"type": "input_text", "text": text}]:
            return text
        case list():
            return [_essence(item) for item in value]
        case dict():
            return [(name, _essence(value[name])) for name in sorted(value) if name != "type"]
    return value


def _checksum(part: Any) -> int:
    """Return 0 for a part that the request does not have."""
    return crc32(_to_bytes(_plain_form(part))) if part else 0


def _without_billing_line(instructions: Any) -> Any:
    match instructions:
        case [{"text": str(text)}, *rest] if text.startswith(_BILLING_LINE):
            return rest
    return instructions


def _to_bytes(value: Any) -> bytes:
    try:
        return _pack(value)
    except _CANNOT_PACK:
        return ascii(value).encode()
