"""Passing a Chat Completions request and its reply through.

Servers put reasoning in several fields, and each client returns only some of them. So those fields are left
as they are, and an envelope that repeats them is added. It rides in the id of the turn's first call, which
every client returns, or in `reasoning_details` if the turn has no call.
"""

from collections.abc import Mapping
from typing import Any

from modelwire._core.blocks import IncompleteToolCall, Thinking, ToolCall
from modelwire._core.value import JsonObject
from modelwire._wire.encode.content import REASONING_FIELDS, SIGNATURE_PLACEHOLDER
from modelwire._wire.inbound.shapes import copy
from modelwire._wire.relay import editors
from modelwire._wire.relay.editors import NeedsTranslation, objects_in
from modelwire._wire.relay.envelope import Envelope, KeptCall, may_be_envelope, seal, seal_as_id
from modelwire._wire.relay.sealing import Carriers, keep_thinking

CARRIERS = Carriers(thinking=True, call_ids=True)

_DETAILS = "reasoning_details"
_EXTRA = "extra_content"
_SIGNED_FIELDS = frozenset((*REASONING_FIELDS, _DETAILS, _EXTRA))


class RequestEditor(editors.RequestEditor):
    passed_headers = ("openai-beta", "anthropic-beta")

    def edit(self) -> None:
        switches = self.model.switches
        if switches.think_tags or switches.allow_missing_finish_reason:
            raise NeedsTranslation("the server's replies are not in the form that clients expect")
        self.body["model"] = self.model.id
        if self.streams and switches.supports_usage_in_streaming:
            self.body["stream_options"] = {**self.draft.section("stream_options"), "include_usage": True}
        messages = self.body.get("messages")
        if type(messages) is list:
            self._edit_turns(messages)

    def _edit_turns(self, messages: list[Any]) -> None:
        ids: dict[str, str] = {}
        is_foreign = False
        has_required_fields = self._has_required_fields()
        for position, message in enumerate(messages):
            if type(message) is not dict:
                continue
            if message.get("role") == "assistant":
                if has_required_fields or is_foreign or _may_hold_reasoning(message):
                    message = messages[position] = copy(message)
                    envelopes = self._take_envelopes(message, ids)
                    if envelopes:  # A turn with none counts as the same model's as the turn before.
                        is_foreign = not all(map(self.is_own, envelopes))
                    self._edit_reasoning(message, envelopes, is_foreign, f"messages[{position}]")
                    self._add_required_fields(message)
            elif ids and type(call_id := message.get("tool_call_id")) is str and call_id in ids:
                messages[position] = {**message, "tool_call_id": ids[call_id]}

    def _edit_reasoning(
        self, message: JsonObject, envelopes: list[Envelope], is_foreign: bool, path: str
    ) -> None:
        if not envelopes and _has_no_carrier(message):
            if _remove_reasoning(message):
                self.draft.adjustments.note("thinking_dropped", f"body.{path}", "its model is not known")
        elif not is_foreign:
            _restore_reasoning(message, envelopes)
        elif _remove_reasoning(message) or envelopes:
            self.note_foreign(path)

    def _take_envelopes(self, message: JsonObject, ids: dict[str, str]) -> list[Envelope]:
        """Remove a turn's envelopes and return them. `ids` gains the real id for each that stood for one."""
        envelopes = []
        for call in objects_in(message, "tool_calls"):
            if envelope := self.open(call.get("id")):
                ids[call["id"]] = envelope.call_id or ""
                call["id"] = envelope.call_id
                envelopes.append(envelope)
        if _DETAILS in message:
            details = objects_in(message, _DETAILS)
            found = [self.open(detail.get("signature") or detail.get("data")) for detail in details]
            if any(found):
                envelopes += filter(None, found)
                message[_DETAILS] = [each for each, ours in zip(details, found, strict=True) if not ours]
                if not message[_DETAILS]:
                    del message[_DETAILS]
        if not envelopes:
            is_signed = any(_EXTRA in holder for holder in (message, *objects_in(message, "tool_calls")))
            self.has_bare_signatures |= is_signed or bool(message.get(_DETAILS))
        return envelopes

    def _has_required_fields(self) -> bool:
        """Whether the server requires anything of a turn. If so, a turn that holds only a call lacks it."""
        bare_turn: JsonObject = {"tool_calls": [{}]}
        self._add_required_fields(bare_turn)
        return bare_turn != {"tool_calls": [{}]}

    def _add_required_fields(self, message: JsonObject) -> None:
        switches = self.model.switches
        if switches.requires_reasoning_content and message.get("reasoning_content") is None:
            message["reasoning_content"] = ""
        if switches.requires_non_null_content and message.get("content") is None:
            message["content"] = ""
        calls = objects_in(message, "tool_calls") if switches.thought_signatures else []
        if calls and not any(_EXTRA in call for call in calls):
            calls[0][_EXTRA] = {"google": {"thought_signature": SIGNATURE_PLACEHOLDER}}

    def check_abilities(self) -> None:
        switches = self.model.switches
        if switches.tool_call_id_style == "alphanumeric_9" or switches.requires_tool_result_name:
            raise NeedsTranslation("the server has rules of its own for calls and results")
        if switches.alternating_roles or switches.requires_assistant_after_tool_result:
            raise NeedsTranslation("the server has rules of its own for the order of roles")
        takes_effort = switches.supports_reasoning_effort and switches.thinking_format == "openai"
        if self.body.get("reasoning_effort") and not takes_effort:
            raise NeedsTranslation("the server has its own way to ask for reasoning")
        if self.body.get("store") is False and not switches.supports_store:
            self.draft.drop("store", "the server does not take it")

    def asks_for_search(self) -> bool:
        return self.body.get("web_search_options") is not None


def _may_hold_reasoning(message: JsonObject) -> bool:
    """Whether a turn has a field for reasoning or a signature, or a call whose id may be an envelope."""
    if not _SIGNED_FIELDS.isdisjoint(message):
        return True
    calls = message.get("tool_calls")
    for call in calls if type(calls) is list else ():
        if type(call) is dict and (_EXTRA in call or may_be_envelope(call.get("id"))):
            return True
    return False


def _has_no_carrier(message: JsonObject) -> bool:
    """Whether a turn has reasoning, but no field that an envelope rides in. Any model may have written it."""
    has_reasoning = any(map(message.get, REASONING_FIELDS))
    return has_reasoning and not (message.get("tool_calls") or message.get(_DETAILS))


def _remove_reasoning(message: JsonObject) -> bool:
    """Remove all that a turn's model reasoned or signed, and return whether there was any."""
    removed = [message.pop(field, None) for field in _SIGNED_FIELDS]
    removed += [call.pop(_EXTRA, None) for call in objects_in(message, "tool_calls")]
    if type(message.get("content")) is list:
        parts = objects_in(message, "content")
        message["content"] = [part for part in parts if part.get("type") != "thinking"] or ""
    return any(removed)


def _restore_reasoning(message: JsonObject, envelopes: list[Envelope]) -> None:
    """Put back the fields of the model's own turn that the client dropped."""
    for envelope in envelopes:
        for kept in envelope.thinking:
            replay = kept.replay or {}
            if _DETAILS in replay:
                message.setdefault(_DETAILS, replay[_DETAILS])
            elif replay.get("field") in REASONING_FIELDS and not any(map(message.get, REASONING_FIELDS)):
                message[replay["field"]] = kept.text
        signed = {kept.shown_id: kept.replay for kept in envelope.calls}
        for call in objects_in(message, "tool_calls") if signed else ():
            call.update(_extra_content(signed.get(str(call.get("id")))) or {})
        message.update(_extra_content(envelope.replay) or {})


def _extra_content(replay: Mapping[str, Any] | None) -> JsonObject | None:
    return {_EXTRA: replay[_EXTRA]} if replay and replay.get(_EXTRA) else None


class ReplyEditor(editors.ReplyEditor):
    words = (b'"finish_reason":"', b'"finish_reason": "', b'"function', b"prompt_tok")
    model_field = "model"

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._has_called = False
        self._has_sealed = False

    def is_routine(self, frame: bytes) -> bool:
        return self.reply.is_bare_text and (self.shows_usage or b"prompt_tok" not in frame)

    def edit_event(self, event: JsonObject) -> list[JsonObject]:
        if event.get("usage") and event.get("choices") == [] and not self.shows_usage:
            return []  # The client did not ask for this chunk, and may expect a choice in each.
        self._edit(event, "delta")
        return [event]

    def edit_document(self, document: JsonObject) -> None:
        self._edit(document, "message")

    def _edit(self, reply: JsonObject, field: str) -> None:
        if "model" in reply:
            reply["model"] = self.shown_model
        for choice in objects_in(reply, "choices"):
            turn = choice.get(field)
            if choice.get("index") or type(turn) is not dict or self._has_sealed:
                continue
            calls = objects_in(turn, "tool_calls")
            if calls and calls[0].get("id") and not self._has_called:
                self._has_called = True
                if envelope := self._envelope(str(calls[0]["id"])):
                    calls[0]["id"] = seal_as_id(envelope)
                    self._has_sealed = True
                    continue
            if choice.get("finish_reason") and (envelope := self._envelope(None)):
                self._add_detail(turn, envelope)
                self._has_sealed = True

    def _envelope(self, call_id: str | None) -> Envelope | None:
        """Return the envelope for the turn so far, or None if it holds no reasoning and no signature."""
        if self.reply.is_bare_text:
            return None
        turn = self.turn()
        thinking = tuple(keep_thinking(block) for block in turn.content if isinstance(block, Thinking))
        calls = tuple(
            KeptCall(block.id, replay=extra)
            for block in turn.content
            if isinstance(block, ToolCall | IncompleteToolCall) and (extra := _extra_content(block.replay))
        )
        replay = _extra_content(turn.replay)
        if not (thinking or calls or replay):
            return None
        return Envelope(
            self.author, passed=True, call_id=call_id, thinking=thinking, calls=calls, replay=replay
        )

    def _add_detail(self, turn: JsonObject, envelope: Envelope) -> None:
        # The official SDK merges the entries of a list by their `index`.
        earlier = sum(len((kept.replay or {}).get(_DETAILS, ())) for kept in envelope.thinking)
        detail = {"type": "reasoning.encrypted", "data": seal(envelope), "index": earlier}
        turn[_DETAILS] = [*objects_in(turn, _DETAILS), detail]
