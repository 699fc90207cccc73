"""The asyncio driver of an exchange, and its alarm. `exchange.py` explains what they do and why."""

import asyncio
import inspect
from contextlib import suppress
from contextvars import copy_context
from math import inf
from time import monotonic
from typing import Any, Generic, Self, TypeVar

from modelwire._auth.credential import CallFunction
from modelwire._client.exchange.exchange import READ, TIMED_OUT, Exchange, Sleep, Step
from modelwire._client.streams.base import as_fault, result_of
from modelwire._core.errors import Fault
from modelwire._core.model_errors import ModelError
from modelwire._transport.connection import AsyncConnection, AsyncTransport, HttpRequest

T = TypeVar("T")

_TIMEOUT_GRACE = 0.005


class AsyncDriver(Generic[T]):
    """Performs the steps of one exchange in the task that awaits it.

    async with client._start(operation) as driver:
        while events := await driver.next_events():
            ...
        result = await driver.run()
    """

    def __init__(
        self, exchange: Exchange[T], transport: AsyncTransport, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.exchange = exchange
        self._transport = transport
        self._loop = loop
        self._connection: AsyncConnection | None = None
        self._closing: asyncio.Task[None] | None = None
        self._waiter: asyncio.Task[Any] | None = None
        self._interrupted = False
        self._deadline = inf
        self._alarm: asyncio.TimerHandle | None = None
        self._rings_at = inf

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    @property
    def is_waiting(self) -> bool:
        """Whether a task is inside `next_events`."""
        return self._waiter is not None

    async def next_events(self) -> list[Any]:
        """Run until there are events, and return them. The list is empty once the exchange has ended."""
        exchange = self.exchange
        try:
            while (step := exchange.step) is not None:
                exchange.advance(await self._perform(step))
                if exchange.step is not READ:
                    await self._close_connection()
                if events := exchange.events:
                    batch = events.copy()
                    events.clear()
                    return batch
            await self._close_connection()
        except BaseException:
            await self.close()
            raise
        return []

    async def run(self) -> T:
        """Run to the end, ignoring events. Return the result or raise the error."""
        while await self.next_events():
            pass
        return result_of(self.exchange)

    def cancel(self) -> None:
        """Drop the connection and end the exchange. Any task or thread may call it."""
        self.exchange.cancel()
        if self.exchange.step is not None:
            with suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(self._interrupt)

    async def close(self) -> None:
        """Give the exchange up."""
        self.exchange.abandon()
        if self._waiter is None:
            await self._close_connection()
        else:
            self._interrupt()

    async def _perform(self, step: Step) -> Any:
        """Any step can be cut short by `_interrupt`, in the way that `asyncio.timeout` does it."""
        exchange = self.exchange
        if exchange.cancelled:
            return None
        self._waiter = task = asyncio.current_task(self._loop)
        assert task is not None
        cancelling = task.cancelling()
        try:
            if step is not READ:
                return await self._perform_other(step)
            assert self._connection is not None
            # This is `_watch`, written out because every chunk comes this way.
            self._deadline = deadline = exchange.begin_wait()
            if deadline < self._rings_at and not self._connection.has_ended:
                self._set_alarm()
            return await self._connection.read()
        except (Fault, ModelError) as error:
            return as_fault(error)
        except asyncio.CancelledError:
            if self._interrupted and task.cancelling() == cancelling + 1:
                return TIMED_OUT  # If a cancel interrupted it, the exchange ignores the outcome.
            raise
        finally:
            self._deadline = inf
            self._waiter = None
            if self._interrupted:
                self._interrupted = False
                task.uncancel()

    async def _perform_other(self, step: Step) -> Any:
        if isinstance(step, Sleep):
            return await asyncio.sleep(step.seconds) if step.seconds else None
        if isinstance(step, CallFunction):
            self._watch(self.exchange.total_deadline)
            return await _call(step)
        assert isinstance(step, HttpRequest)
        self._connection = self._transport.connection(step)
        self._watch(self.exchange.begin_wait())
        return await self._connection.send()

    def _interrupt(self) -> None:
        if self._waiter is not None:
            if not self._interrupted:
                self._interrupted = True
                self._waiter.cancel()
            return
        # Nobody is reading, and neither the connection nor the pacer may wait until somebody does.
        if self.exchange.step is not None:
            self.exchange.abandon()
        if (connection := self._take_connection()) is not None:
            self._closing = self._loop.create_task(connection.close(False))

    def _watch(self, deadline: float) -> None:
        self._deadline = deadline
        if deadline < self._rings_at:
            self._set_alarm()

    def _set_alarm(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
        self._rings_at = self._deadline
        if self._deadline < inf:
            self._alarm = self._loop.call_later(self._deadline - monotonic(), self._on_alarm, False)

    def _on_alarm(self, after_grace: bool) -> None:
        if self._deadline > monotonic():
            self._set_alarm()
        elif after_grace:
            self._rings_at = inf
            self._interrupt()
        else:
            # If another task held the loop up, the server's bytes may be there and not yet read.
            self._alarm = self._loop.call_later(_TIMEOUT_GRACE, self._on_alarm, True)

    def _take_connection(self) -> AsyncConnection | None:
        connection, self._connection = self._connection, None
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm, self._rings_at = None, inf
        return connection

    async def _close_connection(self) -> None:
        if (connection := self._take_connection()) is not None:
            await connection.close(self.exchange.succeeded)
        elif self._closing is not None:
            await self._closing


async def _call(step: CallFunction) -> Any:
    if inspect.iscoroutinefunction(step.function):
        return await step.function(*step.arguments)
    # A plain function may block on a lock or the network.
    loop = asyncio.get_running_loop()
    value = await loop.run_in_executor(step.executor, copy_context().run, step.function, *step.arguments)
    return await value if inspect.isawaitable(value) else value
