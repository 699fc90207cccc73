"""Answering one request for a reply from a route's models, each in turn until one has output."""

import re

from modelwire._client.async_client import AsyncClient
from modelwire._client.exchange.exchange import Exchange
from modelwire._client.streams.base import result_of
from modelwire._core.adjustments import Adjustment
from modelwire._core.errors import ConfigurationError
from modelwire._core.messages import AssistantMessage
from modelwire._core.model_errors import ModelError
from modelwire._providers.cost import cost
from modelwire._providers.model import Model
from modelwire._wire.encode.request import Request
from modelwire._wire.relay.editors import NeedsTranslation
from modelwire.gateway._choosing import Choice, is_upstreams_fault
from modelwire.gateway._http import ClientLeft
from modelwire.gateway._keys.meter import KeyMeter, NoPrice
from modelwire.gateway._record import RequestRecord
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._replies.billing import bill_for
from modelwire.gateway._replies.outlet import Outlet, OutletWatch
from modelwire.gateway._replies.passing import Passage
from modelwire.gateway._replies.translating import Translation
from modelwire.gateway._requests.inbound import Inbound
from modelwire.gateway._storage import Storage

_ABOUT_A_SIGNATURE = re.compile(r"signature|encrypted", re.IGNORECASE)


class ReplyHandler:
    """Answers one client's request, trying the route's models in turn until one has output."""

    def __init__(
        self,
        inbound: Inbound,
        record: RequestRecord,
        choice: Choice,
        meter: KeyMeter | None,
        client: AsyncClient,
        watch: OutletWatch,
        storage: Storage | None,
    ) -> None:
        self._inbound = inbound
        self._record = record
        self._choice = choice
        self._meter = meter
        self._client = client
        self._storage = storage
        self._outlet = Outlet(inbound, record, watch)

    async def give(self) -> None:
        """Send the reply, or raise. A failure in an open stream is reported there, and raised as well."""
        outlet = self._outlet
        try:
            await self._ask_each()
        except Refusal as refusal:
            if outlet.is_open:
                await outlet.fail(refusal)
            raise
        except ClientLeft:
            raise
        except Exception:
            if outlet.is_open:
                await outlet.fail(Refusal("server", "The gateway failed. Its log says why."))
            raise
        finally:
            outlet.close()

    async def _ask_each(self) -> None:
        record = self._record
        refusal: Refusal | None = None
        last_failure = ""
        for model in self._choice:
            if record.model:
                record.failed_models.append((record.model, last_failure))
            record.model = model
            self._inbound.withholds_secrets = not self._choice.is_first_choice(model)
            try:
                await self._ask_as_twin(model)
                return
            except ConfigurationError as error:  # This model cannot take the request, but the next may.
                last_failure = "invalid_request"
                refusal = refusal or Refusal("invalid_request", str(error))
            except NoPrice as error:
                last_failure = "forbidden"
                refusal = refusal or Refusal("forbidden", str(error))
            except ModelError as error:
                self._choice.failed(model, error)
                refusal = Refusal.of(error)
                last_failure = refusal.kind
                error.__traceback__ = None  # Its exchange holds it, and so would hold these frames.
                if self._outlet.has_output or not is_upstreams_fault(error):
                    break
        assert refusal is not None
        # A new one, because an exception that its own frame holds keeps that frame alive.
        raise Refusal(refusal.kind, refusal.message, refusal.retry_after)

    async def _ask_as_twin(self, model: Model) -> None:
        """Ask a model with what its other deployments signed, and again without that if it is refused."""
        self._inbound.twins = self._choice.twins_of(model)
        try:
            await self._ask(model)
            return
        except ModelError as error:
            if not (self._inbound.twins and self._is_about_a_signature(error)):
                raise
            error.__traceback__ = None
        self._inbound.twins = frozenset()
        await self._ask(model)

    def _is_about_a_signature(self, error: ModelError) -> bool:
        is_refusal = error.kind == "invalid_request" and not self._outlet.has_output
        return is_refusal and bool(_ABOUT_A_SIGNATURE.search(str(error)))

    async def _ask(self, model: Model) -> None:
        """Pass the request through if the model can take it as it is, and otherwise translate it."""
        notes = []
        if model.provider.protocol == self._inbound.protocol:
            try:
                await self._pass_through(model)
                return
            except NeedsTranslation as reason:
                notes.append(Adjustment("translated", "body", str(reason)))
        self._record.translated = True
        await self._run(Translation(self._inbound, model, self._outlet, self._client._settings, notes))

    async def _pass_through(self, model: Model) -> None:
        self._record.translated = False
        passage = Passage(self._inbound, model, self._outlet, self._client._settings)
        try:
            await self._run(passage)
        except ModelError as error:
            if error.kind == "invalid_request" and not self._outlet.has_output:
                if passage.has_bare_signatures and self._is_about_a_signature(error):
                    raise NeedsTranslation("the server refused a signature from elsewhere") from None
                if passage.breaks_a_known_rule():
                    raise NeedsTranslation("the server refused the request as it was") from None
            raise

    async def _run(self, way: Passage | Translation) -> None:
        """Send one request upstream, if the key's budget has room for it."""
        try:
            if self._meter:
                await self._meter.reserve(way.request)
            await self._relay(way)
        finally:
            if self._meter:
                self._meter.release()
            del way.operation  # It refers back to `way`, and the cycle would keep a long history in memory.

    async def _relay(self, way: Passage | Translation) -> None:
        """Send the request, and hand on its reply as it comes."""
        outlet, record = self._outlet, self._record
        assert record.model is not None
        if outlet.has_left:
            raise ClientLeft
        driver = self._client._start(way.operation)
        exchange = driver.exchange
        on_leave = None if self._must_run_to_its_end(way) else driver.cancel
        outlet.begin_attempt(on_leave, passes_through=isinstance(way, Passage))
        frames: list[bytes] = []
        try:
            while events := await driver.next_events():
                frames += way.frames(events)
                if exchange.succeeded or way.has_ended:
                    outlet.expect_ending()  # The last frames go out in one write with it.
                elif frames:
                    if not outlet.has_output:
                        self._choice.answered(record.model)
                    await outlet.send(frames)
                    frames = []
            if exchange.cancelled or (on_leave is None and outlet.has_left):
                raise ClientLeft
            message = result_of(exchange)
            if not outlet.has_output:
                self._choice.answered(record.model)
            record.outcome = message.stop_reason
            await way.finish(frames, message)
        finally:
            record.adjustments = exchange.report.adjustments
            try:
                await self._settle(way.request, exchange)
            finally:
                await driver.close()

    def _must_run_to_its_end(self, way: Passage | Translation) -> bool:
        """Whether a budget depends on a reply that is not streamed.

        Cancelling that would leave nothing to count, while a provider may finish it and bill all of it.
        """
        is_one_piece = isinstance(way, Passage) and not self._inbound.streams
        return is_one_piece and self._meter is not None and self._meter.has_reservation

    async def _settle(self, request: Request, exchange: Exchange[AssistantMessage]) -> None:
        """Add what one model used to the record, and to the key's spending."""
        record = self._record
        turn = exchange.result if exchange.succeeded else exchange.report.received_turn("aborted")
        if record.content:
            record.content.reply = turn
        bill = bill_for(
            turn, self._inbound, request, is_whole=exchange.succeeded, was_cancelled=exchange.cancelled
        )
        if bill is None:
            return
        try:
            # A whole reply with no counts is from a server that never counts, so the log knows no more.
            if bill.has_guessed_input and self._storage and not exchange.succeeded:
                bill = bill.with_cached(await self._storage.likely_cached_tokens(record))
        finally:
            dollars = cost(bill.turn, request.model)
            record.charge(bill.usage, dollars, estimated=bill.is_estimate)
            if self._meter:
                self._meter.charge(request, bill.turn, dollars)
