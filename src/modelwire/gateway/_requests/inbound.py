"""A client's request for a reply or a count, parsed no further than the work on it needs."""

from msgspec import Raw

from modelwire._core.messages import Origin
from modelwire._core.protocols import PROTOCOLS, ProtocolName
from modelwire._core.value import JsonObject
from modelwire._protocols.importing import RequestContent, parse_request, read_content, read_parsed_head
from modelwire._protocols.registry import server_half
from modelwire._wire.decode.listing import at
from modelwire._wire.outbound.routes import ApiEndpoint as Endpoint
from modelwire._wire.relay.unsealing import Unsealer
from modelwire.gateway._http import IncomingRequest
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._requests.beginnings import Beginning, parse_past
from modelwire.gateway._requests.prompt import PromptDigests, digests_of


class Inbound:
    """Raises `FormatError` for a request that cannot be read."""

    def __init__(
        self,
        http: IncomingRequest,
        protocol: ProtocolName,
        endpoint: Endpoint,
        body: bytes,
        *,
        via: str,
        known: Beginning | None,
    ) -> None:
        """`known` is what was kept of an earlier request that this one starts with."""
        self.http = http
        self.protocol = protocol
        self.server = server_half(protocol)
        self.via = via
        """The header that marks the requests which the gateway sends for this one."""
        self.withholds_secrets = False
        """Whether to keep back the credentials in tools, which are for the route's first provider only."""
        self.is_owners = True
        """Whether the request came with the owner's key, and not with one of the team's."""
        self.twins: frozenset[Origin] = frozenset()
        """Other deployments of the model that is being asked. Their turns count as its own."""
        self._body = body
        self._content: RequestContent | None = None
        self._unsealer = Unsealer()
        self._beginning: Beginning | None = None
        if endpoint.action == "count_tokens":  # Agents count many things that no later request goes on from.
            request = parse_request(protocol, body)
            if endpoint.wrapper and isinstance(inner := at(request, endpoint.wrapper), dict):
                request = inner
        else:
            request, self._beginning = parse_past(known, protocol, body)
        self.head = read_parsed_head(protocol, request, http.path, http.headers)
        name = endpoint.model or self.head.model
        if not name:
            raise Refusal("invalid_request", "The request names no model.")
        self.model_name = name
        self.streams = endpoint.wants_stream(self.head.body)

    def content(self) -> RequestContent:
        """Return the conversation, with each turn as its own model wrote it."""
        if self._content is None:
            self._content = read_content(
                self.head,
                restore_turn=self._unsealer.restore_turn,
                restore_summary=self._unsealer.restore_summary,
                bookmark=self._beginning.bookmark if self._beginning else None,
            )
        return self._content

    @property
    def has_envelopes(self) -> bool:
        """Whether `content` has turns that were restored from envelopes."""
        return bool(self._unsealer.opened or (self._beginning and self._beginning.has_envelopes))

    def finished_beginning(self) -> Beginning | None:
        """Return what is worth keeping for the conversation's next request. Call it once, at the end."""
        if self._beginning and self._unsealer.opened:
            self._beginning.add_envelopes(self._unsealer.opened)
        return self._beginning

    def make_digests(self) -> PromptDigests:
        """Return the checksums of the prompt's parts, and leave in the beginning those that will recur."""
        beginning, body, protocol = self._beginning, self.head.body, PROTOCOLS[self.protocol]
        if beginning is None:
            return digests_of(self.head)
        tools = body.get(protocol.tools_field)
        earlier_tools, checksum = beginning.checked_tools
        digests = digests_of(self.head, beginning.checksums, checksum if tools is earlier_tools else None)
        beginning.checked_tools = tools, digests.tools
        # They are counted from the end, because the instructions that lead the turns have no checksum.
        unsettled = len(body[protocol.history_field]) - len(beginning.turns)
        beginning.checksums = digests.turns[: max(len(digests.turns) - unsettled, 0)]
        return digests

    def turns_as_json(self) -> dict[int, Raw]:
        """Return the JSON of the turns that later requests will repeat, by each turn's `id()`."""
        return self._beginning.turns_as_json() if self._beginning else {}

    def body_to_edit(self) -> JsonObject:
        """Return a copy of the body and of its list of turns. Nothing deeper in it may be edited."""
        body, field = dict(self.head.body), PROTOCOLS[self.protocol].history_field
        if type(body.get(field)) is list:
            body[field] = list(body[field])
        return body

    def mentions(self, *words: bytes) -> bool:
        """Whether any of these words is in the body's JSON."""
        return any(word in self._body for word in words)
