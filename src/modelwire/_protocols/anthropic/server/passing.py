"""Passing a Messages request and its reply through. Envelopes stand in the signatures of thinking blocks."""

from typing import Any

from modelwire._core.blocks import IncompleteToolCall
from modelwire._core.value import JsonObject
from modelwire._wire.decode.listing import at
from modelwire._wire.inbound.shapes import copy
from modelwire._wire.relay import editors
from modelwire._wire.relay.editors import NeedsTranslation, objects_in
from modelwire._wire.relay.sealing import Carriers

CARRIERS = Carriers(thinking=True)

_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "refusal")
_PORTABLE_BLOCKS = ("text", "tool_use")


def _signature_field(block: JsonObject) -> str | None:
    kind = block.get("type")
    return "signature" if kind == "thinking" else "data" if kind == "redacted_thinking" else None


def _may_be_signed(message: JsonObject) -> bool:
    blocks = message.get("content")
    for block in blocks if type(blocks) is list else ():
        if type(block) is dict and block.get("type") not in _PORTABLE_BLOCKS:
            return True
    return False


class RequestEditor(editors.RequestEditor):
    passed_headers = ("anthropic-beta", "anthropic-version")

    def edit(self) -> None:
        self.body["model"] = self.model.id
        messages = self.body.get("messages")
        if type(messages) is not list:
            return
        kept = []
        for position, message in enumerate(messages):
            if type(message) is dict and message.get("role") == "assistant" and _may_be_signed(message):
                message = copy(message)
                if self._edit_turn(message):
                    self.note_foreign(f"messages[{position}]")
                    if not message["content"]:
                        continue
            kept.append(message)
        self.body["messages"] = kept

    def _edit_turn(self, message: JsonObject) -> bool:
        """Unwrap the model's own turn, or keep only the text and calls of another's and return True."""
        blocks = objects_in(message, "content")
        is_foreign = False
        for block in blocks:
            if (field := _signature_field(block)) and (envelope := self.open_signature(block.get(field))):
                is_foreign |= not self.is_own(envelope)
                block[field] = envelope.signature
        if is_foreign:
            message["content"] = [block for block in blocks if block.get("type") in _PORTABLE_BLOCKS]
            for block in message["content"]:
                block.pop("citations", None)
                block.pop("caller", None)
        return is_foreign

    def check_abilities(self) -> None:
        switches = self.model.switches
        if self.draft.section("thinking").get("type") == "adaptive" and switches.thinking_mode == "budget":
            raise NeedsTranslation("the model has no adaptive thinking")
        if not switches.deferred_tools and any(
            t.get("defer_loading") for t in objects_in(self.body, "tools")
        ):
            raise NeedsTranslation("the model has no deferred tools")
        messages = () if switches.mid_conversation_system else objects_in(self.body, "messages")
        if "system" in [message.get("role") for message in messages]:
            raise NeedsTranslation("the model takes no system messages in mid-conversation")

    def continues_stored_turns(self) -> bool:
        thread = self.body.get("thread")
        return type(thread) is dict and bool(thread.get("previous_message_id"))

    def asks_for_search(self) -> bool:
        return any(str(tool.get("type")).startswith("web_search_") for tool in objects_in(self.body, "tools"))


class ReplyEditor(editors.ReplyEditor):
    words = (b"message_", b"content_block_st", b"signature_delta")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._unsigned: list[object] = []
        """The indexes of the thinking blocks that are open and have had no signature."""
        self._calls: list[object] = []
        """The indexes of the calls that are open."""
        self._unsent_usage: JsonObject = {}
        self._unsent_stop: JsonObject | None = None
        """The end of a call with no arguments. Only what follows shows whether they were cut off."""

    def words_for(self, data: bytes) -> tuple[bytes, ...]:
        """Around blocks of text, only the first and the last event matter."""
        return (b"message_st",) if self._is_only_text(data) else self.words

    def is_routine(self, frame: bytes) -> bool:
        return b"message_start" not in frame and self._is_only_text(frame)

    def _is_only_text(self, data: bytes) -> bool:
        if self._unsigned or self._calls or self._unsent_usage or self._unsent_stop:
            return False
        return not (b"thinking" in data or b"signature" in data or b"tool_use" in data)

    def edit_event(self, event: JsonObject) -> list[JsonObject]:
        stop, self._unsent_stop = self._unsent_stop, None
        if stop and at(event, "delta.stop_reason") not in _CUT_OFF:
            return [stop, *self._edited(event)]
        return self._edited(event)

    def _edited(self, event: JsonObject) -> list[JsonObject]:
        index = event.get("index")
        match event:
            case {"type": "message_start", "message": dict(message)}:
                self.edit_document(message)
            case {"type": "content_block_start", "content_block": dict(block)}:
                field = _signature_field(block)
                if field and block.get(field):
                    block[field] = self.wrap(block[field])
                elif field:
                    self._unsigned.append(index)
                elif block.get("type") == "tool_use":
                    self._calls.append(index)
            case {"type": "content_block_delta", "delta": {"type": "signature_delta"} as delta}:
                delta["signature"] = self.wrap(delta.get("signature"))
                self._unsigned = [other for other in self._unsigned if other != index]
            case {"type": "content_block_stop"} if index in self._unsigned:
                self._unsigned.remove(index)
                signing = {"type": "signature_delta", "signature": self.wrap("")}
                return [{"type": "content_block_delta", "index": index, "delta": signing}, event]
            case {"type": "content_block_stop"} if index in self._calls:
                self._calls.remove(index)
                if not self._calls and (arguments := self._unfinished_arguments()) is not None:
                    self._unsent_stop = None if arguments else event
                    return []  # A client runs a call as soon as its block stops.
            case {"type": "message_delta", "usage": dict(usage)} if self._unsent_usage:
                event["usage"] = self._unsent_usage | {k: v for k, v in usage.items() if v is not None}
        return [event]

    def edit_document(self, document: JsonObject) -> None:
        document["model"] = self.shown_model
        blocks = objects_in(document, "content")
        for block in blocks:
            if field := _signature_field(block):
                block[field] = self.wrap(block.get(field))
        if blocks and blocks[-1].get("type") == "tool_use" and self._unfinished_arguments():
            document["content"] = blocks[:-1]  # Its `input` would look complete.

    def is_opening(self, event: JsonObject) -> bool:
        return event.get("type") == "message_start"

    def drop_opening(self, event: JsonObject) -> None:
        match event:
            case {"message": {"usage": dict(usage)}}:
                self._unsent_usage = usage

    def _unfinished_arguments(self) -> str | None:
        """Return the arguments so far, if the turn ends in a call that is not whole."""
        match self.turn().content:
            case [*_, IncompleteToolCall(raw_arguments=arguments)]:
                return arguments.strip()
        return None
