"""Gateways share each turn at a workload with the relay, and the median turn counts.

A shared machine's speed can change by half within seconds. So each gateway has the load right after the
relay, and a multiple compares two figures from the same turn.
"""

import asyncio
import time
from contextlib import ExitStack
from statistics import median

import aiohttp

from benchmarks.gateway.adapters import UPSTREAM
from benchmarks.gateway.load import FAILURES, Caller, start
from benchmarks.gateway.processes import Process

SLICE = 0.5
"""The seconds for which a gateway has the load in one turn. That is as long as modelwire gathers log rows."""


def floor_route(route):
    """The relay cannot translate, so it is asked in the upstream's protocol."""
    outbound = route.split(">")[1]
    return f"{outbound}>{outbound}"


async def repeat(piece):
    """Do a piece of work again and again for one slice, and return how often."""
    deadline, count = time.monotonic() + SLICE, 0
    while not count or time.monotonic() < deadline:
        await piece()
        count += 1
    return count


async def settled_cpu(callers):
    """Each gateway's CPU seconds, with the work that it defers until after its replies."""
    seconds = await asyncio.gather(*(caller.gateway.settled_cpu() for caller in callers.values()))
    return dict(zip(callers, seconds, strict=True))


async def turn(callers, workload, errors):
    """Return each caller's CPU seconds for a request or a delta. One that fails is put in `errors`."""
    figures, done = {}, {}
    before = {name: caller.gateway.cpu() for name, caller in callers.items()}
    for name, caller in callers.items():
        try:
            if workload == "paced":
                figures[name] = await caller.paced()
            else:
                piece, size = caller.work(workload)
                done[name] = size * await repeat(piece)
        except FAILURES as error:
            errors[name] = error
    after = await settled_cpu(callers)
    return figures | {name: (after[name] - before[name]) / count for name, count in done.items()}


async def take_turns(callers, workload, turns):
    """Return the figures of each turn, and what went wrong. One more turn comes first, to warm up."""
    figures, errors = [], {}
    await settled_cpu(callers)
    for _ in range(1 + turns):
        callers = {name: caller for name, caller in callers.items() if name not in errors}
        figures.append(await turn(callers, workload, errors))
    return figures[1:], errors


def summary(name, turns):
    microseconds = [turn[name] * 1e6 for turn in turns]
    multiples = [turn[name] / turn["relay"] for turn in turns]
    return {
        "median": round(median(microseconds), 2),
        "range": [round(min(microseconds), 2), round(max(microseconds), 2)],
        "turns": len(turns),
        "times_relay": round(median(multiples), 2),
        "times_relay_range": [round(min(multiples), 2), round(max(multiples), 2)],
    }


async def measure(session, gateways, route, workload, turns, results):
    """Add to `results` the figures of one workload on one route."""
    routes = {name: route for name, gateway in gateways.items() if route in gateway.adapter.routes}
    routes["relay"] = floor_route(route)
    callers = {name: Caller(session, gateways[name], each) for name, each in routes.items()}
    figures, errors = await take_turns(callers, workload, turns)
    for name in callers:
        if error := errors.get(name) or errors.get("relay"):
            results[name]["errors"][f"{workload} {route}"] = f"{type(error).__name__}: {error}"
        elif routes[name] == route:
            results[name]["cpu_us"].setdefault(workload, {})[route] = summary(name, figures)


async def run(adapters, routes, workloads, thorough):
    results = {name: {"cpu_us": {}, "errors": {}} for name in adapters}
    connector, timeout = aiohttp.TCPConnector(limit=0, keepalive_timeout=2), aiohttp.ClientTimeout(total=90)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session:
        with ExitStack() as stack:
            server = Process(UPSTREAM, "", stack)
            await server.listening()
            gateways = {}
            for name, adapter in adapters.items():
                try:
                    gateways[name], facts = await start(
                        adapter, f"http://127.0.0.1:{server.port}", stack, session
                    )
                    results[name] |= facts
                except FAILURES as error:
                    results[name]["errors"]["start"] = f"{type(error).__name__}: {error}"
            for workload in workloads:
                turns = (5 if workload == "paced" else 15) if thorough else 3
                for route in routes:
                    await measure(session, gateways, route, workload, turns, results)
            for name, gateway in gateways.items():
                results[name]["end_rss_mib"] = gateway.rss()
    return results
