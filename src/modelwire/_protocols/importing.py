"""Reading a request in a provider's own format: as a history alone, or whole, as a server needs it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import Struct

from modelwire._core.errors import ConfigurationError, FormatError
from modelwire._core.messages import AssistantMessage, Message, Origin, SystemMessage
from modelwire._core.options import Options, ReasoningLevel
from modelwire._core.protocols import PROTOCOLS, ProtocolName, check_protocol
from modelwire._core.support.unprinted import Unprinted
from modelwire._core.tools import NativeTool
from modelwire._core.value import JsonObject
from modelwire._protocols.registry import server_half
from modelwire._providers.model import Model
from modelwire._wire.inbound.body import parse_body
from modelwire._wire.inbound.settings import RequestSettings
from modelwire._wire.inbound.shapes import FieldError, describe
from modelwire._wire.inbound.transcript import Bookmark, RestoreSummary, RestoreTurn, Transcript

# The headers in which clients name their conversation, the most specific first.
_SESSION_HEADERS = (
    "x-claude-code-session-id",
    "session-id",
    "session_id",
    "x-session-id",
    "x-session-affinity",
)


class RequestHead(Unprinted, Struct, frozen=True, kw_only=True):
    """A parsed request and what it asks for. That is enough to route it, or to pass it on as it is."""

    protocol: ProtocolName
    body: JsonObject
    model: str | None
    stream: bool
    stream_usage: bool
    """Whether a streamed reply should report its usage."""
    options: Options
    """The options that the request sets outside its conversation."""
    unread: JsonObject
    """The fields that are no part of the conversation and that no option carries, nested as they came."""


class RequestContent(Unprinted, Struct, frozen=True, kw_only=True):
    """What a request says, in the form that `prepare` and the clients take."""

    history: list[Message]
    options: Options
    """The head's options, with the reasoning level that is in force at the end of the conversation."""
    billing_line: str | None
    """A line for the vendor's accounts that came before the instructions. It is not in `history`."""
    web_search: tuple[NativeTool, ...]
    """The tools by which the request asks the provider to search the web."""
    wants_compaction: bool
    """Whether the request asks for a summary of the conversation in place of an answer."""


def from_wire(protocol: str, body: Any, *, origin: Origin | Model | str | None = None) -> list[Message]:
    """Return the history in a request, or in its bare message list, given as values or as JSON text.

    `origin` names the model that wrote the assistant's turns, so that their thinking and signatures go
    back to it. Without it they are foreign to every model. Options such as `temperature` are no part of
    a history and are not read. Raises `FormatError`, with the path, for a request that is malformed or
    that relies on state held by the server.
    """
    protocol = check_protocol(protocol)
    transcript = Transcript(protocol, _resolve_origin(origin, protocol))
    return _read_history(protocol, parse_request(protocol, body), transcript)


def read_head(
    protocol: ProtocolName, body: Any, *, path: str = "", headers: Mapping[str, str] | None = None
) -> RequestHead:
    """Parse a request and read all but its conversation. Raises `FormatError` if it is malformed.

    `path` is the path of its URL, percent-decoded and without the query. `headers` has lower-case names.
    """
    return read_parsed_head(protocol, parse_request(protocol, body), path, headers)


def read_parsed_head(
    protocol: ProtocolName, request: JsonObject, path: str, headers: Mapping[str, str] | None
) -> RequestHead:
    """Do as `read_head` does, for a request that is known to be plain JSON of an allowed depth."""
    settings = RequestSettings(request)
    try:
        server_half(protocol).read_settings(settings, path)
    except (FieldError, RecursionError) as error:
        raise _located(error, request) from None
    if headers and "session_id" not in settings.options:
        settings.set("session_id", next(filter(None, map(headers.get, _SESSION_HEADERS)), None))
    return RequestHead(
        protocol=protocol,
        body=request,
        model=settings.model or None,
        stream=settings.stream,
        stream_usage=settings.stream_usage,
        options=settings.options,
        unread=settings.unread(),
    )


def read_content(
    head: RequestHead,
    *,
    origin: Origin | None = None,
    restore_turn: RestoreTurn | None = None,
    restore_summary: RestoreSummary | None = None,
    bookmark: Bookmark | None = None,
) -> RequestContent:
    """Read a request's conversation. Raises `FormatError` as `from_wire` does.

    Each of the assistant's turns has `origin`, unless `restore_turn` gives it another, of any protocol.
    What a hook raises is passed on. A `bookmark` is read on from, and then moved forward.
    """
    transcript = Transcript(head.protocol, origin, restore_turn, restore_summary, bookmark)
    history = _read_history(head.protocol, head.body, transcript)
    options = head.options.copy()
    if transcript.effort_changes and options.get("reasoning") != "off":
        options["reasoning"] = _apply_effort_changes(history, options.get("reasoning"), transcript)
    if billing_line := transcript.billing_line:
        first = history[0]
        assert isinstance(first, SystemMessage)
        history[0] = replace(first, content=first.content[1:])
    return RequestContent(
        history=history,
        options=options,
        billing_line=billing_line.text if billing_line else None,
        web_search=tuple(transcript.web_search),
        wants_compaction=transcript.wants_compaction,
    )


def parse_request(protocol: ProtocolName, body: Any) -> JsonObject:
    """Return a request as plain JSON values. Raises `FormatError` if it is not an object."""
    request = parse_body(body, PROTOCOLS[protocol].history_field)
    if not isinstance(request, dict):
        raise FormatError(f"the request: expected an object, found {describe(request)}")
    return request


def _read_history(protocol: ProtocolName, request: JsonObject, transcript: Transcript) -> list[Message]:
    try:
        server_half(protocol).read_history(request, transcript)
    except (FieldError, RecursionError) as error:
        raise _located(error, request) from None
    turns_field = PROTOCOLS[protocol].history_field
    if request.get(turns_field) is None:
        raise FormatError(f"this is not a request of the {protocol} protocol: it has no `{turns_field}`")
    return transcript.history()


def _located(error: FieldError | RecursionError, request: JsonObject) -> FormatError:
    """Return a reader's error in the form that the caller gets."""
    if isinstance(error, FieldError):
        return error.located_in(request)
    return FormatError("the request is nested too deeply")


def _apply_effort_changes(
    history: list[Message], level: ReasoningLevel | None, transcript: Transcript
) -> ReasoningLevel | None:
    """Record on each turn the level that it was asked for with, and return the level in force at the end.

    The projection puts the changes back in place from these records, on the models that take that.
    """
    for position, message in enumerate(history):
        level = transcript.effort_changes.get(position, level)
        if isinstance(message, AssistantMessage) and message.reasoning_level is None:
            history[position] = replace(message, reasoning_level=level)
    return transcript.effort_changes.get(len(history), level)


def _resolve_origin(origin: Origin | Model | str | None, protocol: str) -> Origin | None:
    if isinstance(origin, str):
        from modelwire._providers.presets import preset

        provider, _, model = origin.strip().partition("/")
        if not model:
            raise ConfigurationError(f"write the origin as provider/model, not {origin!r}")
        origin = preset(provider, protocol=protocol).model(model)
    if isinstance(origin, Model):
        origin = origin.origin
    if not (origin is None or isinstance(origin, Origin)):
        raise TypeError(f"an origin is 'provider/model', a Model or an Origin, not a {type(origin).__name__}")
    if origin is not None and origin.protocol != protocol:
        raise ConfigurationError(f"the origin speaks {origin.protocol}, but the request is in {protocol}")
    return origin
