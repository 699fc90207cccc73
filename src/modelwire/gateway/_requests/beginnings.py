"""Parsing only what a long request adds to the one before it.

An agent's request repeats the one before it, byte for byte, up to its last few turns. That part is its
*beginning*. When a body starts with a beginning that is known, those turns are cut out before parsing and put
back afterwards, and the other work that was done on them is used again. Nor is a field parsed again that is
the same as before, as the tools nearly always are.

This only saves time. A request is answered the same whether or not its beginning was known.
"""

import re
import secrets
from typing import Any

import msgspec
from msgspec import Raw, Struct, field, structs

from modelwire._core.protocols import PROTOCOLS, ProtocolName
from modelwire._core.support.unicode import encode_json
from modelwire._core.support.unprinted import Unprinted
from modelwire._core.value import JsonObject
from modelwire._protocols.importing import parse_request
from modelwire._wire.decode.parsing import UNREADABLE
from modelwire._wire.inbound.body import check_depth
from modelwire._wire.inbound.transcript import Bookmark
from modelwire._wire.relay.envelope import Envelope

LEAST_BYTES = 16 * 1024
"""A shorter beginning is quicker to parse again than to keep."""
UNSETTLED_TURNS = 4
"""A client moves its cache markers among the last turns, so those differ in its next request."""

_MEMORY_PER_BYTE = 5
"""A byte is kept as it came, parsed, as UTF-8, encoded again, and perhaps decoded as arguments or media."""
_MEMORY_PER_BYTE_OF_WIDE_TEXT = 12
"""One emoji in a string makes Python store each of its characters in four bytes."""
_MEMORY_PER_VALUE = 200
_TAIL_BYTES = 64
_STAND_IN = secrets.token_hex(16)
"""Takes the place of the known turns while the rest is parsed. No client can know it."""
_STAND_IN_JSON = msgspec.json.encode(_STAND_IN)
_BETWEEN_TURNS = re.compile(rb"[\s,]*")
_split_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_split_turns = msgspec.json.Decoder(list[Raw]).decode

_Fields = dict[tuple[str, bytes], Any]


class Beginning(Unprinted, Struct, eq=False):
    """A request's body up to its last settled turn, and what has been made of the turns in that.

    Each request has its own, which it fills in as it works. Once that is kept, it no longer changes.
    """

    text: bytes = b""
    first_turn_at: int = 0
    turns: list[JsonObject] = field(default_factory=list)
    """They are shared between requests, so nothing in them may be edited."""
    other_fields: _Fields = field(default_factory=dict)
    """The parsed values of the request's other fields, by name and JSON. They are shared too."""
    checksums: tuple[int, ...] = ()
    """Those of the first turns, as `digests_of` gives them."""
    checked_tools: tuple[Any, int] = (None, 0)
    """The latest tools, which are the same object for as long as they do not change, and their checksum."""
    bookmark: Bookmark = field(default_factory=Bookmark)
    """How far the turns have been read into a history."""
    has_envelopes: bool = False
    _json_by_id: dict[int, Raw] = field(default_factory=dict)
    _memory_of_text: int = 0
    _memory_of_envelopes: int = 0
    _memory_of_rest: int = 0
    """For the fields that come after the turns."""

    @property
    def memory(self) -> int:
        """An estimate of the bytes that all this holds."""
        return self._memory_of_text + self._memory_of_envelopes + self._memory_of_rest

    def begins(self, body: bytes) -> bool:
        """Whether a body starts with this. Many share their instructions, so the end is compared first."""
        tail = self.text[-_TAIL_BYTES:]
        return body.startswith(tail, len(self.text) - len(tail)) and body.startswith(self.text)

    def turns_as_json(self) -> dict[int, Raw]:
        """Return each turn's JSON by the turn's `id()`."""
        for turn in self.turns[len(self._json_by_id) :]:
            self._json_by_id[id(turn)] = Raw(msgspec.json.encode(turn))
        return self._json_by_id

    def add_envelopes(self, envelopes: list[Envelope]) -> None:
        """Allow for envelopes that were read into the history. They unpack to more than their text shows."""
        self.has_envelopes = True
        earlier = self._memory_of_envelopes if self.bookmark.was_used else 0
        self._memory_of_envelopes = earlier + _memory_for(encode_json(envelopes))

    def extended(self, body: bytes, end: int, turns: list[JsonObject], other_fields: _Fields) -> "Beginning":
        """Return the beginning of a body that goes on from this one with more turns, which stop at `end`.

        It gets a bookmark of its own, which the reading of that body moves on.
        """
        has_same_fields = bool(other_fields) and other_fields.keys() == self.other_fields.keys()
        memory_of_rest = self._memory_of_rest if has_same_fields else _memory_for(body[end:])
        # A bookmark holds an earlier request's tools, and stays as it is if this one is passed through.
        if self.bookmark.state:
            memory_of_rest = max(memory_of_rest, self._memory_of_rest)
        return structs.replace(
            self,
            text=body[:end],
            turns=self.turns + turns,
            other_fields=other_fields,
            bookmark=structs.replace(self.bookmark, settled=len(self.turns) + len(turns)),
            _json_by_id=self._json_by_id.copy(),
            _memory_of_text=self._memory_of_text + _memory_for(body[len(self.text) : end]),
            _memory_of_rest=memory_of_rest,
        )


def parse_past(
    known: Beginning | None, protocol: ProtocolName, body: bytes
) -> tuple[JsonObject, Beginning | None]:
    """Return a parsed body, and its beginning if that is worth keeping. Raises `FormatError`."""
    if len(body) >= LEAST_BYTES:
        # Each of these returns None for a body whose shape it cannot handle.
        turns_field = PROTOCOLS[protocol].history_field
        try:
            parsed = _parse_rest(known, body, turns_field) if known else _parse_whole(body, turns_field)
        except UNREADABLE:  # The usual parser takes more, and explains what it cannot take.
            parsed = None
        if parsed:
            return parsed
    return parse_request(protocol, body), None


def _parse_whole(body: bytes, turns_field: str) -> tuple[JsonObject, Beginning | None] | None:
    request = _decode(body)
    if type(request) is not dict:
        return None
    turns = request.get(turns_field)
    if type(turns) is not list or len(turns) <= UNSETTLED_TURNS:
        return request, None
    # This may find another field of the name. If so, the turns will not be found to follow it.
    opening = re.search(rb'"%b"\s*:\s*\[' % turns_field.encode(), body)
    if opening is None:
        return request, None
    texts = _split_turns(_split_fields(body)[turns_field])
    return request, _settle(Beginning(first_turn_at=opening.end()), body, turns, texts, {})


def _parse_rest(
    known: Beginning, body: bytes, turns_field: str
) -> tuple[JsonObject, Beginning | None] | None:
    fields = _split_fields(b"".join([body[: known.first_turn_at], _STAND_IN_JSON, body[len(known.text) :]]))
    request, other_fields = {}, {}
    for name, raw in fields.items():
        if name == turns_field:
            request[name] = _decode(raw, within_request=True)
        else:
            key = name, bytes(raw)
            is_known = key in known.other_fields
            value = known.other_fields[key] if is_known else _decode(raw, within_request=True)
            request[name] = other_fields[key] = value
    turns = request.get(turns_field)
    if type(turns) is not list or turns[:1] != [_STAND_IN]:
        return None  # A later field of the same name holds the turns.
    request[turns_field] = known.turns + turns[1:]
    return request, _settle(known, body, turns[1:], _split_turns(fields[turns_field])[1:], other_fields)


def _settle(
    known: Beginning, body: bytes, new_turns: list[Any], texts: list[Raw], other_fields: _Fields
) -> Beginning | None:
    """Return a beginning that has gained all but the last of the new turns. `texts` are those as JSON."""
    settled = new_turns[:-UNSETTLED_TURNS]
    end = max(len(known.text), known.first_turn_at)
    for turn, text in zip(settled, texts, strict=False):
        if gap := _BETWEEN_TURNS.match(body, end):
            end = gap.end()
        if type(turn) is not dict or not body.startswith(memoryview(text), end):
            return None
        end += len(text)
    return known.extended(body, end, settled, other_fields) if end >= LEAST_BYTES else None


def _decode(text: bytes | Raw, *, within_request: bool = False) -> Any:
    value = msgspec.json.decode(text)
    check_depth([value] if within_request else value)
    return value


def _memory_for(text: bytes) -> int:
    """Values are counted inside strings too, since a call's arguments are JSON in a string."""
    is_narrow = text.isascii() and b"\\u" not in text
    per_byte = _MEMORY_PER_BYTE if is_narrow else _MEMORY_PER_BYTE_OF_WIDE_TEXT
    return per_byte * len(text) + _MEMORY_PER_VALUE * sum(map(text.count, b"{[,"))
