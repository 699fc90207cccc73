"""The client's end of a reply: it sends the frames, fills silences, and notices when the client leaves."""

import asyncio
from collections.abc import Callable
from time import monotonic

from modelwire._wire.outbound.writer import ReplyWriter
from modelwire._wire.relay.sealing import Sealer
from modelwire.gateway._alarm import Alarm
from modelwire.gateway._http import ClientLeft
from modelwire.gateway._record import RequestRecord
from modelwire.gateway._refusal import Refusal
from modelwire.gateway._requests.inbound import Inbound

_WATCH_EVERY = 0.1
_PAUSE_BEFORE_ERROR = 0.02


class OutletWatch:
    """Ten times a second, starts the tasks that watch over the replies which are still under way.

    A quick reply is so spared both those tasks and a timer of its own.
    """

    def __init__(self, keep_alive: float) -> None:
        self.keep_alive = keep_alive
        """The seconds of silence after which a stream gets a sign of life."""
        self._unwatched: set[Outlet] = set()
        self._alarm = Alarm(self._start_watching)

    def add(self, outlet: "Outlet") -> None:
        self._unwatched.add(outlet)
        self._alarm.set(_WATCH_EVERY)

    def discard(self, outlet: "Outlet") -> None:
        self._unwatched.discard(outlet)

    def _start_watching(self) -> None:
        while self._unwatched:
            self._unwatched.pop().start_watching()


class Outlet:
    """The status line is held back until there is output, so that a failure can still be an HTTP error.

    A stream that stays silent is opened by a keep-alive. Another model can then still take over.
    """

    def __init__(self, inbound: Inbound, record: RequestRecord, watch: OutletWatch) -> None:
        self._inbound = inbound
        self._http = inbound.http
        self._record = record
        self._watch = watch
        self._keep_alive = watch.keep_alive
        self._writer: ReplyWriter | None = None
        self._began = self._last_output = monotonic()
        self._is_sending = False
        self._has_ended = False
        self._expects_ending = False
        self._tasks: list[asyncio.Task[None]] = []
        self.sealer = Sealer(inbound.server.CARRIERS)
        self.has_output = False
        """Whether the client has been sent part of a model's reply."""
        self.has_left = False
        self._on_leave: Callable[[], None] | None = None
        self.passes_through = False
        """Whether the frames are the upstream's own, so that the writer knows nothing of their blocks."""
        watch.add(self)

    @property
    def writer(self) -> ReplyWriter:
        if self._writer is None:
            inbound, record = self._inbound, self._record
            self._writer = inbound.server.Writer(
                inbound.head.body,
                id=record.id,
                model=inbound.model_name,
                created=int(record.started),
                signer=self.sealer,
            )
        return self._writer

    @property
    def is_open(self) -> bool:
        """Whether the stream has begun."""
        return self._http.status is not None

    def begin_attempt(self, on_leave: Callable[[], None] | None, *, passes_through: bool) -> None:
        """Get ready for one model's reply. `on_leave` is called if the client goes away."""
        self._on_leave = on_leave
        self._expects_ending = False
        self.passes_through = passes_through

    def expect_ending(self) -> None:
        """Send no keep-alive from now on, since it would overtake the frames that wait for the ending."""
        self._expects_ending = True

    async def send(self, frames: list[bytes], more: bool = True) -> None:
        """Send output. Without `more`, it ends the stream."""
        self._last_output = now = monotonic()
        self._is_sending = True
        try:
            if not self.has_output:
                self.has_output = True
                self._record.first_output_seconds = now - self._began
                await self._open()
            self._has_ended = not more
            await self._http.send_chunk(b"".join(frames), more)
        except OSError:  # Some ASGI servers report a closed connection so.
            raise ClientLeft from None
        finally:
            self._is_sending = False

    async def fail(self, refusal: Refusal) -> None:
        """End an open stream with an error."""
        if self.passes_through and self.has_output:
            self.writer.start()  # The upstream has opened the stream.
        await self.end_with_error(self.writer.fail(refusal.kind, refusal.message, refusal.retry_after))

    async def end_with_error(self, frames: list[bytes]) -> None:
        """Send a writer's last frames. Some clients see the error only if it comes in a read of its own."""
        if self._has_ended:
            return
        self._has_ended = True
        await self._open()
        if frames[:-1]:
            await self._http.send_chunk(b"".join(frames[:-1]))
        await asyncio.sleep(_PAUSE_BEFORE_ERROR)
        await self._http.send_chunk(frames[-1], False)

    def close(self) -> None:
        self._watch.discard(self)
        self._on_leave = None
        for task in self._tasks:
            task.cancel()
        self._tasks.clear()

    async def _open(self) -> None:
        if not self.is_open:
            await self._http.begin_stream(self._inbound.server.Writer.content_type)

    def start_watching(self) -> None:
        self._tasks.append(asyncio.create_task(self._notice_leaving()))
        if self._inbound.streams:
            self._tasks.append(asyncio.create_task(self._fill_silences()))

    async def _notice_leaving(self) -> None:
        await self._http.wait_until_closed()
        self.has_left = True
        if self._on_leave:
            self._on_leave()

    async def _fill_silences(self) -> None:
        wait = self._keep_alive
        while True:
            await asyncio.sleep(wait)
            silence = monotonic() - self._last_output
            wait = self._keep_alive - silence
            if wait > 0:
                continue
            wait = self._keep_alive
            if self._has_ended or self.has_left:
                return
            if not (self._is_sending or self._expects_ending):
                await self._send_keep_alive(silence)

    async def _send_keep_alive(self, silence: float) -> None:
        await self._open()
        if self.passes_through and self.has_output:
            self.writer.start()
        # After a long silence a writer may open a block, whose number the upstream's own would repeat.
        frames = self.writer.keep_alive(0 if self.passes_through else silence)
        await self._http.send_chunk(b"".join(frames))
