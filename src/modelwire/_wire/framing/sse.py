"""Server-sent events: bytes in, the data of each event out. Work is linear however the bytes are split."""

import re
from collections.abc import Iterable, Iterator

from modelwire._core.limits import Limits
from modelwire._wire.decode.parsing import check_event, check_event_size
from modelwire._wire.framing.framing import ErrorEvent

_HEARTBEATS = (b"ping", b"keepalive", b"heartbeat")
_NAME_LINE = re.compile(rb"(?:event: (?!error|%b)[\w.]+\r?\n)?" % b"|".join(_HEARTBEATS))
_CR, _LF = b"\r\n"


class EventSplitter:
    """Splits one body. JSON with no `data:` before it is an event too, since Gemini's errors come so."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._small = min(limits.event_bytes, limits.json_values)
        """A chunk of at most this many bytes cannot pass a limit."""
        self._line = bytearray()
        self._data = bytearray()
        self._name = b""
        self._bare = False
        self._after_cr = False
        self._between_events = True
        self._usual_head = b""

    def split(self, chunk: bytes) -> Iterable[bytes]:
        """The data of each event that `chunk` completes."""
        if self._between_events and len(chunk) <= self._small:
            # A live stream nearly always delivers exactly one event in a chunk.
            head, _, rest = chunk.partition(b"data: ")
            data, _, tail = rest.partition(b"\n")
            if tail == b"\r\n":
                data, tail = data.removesuffix(b"\r"), b"\n"
            if tail == b"\n" and _CR not in data and (head == self._usual_head or _NAME_LINE.fullmatch(head)):
                self._usual_head = head
                return (data,)
        if len(chunk) <= self._small and _CR not in chunk:
            return self._split_unnamed_events(chunk) or self._split_events(chunk)
        return self._split_lines(chunk)

    def rest(self) -> Iterable[bytes]:
        """At the end of the body: the event that no blank line closed. It may have been cut."""
        return self._split_lines(b"\n\n\n")

    def _split_unnamed_events(self, chunk: bytes) -> list[bytes] | None:
        """Split a burst of whole events that each have one line of data and no other. Else return None."""
        if not (self._between_events and chunk.startswith(b"data: ") and chunk.endswith(b"\n\n")):
            return None
        events = chunk[len(b"data: ") : -len(b"\n\n")].split(b"\n\ndata: ")
        return events if chunk.count(b"\n") == 2 * len(events) and all(events) else None

    def _split_events(self, chunk: bytes) -> Iterator[bytes]:
        """Split a burst at its blank lines. Only an event of an unusual form is read line by line."""
        *events, rest = chunk.split(b"\n\n")
        for event in events:
            head, found, data = event.partition(b"data: ")
            is_usual = head == self._usual_head or _NAME_LINE.fullmatch(head)
            if is_usual and found and self._between_events and _LF not in data:
                self._usual_head = head
                if data:
                    yield data
            else:
                yield from self._split_lines(event + b"\n\n")
        yield from self._split_lines(rest)

    def _split_lines(self, chunk: bytes) -> Iterator[bytes]:
        if self._after_cr and chunk:
            self._after_cr = False
            chunk = chunk.removeprefix(b"\n")
        if not chunk:
            return
        lines = chunk.splitlines()
        self._after_cr = chunk[-1] == _CR
        unfinished = b"" if chunk[-1] in (_CR, _LF) else lines.pop()
        if self._line and lines:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        for line in lines:
            if (not line or self._add_line(line)) and (self._data or self._name) and (data := self._take()):
                yield data
        self._line += unfinished
        check_event_size(len(self._data) + len(self._line) - len(b"data: "), self._limits)
        self._between_events = not (self._line or self._data or self._name or self._after_cr)

    def _add_line(self, line: bytes) -> bool:
        """Add a line to the event, and say if that ends it."""
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data += value.removeprefix(b" ")
            self._data.append(_LF)
        elif field == b"event":
            self._name = value.strip()
        elif field == b"error":  # Older llama.cpp servers.
            check_event(value, self._limits)
            raise ErrorEvent(value)
        elif field and (self._bare or (line[0] in b"{[" and not self._data)):
            opens, self._bare = not self._bare, True
            self._data += line + b"\n"
            return line in (b"}", b"]") or (opens and line.endswith((b"}", b"]")))
        return False

    def _take(self) -> bytes:
        data, name = bytes(self._data[:-1]), self._name
        self._data.clear()
        self._name, self._bare = b"", False
        if len(data) > self._small:
            check_event(data, self._limits)
        if name == b"error":
            raise ErrorEvent(data)
        return b"" if name in _HEARTBEATS else data
