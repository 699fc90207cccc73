"""The framing of protocols that answer in text: server-sent events, or one JSON document."""

import json
from collections.abc import Callable, Iterable

import msgspec

from modelwire._core.limits import Limits
from modelwire._wire.decode.parsing import (
    check_event,
    check_event_size,
    malformed,
    parse_with_surrogates,
    truncated,
)
from modelwire._wire.framing.framing import Framing
from modelwire._wire.framing.sse import EventSplitter

BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_skim = msgspec.json.Decoder(msgspec.Raw).decode


class TextFraming(Framing):
    """The first bytes decide which of the two it is, since gateways often give a wrong content type."""

    def __init__(self, media_type: str, limits: Limits, on_progress: Callable[[], None]) -> None:
        super().__init__(media_type, limits, on_progress)
        self._head = b""
        self._body: _Document | EventSplitter | None = None

    def begin(self, chunk: bytes) -> Iterable[bytes]:
        head = self._head + chunk
        if BYTE_ORDER_MARK.startswith(head):
            self._head = head
            return ()
        self._head = BYTE_ORDER_MARK  # From here on, a mark would be part of the text.
        head = head.removeprefix(BYTE_ORDER_MARK).lstrip()
        if not head:
            return ()
        if head.startswith(b"<"):
            raise malformed("the reply is a web page, not a model's; check the base URL and any proxy")
        self.is_document = head[0] in b"{[" and self.media_type != "text/event-stream"
        self._body = (
            _Document(self.limits, self.on_progress) if self.is_document else EventSplitter(self.limits)
        )
        self.split = self._body.split
        return self.split(head)

    def rest(self) -> Iterable[bytes]:
        if isinstance(self._body, EventSplitter):
            return (data for data in self._body.rest() if self.is_end_marker(data) or _is_json(data))
        return self._body.rest() if self._body else ()

    def is_end_marker(self, data: bytes) -> bool:
        return data.strip() == b"[DONE]"

    def unwrap(self, data: bytes) -> Iterable[bytes]:
        text = data.strip()
        if text.startswith(b"["):  # Gemini without `alt=sse`, and errors that it wraps.
            return [json.dumps(item).encode() for item in parse_with_surrogates(text)]
        return (text,) if text else ()


class _Document:
    """Gathers a body that is one JSON document."""

    def __init__(self, limits: Limits, on_progress: Callable[[], None]) -> None:
        self._limits = limits
        self._on_progress = on_progress
        self._text = bytearray()

    def split(self, chunk: bytes) -> Iterable[bytes]:
        check_event_size(len(self._text) + len(chunk), self._limits)
        self._text += chunk
        if chunk.strip():
            self._on_progress()
        return ()

    def rest(self) -> Iterable[bytes]:
        document = bytes(self._text)
        check_event(document, self._limits)
        if not _is_json(document):
            raise truncated("its JSON was complete")
        return (document,)


def _is_json(data: bytes) -> bool:
    for parse in (_skim, parse_with_surrogates):
        try:
            parse(data)
        except (ValueError, msgspec.DecodeError):
            continue
        return True
    return False
