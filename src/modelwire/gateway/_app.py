"""The ASGI app: it checks each request, hands it to what answers it, and records how it ended."""

import os
import random
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Unpack

from modelwire._client.async_client import AsyncClient
from modelwire._client.settings import ClientSettings
from modelwire._core.errors import ConfigurationError, FormatError, missing_extra
from modelwire._core.messages import AssistantMessage
from modelwire._core.protocols import ProtocolName
from modelwire._core.usage import Usage
from modelwire._protocols.registry import server_half
from modelwire._protocols.routing import find_route
from modelwire._providers.cost import cost
from modelwire._wire.outbound import openai
from modelwire._wire.outbound.routes import ApiEndpoint as Endpoint
from modelwire._wire.outbound.routes import ListedModel
from modelwire._wire.relay.editors import REPLY_ID_PREFIX
from modelwire.gateway._auth import Authenticator, owner_key
from modelwire.gateway._batching import Batcher
from modelwire.gateway._choosing import Choice, Health
from modelwire.gateway._guards import Guard
from modelwire.gateway._http import ClientLeft, IncomingRequest, Receive, Scope, Send
from modelwire.gateway._keys.meter import KeyMeter
from modelwire.gateway._record import OWNER, Content, RequestRecord, log
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._replies.answering import ReplyHandler
from modelwire.gateway._replies.counting import count_tokens
from modelwire.gateway._replies.outlet import OutletWatch
from modelwire.gateway._requests.inbound import Inbound
from modelwire.gateway._requests.prompt import conversation_of
from modelwire.gateway._requests.recent import RecentRequests
from modelwire.gateway._routes import RouteModels, RouteTable, load_routes
from modelwire.gateway._storage import Storage
from modelwire.gateway._watching import metrics
from modelwire.gateway._watching.page import Page

_UPGRADE_REQUIRED = 426
_AGENT_INSTRUCTIONS = (
    "You are a coding agent that works in the user's terminal. Use the tools to read the code, change it and"
    " check your changes. Keep going until the task is done, and then say briefly what you did."
)
"""For clients that take their system prompt from the model list."""


def create_app(
    routes: Mapping[str, RouteModels] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    key: str | None = None,
    db: str | os.PathLike[str] | None = None,
    log_days: float = 30,
    log_content: bool = False,
    allowed_hosts: Iterable[str] = (),
    on_request: Callable[[RequestRecord], object] | None = None,
    keep_alive: float = 15,
    **settings: Unpack[ClientSettings],
) -> "Gateway":
    """Return the gateway as an ASGI app.

    `routes` maps each model name or glob pattern to a model, or to several in fallback order. A list
    within that list is a group of deployments that share the load. Without `routes`, they are those in the
    profiles file `config`, which is the user's own by default. The owner's key is `key`, which by default is
    `MODELWIRE_GATEWAY_KEY` or else one that is kept in the config folder.

    `db` is the SQLite file or Postgres URL that holds the team's keys and the request log. Without it there
    are neither. The log keeps each request for `log_days`, and its prompt and reply only with `log_content`.

    `allowed_hosts` are the `Host` headers that are accepted on loopback besides localhost, or `"*"`.
    `on_request` is given the record of each finished request. `keep_alive` is the seconds of silence after
    which a stream gets a sign of life. `settings` are those of the client that talks to the models. It
    neither retries nor paces by default, since the gateway's own clients do.
    """
    try:
        import aiohttp  # noqa: F401
    except ImportError:
        raise missing_extra("The gateway", "gateway") from None
    if routes is not None and config is not None:
        raise ConfigurationError("give either routes or config, and not both")
    if not keep_alive > 0:
        raise ConfigurationError("keep_alive is a number of seconds above 0")
    if log_content and db is None:
        raise ConfigurationError("log_content needs a db to keep the log in")
    settings = {"retries": 0, "pacing": False, **settings}
    return Gateway(
        RouteTable(load_routes(config) if routes is None else routes),
        Authenticator(owner_key() if key is None else key),
        Guard(allowed_hosts),
        AsyncClient(transport="aiohttp", **settings),
        on_request,
        keep_alive,
        None if db is None else Storage(db, log_days=log_days, log_content=log_content),
    )


class Gateway:
    """The app that `create_app` returns."""

    def __init__(
        self,
        routes: RouteTable,
        authenticator: Authenticator,
        guard: Guard,
        client: AsyncClient,
        on_request: Callable[[RequestRecord], object] | None,
        keep_alive: float,
        storage: Storage | None,
    ) -> None:
        self._routes = routes
        self._authenticator = authenticator
        self._guard = guard
        self._client = client
        self._on_request = on_request
        self._watch = OutletWatch(keep_alive)
        self._storage = storage
        self._health = Health()
        self._recent = RecentRequests()
        self._metrics = metrics.Metrics()
        self._finished = Batcher()
        self._finished.receivers.append(self._count)
        self._tracer = client._settings.new_tracer()
        example_model = next(iter(routes.listed()), next(iter(routes)).name.replace("*", "any"))
        self._page = Page(authenticator, storage.database if storage else None, example_model)

    def warm_up(self) -> None:
        """Load the protocols and the price list now, so that the first request does not wait for them."""
        find_route("GET", "/", {})
        for route in self._routes:
            for model in route.models:
                cost(AssistantMessage((), origin=model.origin, usage=Usage(1)), model)

    async def close(self) -> None:
        """Finish the log and close the connections. Call it at shutdown if the app is mounted in another."""
        await self._client.close()
        self._recent.clear()
        self._finished.flush()
        if self._storage:
            await self._storage.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        http = IncomingRequest(scope, receive, send)
        if scope["type"] == "websocket" or http.headers.get("upgrade", "").lower() == "websocket":
            # On this status, clients that would prefer a WebSocket go over to HTTP at once.
            body = openai.error_reply("invalid_request", "The gateway has no WebSocket. Use HTTP.").body
            await http.send_json(body, _UPGRADE_REQUIRED)
        elif found := find_route(http.method, http.path, http.headers):
            await self._serve(http, *found)
        else:
            await self._serve_other_path(http)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        if self._storage:
            self._storage.log.start()  # Old rows must expire even if no request comes.
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve_other_path(self, http: IncomingRequest) -> None:
        try:
            self._guard.check(http)
            if http.path == "/health" and http.method in ("GET", "HEAD"):
                await http.send_json({"status": "ok"})
            elif http.path == "/metrics" and http.method == "GET":
                if not self._authenticator.is_owners(http.bearer_token):
                    raise Refusal("auth", "The metrics need the owner's key, as a bearer token.")
                self._finished.flush()
                await http.send_whole(await self._metrics.render(), metrics.CONTENT_TYPE)
            elif not await self._page.serve(http):
                raise Refusal(
                    "not_found",
                    "The gateway has no such path. Its paths are the vendors' own, such as"
                    " POST /v1/chat/completions. Check whether the client's base URL should end in /v1.",
                )
        except Refusal as refusal:
            reply = openai.error_reply(refusal.kind, refusal.message)
            await http.send_json(reply.body, reply.status, reply.headers)

    async def _serve(self, http: IncomingRequest, protocol: ProtocolName, endpoint: Endpoint) -> None:
        started = time.time()
        record = RequestRecord(
            # Ids that rise with time are added at the end of the log's index, which is much the cheapest.
            id=f"{REPLY_ID_PREFIX}{int(started * 1000):012x}{random.getrandbits(48):012x}",
            started=started,
            protocol=protocol,
            action=endpoint.action,
        )
        if self._tracer is None:
            await self._answer_and_record(http, protocol, endpoint, record)
        else:
            from modelwire.gateway._watching.spans import request_span

            with request_span(self._tracer, http, record):
                await self._answer_and_record(http, protocol, endpoint, record)

    async def _answer_and_record(
        self, http: IncomingRequest, protocol: ProtocolName, endpoint: Endpoint, record: RequestRecord
    ) -> None:
        began = time.monotonic()
        try:
            await self._answer(http, protocol, endpoint, record)
        except ClientLeft:
            record.outcome = "cancelled"
        except Refusal as refusal:
            await _refuse(http, protocol, refusal, record)
        except FormatError as error:
            await _refuse(http, protocol, Refusal("invalid_request", str(error)), record)
        except Exception:
            await _refuse(http, protocol, Refusal("server", "The gateway failed. Its log says why."), record)
            raise
        finally:
            record.status, record.seconds = http.status, time.monotonic() - began
            log.info("%s", record)
            if self._storage:
                self._storage.log.add(record)
            self._finished.add(record)
            if self._on_request:
                self._on_request(record)

    def _count(self, records: list[RequestRecord]) -> None:
        for record in records:
            self._metrics.count(record)
        if self._storage:
            self._metrics.note_dropped_rows(self._storage.log.dropped)

    async def _answer(
        self, http: IncomingRequest, protocol: ProtocolName, endpoint: Endpoint, record: RequestRecord
    ) -> None:
        self._guard.check(http)
        meter = await self._admit(http, record)
        if endpoint.action == "list_models":
            await http.send_json(server_half(protocol).model_list(self._listed_models(meter)))
            record.outcome = "ok"
            return
        body = await http.read_body()
        key_id = meter.key.id if meter else OWNER
        known = self._recent.find(key_id, protocol, body)
        inbound = Inbound(http, protocol, endpoint, body, via=self._guard.via(http), known=known)
        record.asked_for = inbound.model_name
        if meter:
            inbound.is_owners = False
            await meter.renew()  # A client can take as long as it likes over its body.
        route = self._routes.find(inbound.model_name, meter.key.routes if meter else None)
        record.route = route.name
        if meter:
            meter.check_route(route.name)
        if endpoint.action == "count_tokens":
            tokens = await count_tokens(inbound, route.models[0], self._client)
            await http.send_json(inbound.server.token_count(tokens))
            record.outcome = "ok"
            return
        if self._storage or route.is_balanced:
            record.conversation = conversation_of(inbound.head, record.caller or OWNER)
        if self._storage:
            record.digests = inbound.make_digests()
            record.content = Content(body) if self._storage.keeps_content else None
        choice = Choice(route, self._health, record.conversation, record.caller)
        await ReplyHandler(inbound, record, choice, meter, self._client, self._watch, self._storage).give()
        if beginning := inbound.finished_beginning():  # A request that is refused takes up no room.
            self._recent.keep(key_id, protocol, beginning)

    async def _admit(self, http: IncomingRequest, record: RequestRecord) -> KeyMeter | None:
        """Check the request's key. Return what keeps it within its limits, or None for the owner's."""
        storage = self._storage
        key = await self._authenticator.identify(http, storage.keys if storage else None)
        record.caller = key.name if key else OWNER
        if not (key and storage):
            return None
        meter = KeyMeter(key, storage.keys, storage.ledger, self._routes)
        await meter.admit()
        return meter

    def _listed_models(self, meter: KeyMeter | None) -> list[ListedModel]:
        return [
            ListedModel(
                name,
                context_window=route.models[0].context_window,
                max_output_tokens=route.models[0].max_output_tokens,
                instructions=_AGENT_INSTRUCTIONS,
                reasoning_levels=tuple(route.models[0].reasoning_levels or ()),
            )
            for name, route in self._routes.listed().items()
            if meter is None or meter.key.may_use(route.name)
        ]


async def _refuse(
    http: IncomingRequest, protocol: ProtocolName, refusal: Refusal, record: RequestRecord
) -> None:
    """Record a failure, and answer with it unless a stream has already reported it."""
    record.outcome, record.error = "error", refusal.kind
    if http.status is None:
        reply = server_half(protocol).error_reply(refusal.kind, refusal.message, refusal.retry_after)
        await http.send_json(reply.body, reply.status, reply.headers)
