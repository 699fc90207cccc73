"""Passing a Responses request and its reply through. Envelopes stand in the items' `encrypted_content`."""

from modelwire._core.blocks import Opaque
from modelwire._core.value import JsonObject
from modelwire._protocols.responses.server.call_items import declared_tools
from modelwire._wire.inbound.shapes import copy_without
from modelwire._wire.outbound.parts import parse_arguments
from modelwire._wire.relay import editors
from modelwire._wire.relay.editors import REPLY_ID_PREFIX, NeedsTranslation, objects_in
from modelwire._wire.relay.sealing import Carriers

_SEALED = "encrypted_content"
_HOSTED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")


def _summary_item(sealed: str) -> Opaque:
    return Opaque("responses", {"type": "compaction", _SEALED: sealed})


CARRIERS = Carriers(thinking=True, summary=_summary_item)


class RequestEditor(editors.RequestEditor):
    passed_headers = ("openai-beta", "x-codex-beta-features")

    def edit(self) -> None:
        if self.model.switches.chatgpt_plan:
            raise NeedsTranslation("a ChatGPT plan has rules of its own")
        self.body["model"] = self.model.id
        self.draft.drop("background", "the reply would run on, and be billed, after its client had left")
        items = self.body.get("input")
        if type(items) is not list:
            return
        kept: list[object] = []
        turn: list[JsonObject] = []
        for item in items:
            if type(item) is dict and _is_by_model(item):
                turn.append(item)
                continue
            if turn:
                kept += self._edited_turn(turn, len(kept))
                turn = []
            if type(item) is dict and item.get("type") == "compaction_trigger":
                raise NeedsTranslation("only a summary in plain text can later go to another model")
            kept.append(item)
        self.body["input"] = kept + self._edited_turn(turn, len(kept))

    def _edited_turn(self, turn: list[JsonObject], position: int) -> list[JsonObject]:
        kept = []
        is_foreign = False
        for item in turn:
            envelope = self.open_signature(item.get(_SEALED))
            if envelope is None:
                is_our_id = f"_{REPLY_ID_PREFIX}" in str(item.get("id"))
                kept.append(copy_without(item, "id") if is_our_id else item)
            elif envelope.summary is not None:
                kept.append({"type": "message", "role": "user", "content": envelope.summary})
            elif self.is_own(envelope) and envelope.signature:
                kept.append({**item, _SEALED: envelope.signature})
            elif self.is_own(envelope):
                kept.append(copy_without(item, _SEALED))
            else:
                is_foreign = True
        if not is_foreign:
            return kept
        self.note_foreign(f"input[{position}]")
        # A server refuses an id that it knows to have followed a reasoning item which is not there.
        return [copy_without(item, "id") for item in kept if item.get("type") not in _HOSTED_CALLS]

    def check_abilities(self) -> None:
        switches = self.model.switches
        for declarations in declared_tools(self.body).values():
            for tool in declarations:
                if tool.kind != "function" and tool.kind not in switches.tool_kinds:
                    raise NeedsTranslation(f"the model has no tools of the kind {tool.kind}")
                if tool.namespace and not switches.tool_namespaces:
                    raise NeedsTranslation("the model has no namespaces of tools")
        items = () if switches.mid_conversation_tools else objects_in(self.body, "input")
        if any(item.get("type") == "additional_tools" for item in items):
            raise NeedsTranslation("the model takes tools only at the head of a request")

    def continues_stored_turns(self) -> bool:
        if self.body.get("previous_response_id") or self.body.get("conversation"):
            return True
        items = objects_in(self.body, "input")
        return any(item.get("type") == "item_reference" or _is_only_an_id(item) for item in items)

    def asks_for_search(self) -> bool:
        return any(str(tool.get("type")).startswith("web_search") for tool in objects_in(self.body, "tools"))


def _is_only_an_id(item: JsonObject) -> bool:
    return "id" in item and not (item.get("type") or item.get("role"))


def _is_by_model(item: JsonObject) -> bool:
    return item.get("role") == "assistant" or _SEALED in item or str(item.get("type")).endswith("_call")


class ReplyEditor(editors.ReplyEditor):
    words = (b'"response"', b'"item"', b"function_call_arguments.done")

    _unsent_ending: JsonObject | None = None
    """The end of a call with no arguments and no status. Only what follows shows whether it was cut off."""

    def edit_event(self, event: JsonObject) -> list[JsonObject]:
        ending, self._unsent_ending = self._unsent_ending, None
        if ending and event.get("type") not in ("response.incomplete", "response.failed"):
            return [ending, *self._edited(event)]
        return self._edited(event)

    def _edited(self, event: JsonObject) -> list[JsonObject]:
        match event:
            case {"response": dict(response)}:
                self.edit_document(response)
            case {"type": "response.output_item.done", "item": dict(item)}:
                if _is_half_a_call(item):
                    return []  # Codex runs any call that is done, whatever its status says.
                if item.get("arguments") == "" and item.get("status") != "completed":
                    self._unsent_ending = event
                    return []
                self._wrap_item(item)
            case {"item": dict(item)} if item.get(_SEALED):
                self._wrap_item(item)
            case {"type": "response.function_call_arguments.done"} if _has_cut_arguments(event):
                return []
        return [event]

    def edit_document(self, document: JsonObject) -> None:
        document["model"] = self.shown_model
        for item in objects_in(document, "output"):
            self._wrap_item(item)

    def is_opening(self, event: JsonObject) -> bool:
        return event.get("type") == "response.created"

    def _wrap_item(self, item: JsonObject) -> None:
        if item.get(_SEALED) or item.get("type") == "reasoning":
            item[_SEALED] = self.wrap(item.get(_SEALED))


def _is_half_a_call(item: JsonObject) -> bool:
    if "call_id" not in item:
        return False
    return item.get("status") == "incomplete" or (
        item.get("type") == "function_call" and _has_cut_arguments(item)
    )


def _has_cut_arguments(holder: JsonObject) -> bool:
    arguments = holder.get("arguments")
    return (
        type(arguments) is str
        and arguments.strip() not in ("", "null")
        and parse_arguments(arguments) is None
    )
