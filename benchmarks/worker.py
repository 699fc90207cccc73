"""One contender's turn at one piece of work, in its own process. Prints what it measured as JSON."""

import asyncio
import inspect
import json
import os
import resource
import statistics
import sys
import time
from importlib import import_module

from benchmarks import histories

ENOUGH_SECONDS = 1.0
MOST_RUNS = 9


async def sent(send):
    size = send()
    return await size if inspect.isawaitable(size) else size


async def measure(client, protocol, url, size, messages, streams):
    connect = import_module(f"benchmarks.clients.{client}").connect
    root = "/".join(url.split("/")[:3])
    warm_up = connect(protocol, f"{root}/text/10/v1", None)
    await sent(warm_up)  # Lazy imports are not this work's cost.
    send = connect(protocol, url, (histories.TOOLS, histories.rounds(messages)) if messages else None)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    times = []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS:
        start = time.process_time()
        sizes = await asyncio.gather(*(sent(send) for _ in range(streams)))
        times.append(time.process_time() - start)
        if sizes != [size] * streams:
            sys.exit(f"{client} gave {set(sizes)} characters, not {size}")
    growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(json.dumps({"seconds": statistics.median(times), "mib": growth}), flush=True)
    os._exit(0)  # Some contenders complain of their open connections.


if __name__ == "__main__":
    asyncio.run(measure(**json.loads(sys.argv[1])))
