"""The one assembler: decoders say what arrived, and it makes the events and the message.

The rules that hold on every protocol live here. A block keeps the index that it was opened with. Fragments
are gathered in a list and joined once. A call is whole only if its protocol closed it and its text parses.
"""

import os
from collections.abc import Callable
from typing import Any

from modelwire._core.adjustments import Adjustments
from modelwire._core.blocks import Block, IncompleteToolCall, Opaque, Text, Thinking, ToolCall
from modelwire._core.errors import Fault
from modelwire._core.events import ThinkingDelta, ToolCallDelta, ToolCallEnd, ToolCallStart
from modelwire._core.limits import Limits
from modelwire._core.messages import AssistantMessage, ErrorInfo, Origin, StopReason
from modelwire._core.support.unicode import clean_text
from modelwire._core.usage import Usage
from modelwire._core.value import JsonObject
from modelwire._wire.decode.detail import BlockEnd, BlockStart, ReplyStart
from modelwire._wire.decode.draft import BlockDraft, Kind
from modelwire._wire.decode.endings import Endings, stop_reason_for, used_whole_limit
from modelwire._wire.decode.restoring import Restorer
from modelwire._wire.decode.stringified import remaining_arguments
from modelwire._wire.decode.values import ReplyValues
from modelwire._wire.schemas.offers import Offer


class Assembler(ReplyValues):
    """One reply, as far as it has arrived. Decoders change it only through its methods."""

    def __init__(
        self,
        origin: Origin,
        limits: Limits,
        *,
        read_usage: Callable[[Any], Usage | None],
        max_tokens: int | None,
        reasoning_level: str | None,
        warm_up: bool,
        seed: bytes | None,
        detail: bool,
        restorer: Restorer,
    ) -> None:
        super().__init__(limits)
        self.events: list[Any] = []
        """Each is an `Event`, or a `Detail` if those were asked for."""
        self.adjustments = Adjustments()
        self.drafts: list[BlockDraft] = []
        self.progress = 0
        """Grows with each real event of the model."""
        self.settled = False
        """The stop reason is in, and only usage or an end marker may follow."""
        self.stop_reason: StopReason | None = None
        self.raw_stop_reason: str | None = None
        self.counts: Any = None
        """The latest token counts, in the protocol's own shape."""
        self.names: dict[str, str] = {}
        """The reply's id, model and service tier, under the names that the message has for them."""
        self.replay: JsonObject = {}
        """The protocol's own fields that belong to the turn and to no one block."""
        self.restorer = restorer
        self._refused = False
        self._origin = origin
        self._read_usage = read_usage
        self._last_read: tuple[Any, Usage | None] = (None, None)
        self._max_tokens = max_tokens
        self._reasoning_level = reasoning_level
        self._warm_up = warm_up
        self._seed = seed
        self._detail = detail
        self._ids: set[str] = set()
        self._whole_calls: dict[tuple[str, str, str], BlockDraft] = {}

    def identify(self, id: Any, model: Any, service_tier: Any = None) -> None:
        """Record what the server says of the reply. A blank value erases nothing."""
        for name, value in (("response_id", id), ("response_model", model), ("service_tier", service_tier)):
            if value and isinstance(value, str):
                self.names[name] = value

    def advance(self, happened: bool = True) -> None:
        """Record that the model did something which gives no event, so that the timers start again."""
        self.progress += happened

    def report_counts(self, counts: Any) -> None:
        """Replace the token counts."""
        self.counts = counts

    def report_stop(self, raw: str) -> None:
        """Record the server's word for the ending, before the reply is finished."""
        self.raw_stop_reason = raw

    def settle(self, settled: bool = True) -> None:
        """Say whether the reply would be complete if the body ended now."""
        self.settled = settled

    def refuse(self) -> None:
        """Mark the text as a refusal, whatever the stop reason will say."""
        self._refused = True

    def keep_for_replay(self, name: str, value: Any) -> None:
        """Set one of the turn's replay fields."""
        self.replay[name] = self.keep(value)

    def extend_replay(self, name: str, values: list[Any]) -> None:
        """Add to one of the turn's replay fields that is a list."""
        self.replay.setdefault(name, []).extend(self.keep(values))

    def open(self, kind: Kind, fields: JsonObject | None = None) -> BlockDraft:
        """Begin the next block."""
        self.check_block_count(len(self.drafts) + 1)
        draft = BlockDraft(kind, len(self.drafts))
        if self.restorer.rewrites_text:
            draft.held = kind == "text"
            if kind == "call":
                self._release_text()  # The text so far was not the answer.
        if fields:
            draft.fields = self.keep(fields)
        if self._detail:
            if not self.drafts:
                names = self.clean(self.names)
                usage = self._usage()
                self.events.append(ReplyStart(names.get("response_id"), names.get("response_model"), usage))
            if kind != "call":
                self.events.append(BlockStart(draft.index, self._block(draft)))
        self.drafts.append(draft)
        self.progress += 1
        return draft

    def end_block(self, draft: BlockDraft) -> None:
        """The protocol says that a block is complete. A call ends through `close_call` instead."""
        if self._detail and not draft.ended and not draft.held and draft.kind != "call":
            draft.ended = True
            self.events.append(BlockEnd(draft.index, self._block(draft), draft.revised))

    def turn_into_thinking(self, draft: BlockDraft) -> None:
        """Make thinking of a text block. The deltas that it has sent as text are not taken back."""
        draft.kind, draft.delta = "thinking", ThinkingDelta

    def add_text(self, draft: BlockDraft, text: str) -> None:
        """More of a text or thinking block."""
        if self._surrogates:
            text = draft.join_surrogates(text)
        if text:
            draft.pieces.append(text)
            if not draft.held:
                self.events.append(draft.delta(draft.index, text))
            self.progress += 1

    def start_call(self, draft: BlockDraft) -> None:
        """Announce a call, once. If its id is missing or taken, it gets a new one."""
        if not draft.id:
            self._assign_id(draft)
            offer = self._offer_for(draft)
            draft.held = offer is not None and self.restorer.rewrites_arguments(offer)
            if offer and not draft.held:
                draft.watch = self.restorer.watch(offer)
            name = offer.tool.name if offer else clean_text(draft.name)
            self.events.append(ToolCallStart(draft.index, draft.id, name))

    def open_call(self, id: str | None, name: str | None, fields: JsonObject | None = None) -> BlockDraft:
        draft = self.open("call", fields)
        draft.wire_id, draft.name = id or "", name or ""
        self.start_call(draft)
        return draft

    def extend_id(self, draft: BlockDraft, fragment: str) -> None:
        """More of a call's id, on a protocol that streams it."""
        draft.wire_id += fragment
        if draft.id:
            self._ids.discard(draft.id)
            self._assign_id(draft)

    def add_arguments(self, draft: BlockDraft, fragment: str) -> None:
        if self._surrogates:
            fragment = draft.join_surrogates(fragment)
        if draft.watch and (start := draft.watch.find(fragment)) is not None:
            # The value that starts here may be decoded, so the rest waits until the call is whole.
            draft.watch = None
            self.add_arguments(draft, fragment[:start])
            draft.held, draft.sent, fragment = True, draft.text, fragment[start:]
        if fragment:
            pieces = draft.pieces
            if not pieces and self._detail:
                self._tell_call_start(draft)
            pieces.append(fragment)
            if not draft.held:
                self.events.append(ToolCallDelta(draft.index, fragment, pieces, len(pieces)))
            self.progress += 1

    def replace(self, draft: BlockDraft, text: str) -> None:
        """Set a block's whole text. What the deltas left out is sent as one more; none is taken back."""
        text = clean_text(text) if self._surrogates else text
        sent, draft.half = draft.text, ""
        if text.startswith(sent):
            (self.add_arguments if draft.kind == "call" else self.add_text)(draft, text[len(sent) :])
        elif text:
            draft.pieces = [text]
            draft.revised = True

    def close_call(self, draft: BlockDraft) -> None:
        """The protocol says that a call's arguments have all arrived.

        If they do not parse, only the stop reason can tell whether they were cut, invalid or rightly empty.
        """
        self._flush(draft)
        draft.closed = True
        self.progress += 1
        self._end_call(draft, self.keep(self.parse_object(draft.text)))

    def finish(self, raw: str, endings: Endings, explanation: Any = None) -> None:
        """End the reply for the reason that the server gave, or raise if that makes it a failure."""
        self.raw_stop_reason = raw or None
        self.progress += 1
        for draft in self.drafts:
            self._flush(draft)
        ending = stop_reason_for(raw, endings, explanation)
        if ending == "stop":
            if self._refused:
                ending = "refusal"
            elif self.used_whole_limit:
                ending = "length"
            else:
                ending = self._confirm_calls()
        if ending == "stop" and self._is_empty() and not self._warm_up:
            message = "the model returned no output and used no tokens"
            raise Fault("empty_response", message, code="EMPTY_MODEL_RESPONSE", retryable=True)
        if ending == "stop":
            self._restore_output()
        self._release_text()
        for draft in self.drafts:
            self.end_block(draft)
        self.stop_reason = ending

    @property
    def used_whole_limit(self) -> bool:
        """Whether the counts show that the reply reached `max_tokens`."""
        return used_whole_limit(self._usage(), self._max_tokens)

    @property
    def can_resume(self) -> bool:
        """Whether a later reply could add to this one. A call, or output in a schema, must come whole."""
        has_text = any(draft.kind == "text" and draft.pieces for draft in self.drafts)
        has_call = any(draft.kind == "call" for draft in self.drafts)
        return not (has_call or (has_text and self.restorer.reads_text))

    @property
    def has_output(self) -> bool:
        return any(draft.pieces or draft.id or draft.kind == "opaque" for draft in self.drafts)

    @property
    def is_bare_text(self) -> bool:
        """Whether the reply so far is only text, with nothing that its model would need back."""
        for draft in self.drafts:
            if draft.kind != "text" or draft.fields:
                return False
        return not self.replay

    def message(self, stop_reason: StopReason, error: ErrorInfo | None = None) -> AssistantMessage:
        return AssistantMessage(
            tuple(map(self._block, self.drafts)),
            origin=self._origin,
            stop_reason=stop_reason,
            usage=self._usage(),
            raw_stop_reason=self.clean(self.raw_stop_reason),
            error=error,
            reasoning_level=self._reasoning_level,
            replay=self.snapshot(self.replay) if self.replay else None,
            **self.clean(self.names),
        )

    def _usage(self) -> Usage | None:
        """Return the latest counts as usage. Counts are replaced and never edited, so each is read once."""
        if self.counts is not self._last_read[0]:
            self._last_read = self.counts, self._read_usage(self.counts)
        return self._last_read[1]

    def _block(self, draft: BlockDraft) -> Block:
        if draft.kind == "text" and not (draft.fields or draft.citations):
            return Text(draft.text)
        fields = self.snapshot(draft.fields)
        if draft.kind == "opaque":
            return Opaque(self._origin.protocol, fields)
        if draft.kind == "text":
            return Text(draft.text, citations=tuple(self.snapshot(draft.citations)), replay=fields or None)
        if draft.kind == "thinking":
            return Thinking(draft.text, redacted=draft.redacted and not draft.pieces, replay=fields or None)
        id, name = self.snapshot([draft.id or draft.wire_id, draft.name])
        offer = self._offer_for(draft)
        if draft.arguments is None:
            name = offer.tool.name if offer else name
            return IncompleteToolCall(id, name, draft.text, replay=fields or None)
        call = ToolCall(id, name, draft.arguments, replay=fields or None)
        return self.restorer.call(call, offer, self.limits) if offer else call

    def _offer_for(self, draft: BlockDraft) -> Offer | None:
        return self.restorer.offer(draft.name, draft.fields.get("namespace"))

    def _restore_output(self) -> None:
        """Put the answer in the shape of the caller's schema. It becomes the first text block."""
        if not self.restorer.reads_text:
            return
        drafts = [draft for draft in self.drafts if draft.kind == "text"]
        text = "".join([draft.text for draft in drafts])
        restored = self.restorer.output(text, self.adjustments, self.limits)
        if restored != text:
            for draft in drafts:
                draft.pieces = [restored] if draft is drafts[0] else []

    def _release_text(self) -> None:
        """Send the text that was held, each block as one delta."""
        for draft in self.drafts:
            if draft.held and draft.kind != "call":
                draft.held = False
                if draft.pieces:
                    self.events.append(draft.delta(draft.index, draft.text))

    def _assign_id(self, draft: BlockDraft) -> None:
        draft.id = clean_text(draft.wire_id)
        if not draft.id or draft.id in self._ids:
            from hashlib import sha256

            seed = os.urandom(16) if self._seed is None else self._seed
            self._seed = sha256(seed + ascii(self.names.get("response_id")).encode()).digest()
            draft.id = f"call_{self._seed[:12].hex()}"
        self._ids.add(draft.id)

    def _end_call(self, draft: BlockDraft, arguments: JsonObject | None) -> None:
        draft.arguments = None
        if arguments is None or not draft.name:
            return
        if draft.wire_id:
            first = self._whole_calls.setdefault((draft.wire_id, draft.name, draft.text), draft)
            draft.repeated = first is not draft
        if draft.repeated:
            return
        draft.arguments = arguments
        call = self._block(draft)
        if not draft.ended and isinstance(call, ToolCall):
            draft.ended = True
            if draft.held:
                rest = remaining_arguments(draft.sent, draft.text, call.arguments)
                self.events.append(ToolCallDelta(draft.index, rest, [draft.sent, rest], 2))
            self.events.append(ToolCallEnd(draft.index, call))
        if self._detail:
            if not draft.pieces:
                self._tell_call_start(draft)
            self.events.append(BlockEnd(draft.index, call, draft.revised))

    def _tell_call_start(self, draft: BlockDraft) -> None:
        id_was_taken = bool(draft.wire_id) and draft.id != draft.wire_id
        id, name, fields = self.snapshot([draft.id, draft.name, draft.fields])
        unsure = id_was_taken or not name
        if offer := self._offer_for(draft):
            # Only the whole call can tell its kind and namespace.
            unsure = unsure or draft.held or offer.tool.kind != "function" or bool(offer.tool.namespace)
            name = offer.tool.name
        call = IncompleteToolCall(id, name, "", replay=fields or None)
        self.events.append(BlockStart(draft.index, call, unsure=unsure))

    def _confirm_calls(self) -> StopReason:
        calls = [draft for draft in self.drafts if draft.kind == "call"]
        for draft in calls:
            if draft.arguments is None and draft.closed and draft.text.strip() in ("", "null"):
                if "arguments" in draft.fields:  # Servers refuse to take the empty forms back.
                    draft.fields["arguments"] = "{}"
                self._end_call(draft, {})
        for draft in calls:
            if draft.arguments is None and not draft.repeated:
                flaw = "are not a JSON object" if draft.closed else "never finished"
                message = f"the arguments of the call to {draft.name!r} {flaw}"
                raise Fault("invalid_tool_arguments", message if draft.name else "a call has no name")
        return "tool_use" if calls else "stop"

    def _is_empty(self) -> bool:
        if self.has_output or any(draft.kind == "thinking" and draft.fields for draft in self.drafts):
            return False
        usage = self._usage()
        return usage is None or not usage.total_tokens

    def _flush(self, draft: BlockDraft) -> None:
        if draft.half:
            draft.half = ""
            (self.add_arguments if draft.kind == "call" else self.add_text)(draft, "\ufffd")
