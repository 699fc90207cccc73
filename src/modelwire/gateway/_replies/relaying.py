"""Hands on an upstream's own events, while a reader follows them to know how the reply ends.

Only whole events are handed on, and only after the reader has accepted them. So an upstream's error, which
may quote its key, never reaches the client, and neither does the ending of a reply that then proves broken.
Most events are neither split apart nor parsed here: only those that hold one of the editor's words.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from modelwire._core.adjustments import Adjustment
from modelwire._core.limits import Limits
from modelwire._core.messages import AssistantMessage, ErrorInfo, StopReason
from modelwire._core.support.unicode import encode_json
from modelwire._core.value import JsonObject
from modelwire._protocols.reader import ReplyReader
from modelwire._wire.decode.parsing import check_event_size
from modelwire._wire.framing.text import BYTE_ORDER_MARK
from modelwire._wire.outbound.frames import data_frame
from modelwire._wire.outbound.parts import parse_arguments
from modelwire._wire.relay.editors import ReplyEditor

_END = b"\n\n"
_ERROR = b"error"
_CR = ord("\r")
_BURST_BYTES = 512
"""Past this size, one search for each word is quicker than one pattern for all."""


class RelayingReader:
    """The exchange's reader for a reply that is passed through. Its `events` are frames."""

    def __init__(
        self,
        reader: ReplyReader,
        editor: ReplyEditor,
        limits: Limits,
        *,
        content_type: str,
        streams: bool,
        is_opened: Callable[[], bool],
    ) -> None:
        """`is_opened` says whether a keep-alive has already opened the client's stream."""
        self._reader = reader
        self._editor = editor
        self._limits = limits
        self._says_stream = content_type.lower().startswith("text/event-stream")
        self._streams = streams
        self._is_opened = is_opened
        self._find_word = _word_finder(editor.words)
        self._pending = bytearray()
        self._after_cr = False
        self._held: list[bytes] = []
        self._opening: tuple[int, JsonObject] | None = None
        self._renaming: tuple[bytes, bytes] | None = None
        self._may_rename = editor.model_field is not None
        self._has_begun = False
        self._is_flowing = False
        self.events: list[Any] = []
        self.progress = 0
        self.settled = False
        self.finished = False
        self.is_relaying = False
        """Whether the reply is a stream, and the client wants one."""
        self.document: JsonObject | None = None
        """The edited reply, if it came whole and the client wants it whole."""

    @property
    def has_output(self) -> bool:
        return self._reader.has_output

    @property
    def adjustments(self) -> Sequence[Adjustment]:
        return self._reader.adjustments

    def message(self, stop_reason: StopReason, error: ErrorInfo | None = None) -> AssistantMessage:
        return self._reader.message(stop_reason, error)

    def feed(self, data: bytes) -> None:
        reader = self._reader
        if not self._has_begun:
            data = self._begin(data)
        if not self.is_relaying:
            if not self._streams:
                self._pending += data
            reader.feed(data)
        else:
            if self._pending or self._after_cr or _CR in data or not data.endswith(_END):
                data = self._whole_events(data)
            if len(data) < _BURST_BYTES and not self._find_word(data):
                self._feed_unedited(data)
            else:
                self._feed_with_edits(data)
        reader.events.clear()
        self.progress, self.settled, self.finished = reader.progress, reader.settled, reader.finished

    feed_event = feed

    def end(self) -> AssistantMessage:
        reader, rest = self._reader, bytes(self._pending)
        is_rest_read = self.is_relaying and not reader.finished
        if is_rest_read:
            reader.feed(rest)
        message = reader.end()
        if self.is_relaying:
            if is_rest_read and (_event_in(rest) or rest.strip().endswith(b"[DONE]")):
                self._hold_edited(rest.rstrip() + _END)
            self._release()
        elif not self._streams and (document := parse_arguments(rest.decode(errors="replace"))):
            self._editor.edit_document(document)
            self.document = document
        self.finished = True
        return message

    def _begin(self, data: bytes) -> bytes:
        """Tell a stream from a whole reply by the first bytes, as the reader does."""
        self._pending += data
        if BYTE_ORDER_MARK.startswith(self._pending):
            return b""
        data = bytes(self._pending).removeprefix(BYTE_ORDER_MARK).lstrip()
        self._pending.clear()
        if data:
            self._has_begun = True
            is_events = data[0] not in b"<[" and (self._says_stream or data[0] not in b"{")
            self.is_relaying = self._streams and is_events
        return data

    def _whole_events(self, data: bytes) -> bytes:
        """Return the events that `data` completes, with plain line feeds, and keep the rest."""
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        if _CR in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pending = self._pending
        searched = max(len(pending) - 1, 0)
        pending += data
        end = pending.rfind(_END, searched)
        if end < 0:
            check_event_size(len(pending), self._limits)
            return b""
        whole = bytes(pending[: end + len(_END)])
        del pending[: end + len(_END)]
        return whole

    def _feed_with_edits(self, data: bytes) -> None:
        """Feed the events that may need an edit one at a time, and the runs between them in one piece."""
        ends_by_start: dict[int, int] = {}
        # An opening that is yet to be dropped leaves the editor something to add to a later event.
        may_drop_opening = not self._is_flowing and self._is_opened()
        words = self._editor.words if may_drop_opening else self._editor.words_for(data)
        for word in (*words, _ERROR):
            found = data.find(word)
            while found >= 0:
                before, end = data.rfind(_END, 0, found), data.find(_END, found) + len(_END)
                ends_by_start[0 if before < 0 else before + len(_END)] = end
                found = data.find(word, end)
        done = 0
        for start, end in sorted(ends_by_start.items()):
            frame = data[start:end]
            self._feed_unedited(data[done:start])
            if self._reader.finished:
                return
            self._reader.feed(frame)
            self._hold_edited(frame)
            self._release_if_safe()
            done = max(done, end)
        self._feed_unedited(data[done:])

    def _feed_unedited(self, data: bytes) -> None:
        reader = self._reader
        if not data or reader.finished:
            return
        reader.feed(data)
        if reader.finished:  # It has not read what follows the end marker.
            data = _through_end_marker(data)
        if self._may_rename:
            data = self._renamed(data)
        if self._is_flowing and not (self._held or reader.settled or reader.finished):
            self.events.append(data)
        else:
            self._held.append(data)
            self._release_if_safe()

    def _renamed(self, data: bytes) -> bytes:
        """Return events with the model's name as the client knows it. The first shows how they write it."""
        # Inside a JSON string the quotes that are looked for would be escaped.
        if not self._renaming and (found := _name_finder(self._editor.model_field)(data)):
            self._renaming = found[0], found[1] + encode_json(self._editor.shown_model)
            self._may_rename = self._renaming[0] != self._renaming[1]
        return data.replace(*self._renaming) if self._renaming and self._may_rename else data

    def _may_need_edit(self, frame: bytes) -> bool:
        editor = self._editor
        if _ERROR in frame and not any(word in frame for word in editor.words):
            return False  # The reader has found that it is no error, so the word is the model's.
        is_named_as_usual = not editor.model_field or (self._renaming and self._renaming[0] in frame)
        return not (is_named_as_usual and editor.is_routine(frame))

    def _hold_edited(self, frame: bytes) -> None:
        event = _event_in(frame) if self._may_need_edit(frame) else None
        if event is None:
            self._held.append(self._renamed(frame) if self._may_rename else frame)
            return
        if not self._is_flowing and self._opening is None and self._editor.is_opening(event):
            self._opening = len(self._held), event
        is_named = frame.startswith(b"event:") or b"\nevent:" in frame
        for edited in self._editor.edit_event(event):
            name = edited.get("type")
            head = f"event: {name}\n" if is_named and type(name) is str and name.isprintable() else ""
            self._held.append(head.encode() + data_frame(edited))

    def _release_if_safe(self) -> None:
        """Hold what comes before any output, so that another model can take over, and hold the ending."""
        reader = self._reader
        if not (reader.settled or reader.finished) and (self._is_flowing or reader.has_output):
            self._release()

    def _release(self) -> None:
        if not self._is_flowing and self._opening and self._is_opened():
            position, event = self._opening
            del self._held[position]
            self._editor.drop_opening(event)
        self._is_flowing = True
        self.events += self._held
        self._held.clear()


@cache
def _word_finder(words: tuple[bytes, ...]) -> Callable[[bytes], object]:
    return re.compile(b"|".join(map(re.escape, (*words, _ERROR)))).search


@cache
def _name_finder(field: str) -> Callable[[bytes], re.Match[bytes] | None]:
    return re.compile(rb'("%b": ?)"[^"\\]+"' % field.encode()).search


def _through_end_marker(data: bytes) -> bytes:
    """Return events without any that follow the one that says `[DONE]`."""
    marker = re.search(rb"(?m)^data:\s*\[DONE\]\s*?$", data)
    return data[: marker.end()] + _END if marker else data


def _event_in(frame: bytes) -> JsonObject | None:
    """Return the JSON object in one server-sent event, if it holds one."""
    lines = [line[len(b"data:") :] for line in frame.split(b"\n") if line.startswith(b"data:")]
    return parse_arguments((b"\n".join(lines) or frame).decode(errors="replace"))
