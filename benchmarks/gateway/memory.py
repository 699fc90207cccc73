"""modelwire's memory: idle, over 100,000 requests, after many long conversations, and with 2,000 streams."""

import asyncio
import resource
from contextlib import ExitStack

import aiohttp

from benchmarks.gateway.adapters import GATEWAYS, UPSTREAM
from benchmarks.gateway.load import Caller, start
from benchmarks.gateway.processes import Process
from benchmarks.gateway.workloads import ROUTES, SMALL

MOST_IDLE_MIB = 70
MOST_GROWTH_MIB = 2
MOST_KEPT_MIB = 128
OPEN_STREAMS = 2000
CONVERSATIONS = 1000
READINGS = 10


async def run(requests):
    """Return the figures, and the limits that they miss."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        with ExitStack() as stack:
            upstream = Process(UPSTREAM, "", stack)
            await upstream.listening()
            gateway, facts = await start(
                GATEWAYS["modelwire"], f"http://127.0.0.1:{upstream.port}", stack, session
            )
            callers = [Caller(session, gateway, route) for route in ROUTES]
            readings = []
            for _ in range(READINGS):
                await _send_many(callers, requests // READINGS)
                readings.append(gateway.rss())
            with_streams = await _hold_streams(callers)
            fresh, _ = await start(GATEWAYS["modelwire"], gateway.upstream, stack, session)
            for_conversations = await _growth_from_conversations(
                [Caller(session, fresh, route) for route in ROUTES]
            )
    figures = {
        "MiB after the first reply": facts["idle_rss_mib"],
        f"MiB after each tenth of {requests:,} requests": readings,
        f"MiB with {OPEN_STREAMS:,} open streams": with_streams,
        f"MiB more after {CONVERSATIONS:,} conversations of 400 KB": for_conversations,
    }
    misses = []
    if facts["idle_rss_mib"] >= MOST_IDLE_MIB:
        misses.append(f"it idles at {MOST_IDLE_MIB} MiB or more")
    if readings[-1] - readings[0] > MOST_GROWTH_MIB:
        misses.append(f"its memory grew by more than {MOST_GROWTH_MIB} MiB")
    if for_conversations > MOST_KEPT_MIB:
        misses.append(f"it keeps more than {MOST_KEPT_MIB} MiB of conversations")
    return figures, misses


async def _growth_from_conversations(callers):
    """Begin many more long conversations than the gateway can keep, and return the MiB that it grew by."""
    before = callers[0].gateway.rss()
    pieces = [caller.work("new_history")[0] for caller in callers]
    for _ in range(CONVERSATIONS // len(pieces)):
        for piece in pieces:
            await piece()
    return round(callers[0].gateway.rss() - before, 1)


async def _send_many(callers, requests):
    """Send small requests on every route, streamed and whole."""
    kinds = [(caller, caller.body(SMALL, stream=stream)) for caller in callers for stream in (True, False)]

    async def repeat(caller, body):
        for _ in range(requests // len(kinds)):
            await caller.call(body, SMALL)

    await asyncio.gather(*(repeat(*kind) for kind in kinds))


async def _hold_streams(callers):
    """Return the memory once every stream has had its first delta. Each must then end properly."""
    first = callers[0]
    for caller in callers:
        caller.seen = 0
    each = OPEN_STREAMS // len(callers)
    calls = asyncio.gather(*(caller.call(caller.body(0), 1) for caller in callers for _ in range(each)))
    while sum(caller.seen for caller in callers) < OPEN_STREAMS and not calls.done():
        await asyncio.sleep(0.1)
    size = first.gateway.rss()
    await first.control("release")
    await calls
    return size
