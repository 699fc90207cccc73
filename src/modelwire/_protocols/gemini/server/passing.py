"""Passing a Gemini request and its reply through. Envelopes stand in the parts' `thoughtSignature`."""

from itertools import groupby
from typing import Any

from modelwire._core.blocks import Thinking
from modelwire._core.value import JsonObject
from modelwire._protocols.gemini.server.spelling import camel_case, spelled
from modelwire._wire.encode.content import SIGNATURE_PLACEHOLDER
from modelwire._wire.inbound.shapes import copy
from modelwire._wire.outbound.signing import PLACEHOLDERS
from modelwire._wire.relay import editors
from modelwire._wire.relay.editors import NeedsTranslation, objects_in
from modelwire._wire.relay.sealing import Carriers

CARRIERS = Carriers(thinking=False)

_SIGNATURE = "thoughtSignature"


def _is_call(part: JsonObject) -> bool:
    return "functionCall" in part or "function_call" in part


def _is_by_model(turn: object) -> bool:
    return type(turn) is dict and turn.get("role") == "model"


class RequestEditor(editors.RequestEditor):
    def edit(self) -> None:
        self.body.pop("model", None)  # The path names it.
        contents = self.body.get("contents")
        if type(contents) is not list:
            return
        kept: list[object] = []
        position = 0
        # Google's SDK keeps each chunk of a streamed reply as a turn of its own.
        for by_model, run in groupby(contents, _is_by_model):
            turns = list(run)
            kept += self._edited_turn(copy(turns), position) if by_model else turns
            position += len(turns)
        self.body["contents"] = kept

    def _edited_turn(self, chunks: list[JsonObject], position: int) -> list[JsonObject]:
        if not self._unwrap([part for chunk in chunks for part in objects_in(chunk, "parts")]):
            return chunks
        self.note_foreign(f"contents[{position}]")
        self._make_portable(chunks)
        return [chunk for chunk in chunks if chunk["parts"]]

    def _unwrap(self, parts: list[JsonObject]) -> bool:
        """Put back the signatures of one turn, and return whether another model wrote it."""
        is_foreign = False
        for part in parts:
            field = spelled(part, _SIGNATURE)
            if part.get(field) not in PLACEHOLDERS and (envelope := self.open_signature(part.get(field))):
                is_foreign |= not self.is_own(envelope)
                part[field] = envelope.signature
                if not envelope.signature:
                    del part[field]
        return is_foreign

    def _make_portable(self, chunks: list[JsonObject]) -> None:
        """Keep only the text and the calls of another model's turn."""
        for chunk in chunks:
            parts = objects_in(chunk, "parts")
            chunk["parts"] = [p for p in parts if _is_call(p) or (p.get("text") and not p.get("thought"))]
            for part in chunk["parts"]:
                part.pop(spelled(part, _SIGNATURE), None)
            first_call = next(filter(_is_call, chunk["parts"]), None)
            if first_call and self.model.switches.thought_signatures:
                first_call[_SIGNATURE] = SIGNATURE_PLACEHOLDER

    def check_abilities(self) -> None:
        config = self.draft.section(spelled(self.body, "generationConfig"))
        thinking = config.get(spelled(config, "thinkingConfig"))
        has_level = type(thinking) is dict and spelled(thinking, "thinkingLevel") in thinking
        if has_level and self.model.switches.thinking_mode == "budget":
            raise NeedsTranslation("the model has a thinking budget and no levels")

    def continues_stored_turns(self) -> bool:
        return bool(self.body.get("cachedContent") or self.body.get("cached_content"))

    def asks_for_search(self) -> bool:
        return any("Search" in camel_case(name) for tool in objects_in(self.body, "tools") for name in tool)

    def path(self, streaming_path: str) -> str:
        if self.streams:
            return streaming_path
        return streaming_path.replace(":streamGenerateContent?alt=sse", ":generateContent")


class ReplyEditor(editors.ReplyEditor):
    words = (b'"thoughtSignature"', b'"functionCall"', b'"finishReason"')
    model_field = "modelVersion"

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._has_signed = False

    def edit_event(self, event: JsonObject) -> list[JsonObject]:
        self.edit_document(event)
        return [event]

    def edit_document(self, document: JsonObject) -> None:
        if "modelVersion" in document:
            document["modelVersion"] = self.shown_model
        for candidate in objects_in(document, "candidates"):
            content = candidate.get("content")
            parts = objects_in(content, "parts") if type(content) is dict else []
            for part in parts:
                # A turn that the server did not sign still has to say whose it is.
                if part.get(_SIGNATURE) or (_is_call(part) and not self._has_signed):
                    self._sign(part)
            if parts and candidate.get("finishReason") and not self._has_signed and self._has_thought():
                self._sign(parts[-1])

    def _sign(self, part: JsonObject) -> None:
        part[_SIGNATURE] = self.wrap(part.get(_SIGNATURE))
        self._has_signed = True

    def _has_thought(self) -> bool:
        return any(isinstance(block, Thinking) for block in self.turn().content)
