"""Makes a turn that a client returned into the turn that its model wrote, from the envelopes in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelwire._core.blocks import Block, IncompleteToolCall, Opaque, Replayable, Text, Thinking, ToolCall
from modelwire._core.messages import AssistantMessage, Origin
from modelwire._wire.relay.envelope import (
    CallPlace,
    Envelope,
    KeptCall,
    KeptThinking,
    OpaquePlace,
    TextPlace,
    ThinkingPlace,
    unseal,
)
from modelwire._wire.relay.sealing import text_checksum

_Call = ToolCall | IncompleteToolCall


class Unsealer:
    """The hooks that a request's reader calls."""

    def __init__(self) -> None:
        self.opened: list[Envelope] = []
        """The envelopes that have been found."""

    def restore_turn(self, returned: Sequence[str], turn: AssistantMessage) -> AssistantMessage | None:
        envelopes = {text: envelope for text in returned if (envelope := unseal(text))}
        if not envelopes:
            return None
        self.opened += envelopes.values()
        # Two replies in a row, as after a broken stream, are read as one turn. It counts as the later one's.
        last = next(reversed(envelopes.values()))
        own = {text: envelope for text, envelope in envelopes.items() if envelope.author == last.author}
        if last.signature is not None:
            return _with_own_signatures(turn, own, Origin(*last.author))
        return _rebuilt(turn, list(own.values()), envelopes)

    def restore_summary(self, encrypted_content: str) -> str | None:
        envelope = unseal(encrypted_content)
        if envelope is None:
            return None
        self.opened.append(envelope)
        return envelope.summary


def _with_own_signatures(
    turn: AssistantMessage, own: dict[str, Envelope], origin: Origin
) -> AssistantMessage:
    """Restore a turn that was passed through, and so lacks only the signatures that were wrapped."""

    def unwrapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: unwrapped(item) for name, item in value.items()}
        if isinstance(value, str) and value in own:
            return own[value].signature or ""
        return "" if unseal(value) else value

    blocks: list[Block] = []
    for block in turn.content:
        if isinstance(block, Opaque):
            block = replace(block, data=unwrapped(block.data))
        elif isinstance(block, Replayable) and block.replay:
            block = replace(block, replay=unwrapped(block.replay))
        blocks.append(block)
    return replace(turn, content=tuple(blocks), origin=origin)


def _rebuilt(turn: AssistantMessage, own: list[Envelope], by_text: dict[str, Envelope]) -> AssistantMessage:
    """Restore a turn from the client's text and calls, and the envelopes' thinking and replay data."""
    thinking = {kept.key: kept for envelope in own for kept in envelope.thinking}
    kept_calls = {kept.shown_id: kept for envelope in own for kept in envelope.calls}
    calls: list[tuple[str, _Call]] = []
    for block in turn.content:
        if isinstance(block, _Call):
            carrier = by_text.get(block.id)
            shown_id = (carrier and carrier.call_id) or block.id
            calls.append((shown_id, _restored_call(block, kept_calls.get(shown_id) or KeptCall(shown_id))))
    whole = next((envelope for envelope in reversed(own) if envelope.layout is not None), None)
    if whole:
        blocks = _laid_out(whole, thinking, turn.text, calls)
    else:
        text = [Text(turn.text)] if turn.text else []
        blocks = [*map(_restored_thinking, thinking.values()), *text, *(call for _, call in calls)]
    replay = next((envelope.replay for envelope in own if envelope.replay), None)
    return AssistantMessage(blocks, origin=Origin(*own[0].author), replay=replay)


def _laid_out(
    whole: Envelope, thinking: dict[int, KeptThinking], text: str, calls: list[tuple[str, _Call]]
) -> list[Block]:
    """Return a turn's blocks in the model's order. Text that the client changed becomes one bare block."""
    is_unchanged = text_checksum(text) == whole.text_checksum
    blocks: list[Block] = []
    placed_text = placed_calls = 0
    for place in whole.layout or ():
        match place:
            case ThinkingPlace() if place.key in thinking:
                blocks.append(_restored_thinking(thinking[place.key]))
            case OpaquePlace():
                blocks.append(Opaque(whole.author[1], place.data))
            case TextPlace() if is_unchanged:
                piece = text[placed_text : placed_text + place.length]
                blocks.append(Text(piece, citations=place.citations, replay=place.replay))
                placed_text += len(piece)
            case TextPlace() if placed_text < len(text):
                blocks.append(Text(text))
                placed_text = len(text)
            case CallPlace() if placed_calls < len(calls) and calls[placed_calls][0] == place.shown_id:
                blocks.append(calls[placed_calls][1])
                placed_calls += 1
    if placed_text < len(text):
        blocks.append(Text(text[placed_text:]))
    return [*blocks, *(call for _, call in calls[placed_calls:])]


def _restored_thinking(kept: KeptThinking) -> Thinking:
    return Thinking(kept.text, redacted=kept.redacted, replay=kept.replay)


def _restored_call(call: _Call, kept: KeptCall) -> _Call:
    return replace(call, id=kept.id or kept.shown_id, replay=kept.replay)
