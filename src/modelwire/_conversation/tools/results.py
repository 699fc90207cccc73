"""What a tool returned or raised, as the model gets it. The tool has run, so no value may be refused."""

import json
import re
from base64 import b64encode
from collections.abc import (
    AsyncIterator,
    Callable,
    ItemsView,
    Iterator,
    KeysView,
    Mapping,
    Sequence,
    ValuesView,
)
from contextlib import suppress
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any

import msgspec

from modelwire._core.blocks import INPUT_BLOCKS, Block, Content, Text, to_blocks
from modelwire._core.errors import FormatError
from modelwire._core.support.text import decode_text
from modelwire._core.support.unicode import clean_text

_UNREADABLE = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]")


class ToolFailure(Exception):
    """Raised by a tool of modelwire's own to give the model an error result with exactly this content."""

    def __init__(self, content: Content) -> None:
        super().__init__(content)
        self.content = content


def redacted(content: Content, redact: Callable[[str], str]) -> list[Block]:
    """Return a result's blocks, with `redact` applied to each text."""
    blocks = to_blocks(content, "ToolResult")
    return [replace(block, text=redact(block.text)) if isinstance(block, Text) else block for block in blocks]


def to_the_end(call: Callable[[], object]) -> Callable[[], object]:
    """A generator does its work only as it is read, so reading it is part of the call."""

    async def collect(items: AsyncIterator[object]) -> list[object]:
        return [item async for item in items]

    def read() -> object:
        value = call()
        if isinstance(value, AsyncIterator):
            return collect(value)
        return list(value) if isinstance(value, Iterator) else value

    return call if iscoroutinefunction(call) else read


def to_content(value: Any) -> Content:
    if value is None:
        return ()
    if isinstance(value, (str, *INPUT_BLOCKS)):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_to_text(bytes(value))
    if isinstance(value, list | tuple) and any(isinstance(item, INPUT_BLOCKS) for item in value):
        return [item if isinstance(item, (str, *INPUT_BLOCKS)) else _json(item) for item in value]
    return _json(value)


def describe_exception(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):  # Its own message says only how many it holds.
        return "\n".join(map(describe_exception, error.exceptions))
    with suppress(Exception):
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    return type(error).__name__


def _bytes_to_text(data: bytes) -> str:
    """Return bytes as the text that they hold, such as a command's output, or else as labelled base64."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    text = data.decode(errors="replace")
    if any(character > "\x7f" and character != "\ufffd" for character in text) and _is_text(text):
        return text  # UTF-8 with a few bad bytes, such as output that was cut inside a character.
    with suppress(FormatError):
        if _is_text(decoded := decode_text(data)):
            return decoded
    return (
        text
        if _is_text(text)
        else f"[{len(data)} bytes of binary data, in base64] {b64encode(data).decode()}"
    )


def _is_text(text: str) -> bool:
    """Whether at most one character in ten is unreadable."""
    return "\0" not in text and len(_UNREADABLE.findall(text)) <= max(len(text) // 10, len(text) > 3)


def _json(value: Any) -> str:
    with suppress(Exception):
        plain = msgspec.to_builtins(
            value, enc_hook=_plain, str_keys=True, builtin_types=(bytes, bytearray, memoryview)
        )
        # The standard library writes NaN and Infinity by name, where msgspec would write null.
        return clean_text(
            json.dumps(
                plain,
                ensure_ascii=False,
                separators=(",", ":"),
                default=lambda data: _bytes_to_text(bytes(data)),
            )
        )
    with suppress(Exception):
        return repr(value)
    return f"The tool ran, but the {type(value).__name__} that it returned cannot be shown."


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    listed = isinstance(value, Iterator | Sequence | KeysView | ValuesView | ItemsView) and not isinstance(
        value, str
    )
    return list(value) if listed else str(value)
