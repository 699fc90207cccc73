"""The CPU that gateways spend on each request and each streamed delta, beside a plain byte relay.

    python -m benchmarks.gateway                                            modelwire alone, quickly
    python -m benchmarks.gateway litellm tensorzero --thorough --memory     the figures to publish

It needs Linux. It installs the gateways that are named, and then moves into a network namespace that has
only loopback. There it starts an upstream, the relay and each gateway. A figure is the CPU time of the
gateway's processes. modelwire's client has a key with a budget and a rate limit, and the request log's
writes are counted. It exits with status 1 if a reply is wrong or modelwire misses a limit.

    small_json, small_stream   a one-line request and a reply of 5 deltas, 4 at once     us per request
    burst                      one stream of 2,000 deltas, all sent at once              us per delta
    paced                      200 open streams, 10 deltas a second on each              us per delta
    history                    400 KB: 401 messages and 30 tools, one request at a time  us per request
    new_history                the same, but each request begins another conversation    us per request

A route is `inbound>upstream`. The relay cannot translate, so its figure for the upstream's protocol is the
floor. A multiple is the median of those of the turns.
"""

import argparse
import asyncio
import json
import os
import socket
import sys

from benchmarks.gateway import cpu, memory
from benchmarks.gateway.adapters import GATEWAYS
from benchmarks.gateway.installing import install
from benchmarks.gateway.workloads import LIMITS, ROUTES, WORKLOADS, kind_of


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gateways", nargs="*", help=f"any of {', '.join(list(GATEWAYS)[2:])}")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--work", nargs="*", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--thorough", action="store_true", help="15 turns, or 5 of `paced`, in place of 3")
    parser.add_argument(
        "--memory",
        nargs="?",
        type=int,
        const=100_000,
        metavar="REQUESTS",
        help="measure modelwire's memory too",
    )
    parser.add_argument("--json", action="store_true", help="print every figure, with its range")
    args = parser.parse_args()
    if unknown := set(args.gateways) - GATEWAYS.keys():
        parser.error(f"no adapter for {', '.join(sorted(unknown))}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        install(args.gateways)
        again = [sys.executable, "-m", "benchmarks.gateway", *sys.argv[1:]]
        isolate = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", [*isolate, *again])

    adapters = {name: GATEWAYS[name] for name in ("relay", "modelwire", *args.gateways)}
    results = asyncio.run(cpu.run(adapters, args.routes, args.work, args.thorough))
    print(json.dumps(results, indent=1) if args.json else table(results, args.work))
    problems = list(cpu_problems(results))
    if args.memory:
        figures, misses = asyncio.run(memory.run(args.memory))
        problems += misses
        print("", *(f"{name}: {figure}" for name, figure in figures.items()), sep="\n")
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


def table(results, workloads):
    """Return Markdown: microseconds of CPU, and in brackets their multiple of the relay's."""
    rows = [["gateway", "route", *workloads, "idle MiB"], ["---", "---", *["--:"] * (len(workloads) + 1)]]
    for name, result in results.items():
        for route in ROUTES:
            figures = [result["cpu_us"].get(workload, {}).get(route) for workload in workloads]
            if any(figures):
                cells = [f"{each['median']:,.1f} ({each['times_relay']})" if each else "" for each in figures]
                rows.append([name, route, *cells, str(result["idle_rss_mib"])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def cpu_problems(results):
    for name, result in results.items():
        yield from (f"{name}, {what}: {error}" for what, error in result["errors"].items())
    for workload, by_route in results["modelwire"]["cpu_us"].items():
        for route, figure in by_route.items():
            limit = LIMITS[kind_of(route)].get(workload)
            if limit and figure["times_relay"] > limit:
                yield f"modelwire, {workload} {route}: {figure['times_relay']} times the relay, over {limit}"


if __name__ == "__main__":
    sys.exit(main())
