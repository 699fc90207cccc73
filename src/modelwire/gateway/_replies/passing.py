"""A request that goes to a model of its own protocol as it is, and the reply that comes back as it is."""

from typing import Any

from modelwire._client import overrides
from modelwire._client.exchange.operation import Operation
from modelwire._client.operations.reply import timeouts_for
from modelwire._client.settings import CheckedSettings
from modelwire._core.adjustments import Adjustments
from modelwire._core.errors import ConfigurationError, FormatError
from modelwire._core.messages import AssistantMessage
from modelwire._core.options import Options
from modelwire._core.protocols import PROTOCOLS
from modelwire._core.support.redaction import redact_tool_settings
from modelwire._protocols.headers import request_headers
from modelwire._protocols.linting import lint
from modelwire._protocols.reader import ReplyReader
from modelwire._protocols.registry import client_half
from modelwire._providers.model import Model
from modelwire._providers.switches import Switches
from modelwire._transport.connection import ResponseHead
from modelwire._wire.decode.restoring import Restorer
from modelwire._wire.encode.draft import RequestDraft
from modelwire._wire.encode.overrides import apply_overrides
from modelwire._wire.encode.request import Request
from modelwire._wire.inbound.shapes import copy
from modelwire._wire.relay.editors import NeedsTranslation, RequestEditor
from modelwire.gateway._guards import VIA_HEADER
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._replies.outlet import Outlet
from modelwire.gateway._replies.relaying import RelayingReader
from modelwire.gateway._replies.search import lacks_search
from modelwire.gateway._replies.translating import write_rest
from modelwire.gateway._requests.inbound import Inbound

_USUAL_SWITCHES = {name: Switches(**row.default_switches) for name, row in PROTOCOLS.items()}
_UNCHANGED = Restorer(holds_text=True)
"""The client gets the upstream's own frames, so the reader need make no events for text."""
_SIGNS_OF_MEDIA = (b'"image', b'"input_image"', b'"inlineData"', b'"inline_data"')
_REROUTING_FIELDS = ("model", "models", "fallbacks", "api_base", "base_url")
"""With these, a server or a proxy lets a request choose its model or address. Some take any letter case."""
_NO_STORED_TURNS = (
    "This key cannot continue from turns that the provider has stored, since all keys share its account."
    " Send the whole conversation in each request, as clients do with `store: false`."
)


class Passage:
    """Raises `NeedsTranslation` if the model cannot take the request as it is."""

    def __init__(self, inbound: Inbound, model: Model, outlet: Outlet, settings: CheckedSettings) -> None:
        self._inbound = inbound
        self._outlet = outlet
        self._settings = settings
        self._reader: RelayingReader | None = None
        model = overrides.current.model(model)
        try:
            self.request, self.has_bare_signatures = _edited_request(inbound, model)
        except FormatError as error:
            raise Refusal("invalid_request", str(error)) from None
        except ConfigurationError:
            raise
        except (AttributeError, LookupError, TypeError):
            # The model's rules expect a well-formed body. The reader will say what is wrong with this one.
            raise NeedsTranslation("the request does not have the protocol's shape") from None
        request = self.request
        self.operation = Operation(
            name="reply",
            provider=model.provider,
            model=model,
            url=request.url,
            headers=request.headers,
            content=request.content,
            new_reader=self._new_reader,
            adjustments=request.adjustments,
            options=request.options,
            timeouts=timeouts_for(request, settings),
        )

    @property
    def has_ended(self) -> bool:
        """Whether the reply's last event has been read."""
        return self._reader is not None and self._reader.finished

    def frames(self, events: list[Any]) -> list[bytes]:
        if self._settings.retries:
            return [event for event in events if type(event) is bytes]
        return events

    async def finish(self, frames: list[bytes], message: AssistantMessage) -> None:
        inbound, outlet, reader = self._inbound, self._outlet, self._reader
        assert reader is not None
        if reader.document is not None:
            await inbound.http.send_json(reader.document)
        elif reader.is_relaying:
            await outlet.send(frames, more=False)
        else:  # The server streamed a reply that was to be whole, or the reverse.
            outlet.sealer.begin(self.request.model.origin)
            outlet.passes_through = False
            await write_rest(inbound, outlet, [], message)

    def breaks_a_known_rule(self) -> bool:
        """Whether the request has a fault that translating it would repair."""
        request = self.request
        problems = lint(self._inbound.protocol, request.body, model=request.model)
        return any(problem.severity == "error" for problem in problems)

    def _new_reader(self, head: ResponseHead) -> RelayingReader:
        inbound, request = self._inbound, self.request
        content_type = head.headers.get("content-type", "")
        reader = ReplyReader(
            request.model,
            content_type=content_type,
            limits=self._settings.limits,
            seed=request.content,
            request_body=request.body,
            restorer=request.restorer,
        )
        editor = inbound.server.ReplyEditor(
            request.model.origin,
            reader,
            shown_model=inbound.model_name,
            shows_usage=inbound.head.stream_usage,
        )
        outlet = self._outlet
        self._reader = RelayingReader(
            reader,
            editor,
            self._settings.limits,
            content_type=content_type,
            streams=inbound.streams,
            is_opened=lambda: outlet.is_open,
        )
        return self._reader


def _edited_request(inbound: Inbound, model: Model) -> tuple[Request, bool]:
    """Return the request to send, and whether it holds signatures whose model is not known."""
    protocol = client_half(inbound.protocol)
    options = _options(inbound)
    draft = RequestDraft(model, inbound.body_to_edit(), options, Adjustments(model.corrections))
    for name in list(draft.body):
        if name != "model" and name.casefold() in _REROUTING_FIELDS:
            draft.drop(name, "only the route chooses the model and its address")
    editor = inbound.server.RequestEditor(draft, streams=inbound.streams)
    if not inbound.is_owners and editor.continues_stored_turns():
        raise Refusal("invalid_request", _NO_STORED_TURNS)
    editor.adopt(inbound.twins)
    if inbound.withholds_secrets and redact_tool_settings(copy(draft.body)):
        raise NeedsTranslation("a tool holds a credential that was meant for another provider")
    is_described = _is_described(model)
    if is_described:
        _check_abilities(inbound, editor)
    editor.edit()
    if inbound.withholds_secrets and editor.has_bare_signatures:
        raise NeedsTranslation("a signature from elsewhere was meant for another provider")
    apply_overrides(draft)
    if is_described:
        protocol.conform(draft)
    request = Request(
        model=model,
        url=model.provider.url(editor.path(protocol.path(model))),
        content=draft.serialize(inbound.turns_as_json()),
        headers=request_headers(draft),
        body=draft.body,
        options=options,
        adjustments=tuple(draft.adjustments),
        reasoning_level=None,
        warm_up=False,
        restorer=_UNCHANGED,
    )
    return request, editor.has_bare_signatures


def _options(inbound: Inbound) -> Options:
    headers: dict[str, str | None] = {VIA_HEADER: inbound.via}
    for name in inbound.server.RequestEditor.passed_headers:
        # A value with a brace could spell the placeholder for the upstream's key.
        if (value := inbound.http.headers.get(name)) and "{" not in value:
            headers[name] = value
    if not inbound.streams:
        headers["accept"] = "application/json"
    return {**inbound.head.options, "extra_headers": headers}


def _is_described(model: Model) -> bool:
    """Whether the catalog or a profile says what a model takes. If neither does, nothing is held back."""
    return (
        model.provider.based_on is not None
        or model.switches != _USUAL_SWITCHES[model.provider.protocol]
        or model.max_output_tokens is not None
        or not (model.images and model.tools)
    )


def _check_abilities(inbound: Inbound, editor: RequestEditor) -> None:
    model = editor.model
    if not model.tools:
        raise NeedsTranslation("the model takes no tools")
    if not model.images and inbound.mentions(*_SIGNS_OF_MEDIA):
        raise NeedsTranslation("the model takes no images")
    if lacks_search(model) and editor.asks_for_search():
        raise NeedsTranslation("the server has no web search")
    editor.check_abilities()
