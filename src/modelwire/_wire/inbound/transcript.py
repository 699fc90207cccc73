"""The history that a protocol's reader builds, and what it learns about the request on the way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from msgspec import Struct

from modelwire._core.blocks import Block, IncompleteToolCall, Text, ToolCall
from modelwire._core.media import UNKNOWN_TYPE, File, Image
from modelwire._core.messages import AssistantMessage, Message, Origin, SystemMessage
from modelwire._core.options import ReasoningLevel
from modelwire._core.support.unicode import encode_json
from modelwire._core.support.unprinted import Unprinted
from modelwire._core.tools import NativeTool, Tool
from modelwire._core.value import JsonObject
from modelwire._wire.inbound.values import new_assistant_message, new_result, new_user_message

RestoreTurn = Callable[[Sequence[str], AssistantMessage], AssistantMessage | None]
"""Takes the strings that a client returned in a turn, and the turn as it was read.

The strings are the turn's signatures, encrypted or plain reasoning fields and call ids, in order. It returns
the turn as its model wrote it, with that model's origin and replay data, or None to keep the turn as it is.
It may give the calls other ids, if it keeps their number and order: their results then follow.
"""

RestoreSummary = Callable[[str], str | None]
"""Takes the encrypted content of a compaction item, and returns its text, or None to keep the item."""

_CALLS = (ToolCall, IncompleteToolCall)
_OWN_TO_A_REQUEST = ("billing_line", "_bookmark", "_restore_turn", "_restore_summary")
"""A bookmark carries every other attribute of a transcript on to the conversation's next request."""


class Bookmark(Unprinted, Struct):
    """How far a conversation has been read, so that its next request can be read on from there."""

    settled: int = 0
    """How many of this request's first turns the next is expected to repeat."""
    position: int = 0
    """How many turns had been read. The caller vouches that this request has the same ones."""
    preamble: bytes = b""
    """What else their reading depended on, such as the tools. If that differs, they are read again."""
    state: dict[str, Any] | None = None
    """The transcript's attributes as they were then."""
    was_used: bool = False
    """Whether the last reading went on from an earlier one, and did not start again."""


class Transcript:
    """A history in the making. Only what is there is recorded: pairing it up is the projection's job."""

    def __init__(
        self,
        protocol: str,
        origin: Origin | None = None,
        restore_turn: RestoreTurn | None = None,
        restore_summary: RestoreSummary | None = None,
        bookmark: Bookmark | None = None,
    ) -> None:
        self.protocol = protocol
        self.origin = origin
        self.billing_line: Text | None = None
        """The block of the instructions that is meant for the vendor's accounts and not for the model."""
        self.web_search: list[NativeTool] = []
        """The declared tools that ask the provider to search the web."""
        self.namespaces: set[str] = set()
        """The namespaces of the tools that have been declared so far."""
        self.hosted_calls: set[str | None] = set()
        """The ids of calls that the provider ran itself, whose outputs are part of the model's turn."""
        self.wants_compaction = False
        """Whether the request asks for a summary of the conversation in place of an answer."""
        self.effort_changes: dict[int, ReasoningLevel] = {}
        """Each reasoning level that is set inside the conversation, by the position that it holds from."""
        self.keeps_raw_arguments = restore_turn is None or origin is not None
        """Whether a call's own JSON text can be of use. A turn that is restored or foreign never has it."""
        self._restore_turn = restore_turn
        self._restore_summary = restore_summary
        self._bookmark = bookmark
        self._messages: list[Message] = []
        self._leading_texts: list[Text] = []
        self._leading_tools: list[Tool | NativeTool] = []
        self._turn: list[Block] = []
        self._returned: list[str] = []
        self._restored_ids: dict[str, str] = {}
        self._made_up_ids = 0
        self._namespace_by_tool: dict[str, str | None] = {}
        self._tools_by_namespace: dict[str | None, dict[str, None]] = {}

    def history(self) -> list[Message]:
        self.end_turn()
        self._end_leading_instructions()
        return self._messages

    def read_turns(
        self,
        turns: list[JsonObject],
        read: Callable[[list[JsonObject], "Transcript"], None],
        *,
        can_start_at: Callable[[list[JsonObject], int], bool] | None = None,
        depends_on: Any = None,
    ) -> None:
        """Have `read` record a request's turns, but for those that the bookmark has already passed.

        `read` may be given the turns in several runs, and must keep nothing from one to the next.
        `can_start_at` says whether a run may start at a position. `depends_on` is whatever else `read` uses,
        besides the instructions and tools that have been recorded.
        """
        bookmark = self._bookmark
        if bookmark is None:
            read(turns, self)
            return
        preamble = self._preamble(depends_on)
        start = 0
        bookmark.was_used = bookmark.preamble == preamble
        if bookmark.state and bookmark.was_used:
            start = bookmark.position
            vars(self).update(_carried_state(bookmark.state))
        end = max(bookmark.settled - 1, start)  # The turn at which a run starts must itself be repeated.
        while end > start and can_start_at and not can_start_at(turns, end):
            end -= 1
        read(turns[start:end], self)
        bookmark.position, bookmark.preamble, bookmark.state = end, preamble, _carried_state(vars(self))
        read(turns[end:], self)

    def _preamble(self, depends_on: Any) -> bytes:
        """Return as JSON all that has been recorded before the turns, but for the billing line's text."""
        state = _carried_state(vars(self))
        if self.billing_line:
            state["_leading_texts"][0] = None  # It comes first, and differs in every request.
        values = [list(value.items()) if isinstance(value, dict) else value for value in state.values()]
        return encode_json([values, depends_on])

    def system(
        self,
        content: Iterable[Text] = (),
        tools: Iterable[Tool | NativeTool] = (),
        removed: Iterable[str] = (),
    ) -> None:
        """Add instructions and tool changes. All that come before the conversation make one message."""
        self.end_turn()
        content, tools, removed = tuple(content), tuple(tools), tuple(removed)
        if not (content or tools or removed):
            return
        self._track_tools(tools, removed)
        if self._messages or removed:
            self._add(SystemMessage(content, tools_added=tools, tools_removed=removed))
        else:
            self._leading_texts += content
            self._leading_tools += tools

    def tool_names(self, namespace: str | None = None) -> list[str]:
        """Return the qualified names of the tools that are declared now: all, or those in a namespace."""
        return list(self._tools_by_namespace.get(namespace, ()) if namespace else self._namespace_by_tool)

    def _track_tools(self, added: Iterable[Tool | NativeTool], removed: Iterable[str]) -> None:
        for name in removed:
            if name in self._namespace_by_tool:
                del self._tools_by_namespace[self._namespace_by_tool.pop(name)][name]
        for tool in added:
            name, namespace = tool.qualified_name, tool.namespace if isinstance(tool, Tool) else None
            namespace = self._namespace_by_tool.setdefault(name, namespace)
            self._tools_by_namespace.setdefault(namespace, {})[name] = None

    def _add(self, message: Message) -> None:
        if not self._messages:
            self._end_leading_instructions()
        self._messages.append(message)

    def _end_leading_instructions(self) -> None:
        if self._leading_texts or self._leading_tools:
            self._messages.append(SystemMessage(self._leading_texts, tools_added=self._leading_tools))
            self._leading_texts, self._leading_tools = [], []

    def user(self, blocks: Sequence[Block]) -> None:
        if blocks:
            self.end_turn()
            self._add(new_user_message(tuple(blocks)))

    def result(self, call_id: str, blocks: Sequence[Block], *, is_error: bool = False) -> None:
        self.end_turn()
        call_id = self._restored_ids.get(call_id, call_id)
        self._add(new_result(call_id, tuple(blocks), is_error))

    def assistant(self, blocks: Iterable[Block]) -> None:
        """Add to the model's turn, which lasts until another kind of message or `end_turn`."""
        self._turn += blocks

    def returned(self, *values: Any) -> None:
        """Note the strings of the model's turn that a client hands back unchanged, for `RestoreTurn`."""
        if self._restore_turn:
            self._returned += [value for value in values if value and isinstance(value, str)]

    def summary_in(self, encrypted_content: str | None) -> str | None:
        """Return the text of a compaction item, if the caller can read it."""
        if self._restore_summary and encrypted_content:
            return self._restore_summary(encrypted_content)
        return None

    def end_turn(self, replay: Mapping[str, Any] | None = None) -> None:
        if not self._turn:
            return
        stop_reason = "tool_use" if ToolCall in map(type, self._turn) else "stop"
        turn = new_assistant_message(tuple(self._turn), self.origin, stop_reason, replay)
        if self._restore_turn and self._returned:
            restored = self._restore_turn(self._returned, turn)
            if restored is not None or self._restored_ids:
                self._follow_call_ids(turn, restored or turn)
                turn = restored or turn
        self._add(turn)
        self._turn, self._returned = [], []

    def _follow_call_ids(self, turn: AssistantMessage, restored: AssistantMessage) -> None:
        before = [block.id for block in turn.content if isinstance(block, _CALLS)]
        after = [block.id for block in restored.content if isinstance(block, _CALLS)]
        if len(before) == len(after):
            self._restored_ids.update(zip(before, after, strict=True))

    def keep_on_latest_turn(self, replay: Mapping[str, Any]) -> None:
        """Keep fields of the request on the model's latest turn, which they came from."""
        for position, message in reversed(list(enumerate(self.history()))):
            if isinstance(message, AssistantMessage):
                if message.origin is None or message.origin.protocol == self.protocol:
                    self._messages[position] = replace(message, replay={**(message.replay or {}), **replay})
                return

    def change_effort(self, level: ReasoningLevel) -> None:
        self.effort_changes[len(self.history())] = level

    def new_call_id(self) -> str:
        """Make up an id for a call that has none. The same request always gets the same ids."""
        self._made_up_ids += 1
        return f"imported_{self._made_up_ids}"

    def upload(
        self, kind: type[Image | File], file_id: str, name: str | None = None, media_type: str = UNKNOWN_TYPE
    ) -> Image | File:
        """Return a reference to a file that the provider holds."""
        provider = self.origin.provider if self.origin else None
        return kind(
            b"", media_type, name=name or None, file_id=file_id, provider=provider, protocol=self.protocol
        )


def _carried_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return a transcript's attributes with containers of their own. What is in those is never edited."""
    state = {
        name: copy(value) if isinstance(value, list | dict | set) else value
        for name, value in attributes.items()
        if name not in _OWN_TO_A_REQUEST
    }
    namespaces = {name: dict(tools) for name, tools in attributes["_tools_by_namespace"].items()}
    return {**state, "_tools_by_namespace": namespaces}
