"""A request that is read into a history and written anew for its model, and the reply written back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from msgspec import structs

from modelwire._client.exchange.operation import Reader
from modelwire._client.operations.reply import build_for_sending, reply_operation
from modelwire._client.settings import CheckedSettings
from modelwire._core.adjustments import Adjustment
from modelwire._core.blocks import Text, ToolCall
from modelwire._core.errors import ConfigurationError, FormatError
from modelwire._core.messages import AssistantMessage, Message, Origin, SystemMessage, ToolResult, UserMessage
from modelwire._core.model_errors import ReplyError
from modelwire._core.options import Options
from modelwire._core.tools import without_secrets
from modelwire._core.usage import Usage
from modelwire._core.value import JsonObject
from modelwire._providers.model import Model
from modelwire._transport.connection import ResponseHead
from modelwire._wire.decode.detail import ReplyStart
from modelwire._wire.encode.request import Request
from modelwire._wire.relay.envelope import Envelope, author_of, damaged, seal
from modelwire.gateway._guards import VIA_HEADER
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._replies.outlet import Outlet
from modelwire.gateway._replies.search import fit_search
from modelwire.gateway._requests.inbound import Inbound

_ASK_FOR_SUMMARY = (
    "Stop here, call no tool, and write a summary that will replace this conversation. Whoever goes on from"
    " it will see nothing else. Give the user's requests and constraints, what has been done and found, the"
    " exact names of the files and commands that matter, and what is left to do."
)
_SUMMARY_HEADING = "This is a summary of the conversation so far:\n\n"
_BYTES_PER_TOKEN = 4
_MOST_FIELDS_NOTED = 50


class Translation:
    """Raises `ConfigurationError` if the model cannot take the request."""

    def __init__(
        self,
        inbound: Inbound,
        model: Model,
        outlet: Outlet,
        settings: CheckedSettings,
        notes: list[Adjustment],
    ) -> None:
        self._inbound = inbound
        self._outlet = outlet
        try:
            content = inbound.content()
        except FormatError as error:
            raise Refusal("invalid_request", str(error)) from None
        history = fit_search(content, model, notes)
        if inbound.twins:
            history = [_as_own(message, inbound.twins, model) for message in history]
        if inbound.withholds_secrets:
            history = [_without_secrets(message) for message in history]
        options = options_for(inbound)
        self._compacts = content.wants_compaction
        if self._compacts:
            history = [*history, UserMessage(_ASK_FOR_SUMMARY)]
            options |= {"tool_choice": "none", "output_schema": None}
        with blaming_envelopes(inbound):
            request = build_for_sending(model, history, options)
        notes += _unread_fields(inbound.head.unread)
        if notes:
            request = structs.replace(request, adjustments=(*notes, *request.adjustments))
        self.request = request
        self._writes_events = inbound.streams and not self._compacts
        operation = reply_operation(request, settings, detail=self._writes_events)
        self._reader: Reader[AssistantMessage] | None = None
        self._make_reader = operation.new_reader
        self.operation = structs.replace(operation, new_reader=self._new_reader)
        outlet.sealer.begin(model.origin, _UsedIds(history), is_summary=self._compacts)
        self._writer = outlet.writer
        self._writer.keeps_citations = model.provider.protocol == inbound.protocol
        self._writer.write([ReplyStart(usage=_rough_usage(request, history))])

    @property
    def has_ended(self) -> bool:
        """Whether the reply's last event has been read."""
        return self._reader is not None and self._reader.finished

    def frames(self, events: list[Any]) -> list[bytes]:
        return self._writer.write(events) if self._writes_events else []

    async def finish(self, frames: list[bytes], message: AssistantMessage) -> None:
        if self._compacts:
            message = self._as_summary(message)
        await write_rest(self._inbound, self._outlet, frames, message)

    def _new_reader(self, head: ResponseHead) -> Reader[AssistantMessage]:
        self._reader = self._make_reader(head)
        return self._reader

    def _as_summary(self, message: AssistantMessage) -> AssistantMessage:
        """Return the turn that hands the model's summary to the client, to be sent back in later requests."""
        if message.stop_reason != "stop" or not message.text.strip():
            raise ReplyError("The model did not finish its summary of the conversation.", kind="server")
        as_block = self._inbound.server.CARRIERS.summary
        assert as_block and message.origin
        sealed = seal(Envelope(author_of(message.origin), summary=_SUMMARY_HEADING + message.text))
        return AssistantMessage([as_block(sealed)], usage=message.usage)


def options_for(inbound: Inbound) -> Options:
    """Return the request's options, with those that keep any conversation sendable and its cache warm."""
    return {
        **inbound.content().options,
        "unsupported_media": "placeholder",
        "late_instructions": "user",
        "extra_headers": {VIA_HEADER: inbound.via},
    }


@contextmanager
def blaming_envelopes(inbound: Inbound) -> Iterator[None]:
    """Encoders trust the shape of replay data, but a client can put anything in an envelope."""
    try:
        yield
    except ConfigurationError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        if inbound.has_envelopes:
            raise Refusal("invalid_request", str(damaged())) from None
        raise


async def write_rest(
    inbound: Inbound, outlet: Outlet, frames: list[bytes], message: AssistantMessage
) -> None:
    """Send `frames`, and then all of a finished turn that the outlet's writer has not yet written."""
    writer = outlet.writer
    if not inbound.streams:
        await inbound.http.send_json(writer.whole(message))
        return
    frames = frames + writer.finish(message)
    if writer.failed:
        await outlet.end_with_error(frames)
        raise Refusal("server", "The model's server changed a tool call after it had streamed it.")
    await outlet.send(frames, more=False)


class _UsedIds:
    """The call ids in a history. They are gathered only if the reply has a call."""

    def __init__(self, history: list[Message]) -> None:
        self._history = history
        self._ids: set[str] | None = None

    def __contains__(self, id: object) -> bool:
        if self._ids is None:
            turns = (message for message in self._history if isinstance(message, AssistantMessage))
            self._ids = {block.id for turn in turns for block in turn.content if isinstance(block, ToolCall)}
        return id in self._ids


def _without_secrets(message: Message) -> Message:
    if not isinstance(message, SystemMessage):
        return message
    return replace(message, tools_added=tuple(map(without_secrets, message.tools_added)))


def _as_own(message: Message, twins: frozenset[Origin], model: Model) -> Message:
    """Return a turn that another deployment of this model wrote as if this one had."""
    if isinstance(message, AssistantMessage) and message.origin in twins:
        return replace(message, origin=model.origin)
    return message


def _rough_usage(request: Request, history: list[Message]) -> Usage:
    """Guess the input, for clients that show it before the model's server has reported it."""
    size = len(request.content)
    for message in history:
        if isinstance(message, UserMessage | ToolResult):
            for block in message.content:
                if type(block) is not Text and isinstance(data := getattr(block, "data", None), bytes):
                    size -= len(data) * 4 // 3  # Base64 is not read as text.
    return Usage(max(size // _BYTES_PER_TOKEN, 1))


def _unread_fields(unread: JsonObject) -> Iterator[Adjustment]:
    for name in list(unread)[:_MOST_FIELDS_NOTED]:
        yield Adjustment(
            "field_dropped", f"body.{name}", "it has no counterpart when a request is translated"
        )
