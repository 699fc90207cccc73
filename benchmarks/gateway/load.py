"""The requests that are sent to a gateway. Every reply is checked."""

import asyncio
import json
import re
from functools import partial
from random import getrandbits

import aiohttp

from benchmarks.gateway.processes import BadReply, Process
from benchmarks.gateway.workloads import (
    AT_ONCE,
    BURST,
    PACED,
    PATHS,
    ROUNDS_OF_HISTORY,
    SMALL,
    STREAMS,
    WORDS,
)


def agent_history(protocol):
    """Rounds of question, tool call, result and answer. Each holds 5 marks."""

    def text(n, size):
        return "@#@" + (f'Line {n}: the "quick" brown fox jumps over the lazy dog, caf\u00e9.\n' * 50)[:size]

    names = ("content", "path", "mode", "pattern", "note")
    properties = {name: {"type": "string", "description": f"The {name} for this call."} for name in names}
    schema = {"type": "object", "required": ["content"], "properties": properties}
    tools = [{"name": f"tool_{n}", "description": "Does a thing to a file. " * 8} for n in range(30)]
    messages = []
    for n in range(ROUNDS_OF_HISTORY):
        id, name, arguments = f"call_{n}", f"tool_{n % 30}", {"path": f"f{n}.py", "content": text(n, 300)}
        messages.append({"role": "user", "content": text(n, 400)})
        if protocol == "chat":
            call = {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            messages.append({"role": "assistant", "content": text(n, 200), "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": id, "content": text(n, 1900)})
        else:
            call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": id, "content": text(n, 1900)}
            messages.append({"role": "assistant", "content": [{"type": "text", "text": text(n, 200)}, call]})
            messages.append({"role": "user", "content": [result]})
        messages.append({"role": "assistant", "content": text(n, 500)})
    if protocol == "chat":
        return messages, [{"type": "function", "function": {**tool, "parameters": schema}} for tool in tools]
    return messages, [{**tool, "input_schema": schema} for tool in tools]


FAILURES = (BadReply, aiohttp.ClientError, OSError)


class Caller:
    """The load on one route of one gateway."""

    def __init__(self, session, gateway, route):
        self.session, self.gateway, self.seen = session, gateway, 0
        self.inbound, outbound = route.split(">")
        adapter = gateway.adapter
        self.url = f"http://127.0.0.1:{gateway.port}{adapter.prefix}{PATHS[self.inbound]}"
        self.model, self.word = adapter.models[outbound], WORDS[outbound].encode()
        self.headers = {"content-type": "application/json", "authorization": f"Bearer {gateway.key}"}
        if self.inbound == "messages":
            self.headers["anthropic-version"] = "2023-06-01"

    def body(self, deltas, stream=True, history=False):
        messages, tools = agent_history(self.inbound) if history else ([], [])
        messages.append({"role": "user", "content": f"@@{deltas}:{5 * ROUNDS_OF_HISTORY * history}@@"})
        body = {"model": self.model, "max_tokens": 4096, "stream": stream, "messages": messages}
        if tools:
            body["tools"] = tools
        if stream and self.inbound == "chat":
            body["stream_options"] = {"include_usage": True}
        return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()

    async def call(self, body, words):
        pieces = []
        async with self.session.post(self.url, data=body, headers=self.headers) as response:
            async for data in response.content.iter_any():
                pieces.append(data)
                self.seen += data.count(self.word)
        for name, value in self.gateway.adapter.expects.items():
            if response.headers.get(name) != value:
                raise BadReply(f"{name} is {response.headers.get(name)!r}, not {value!r}")
        reply = b"".join(pieces)
        ending = rb'"finish_reason": ?"stop"' if self.inbound == "chat" else rb'"stop_reason": ?"end_turn"'
        if response.status != 200 or reply.count(self.word) != words or not re.search(ending, reply):
            found = f"status {response.status}, {reply.count(self.word)} of {words} words"
            raise BadReply(f"{found}: {reply[-300:]!r}; log: {self.gateway.log()}")

    async def control(self, verb):
        async with self.session.post(f"{self.gateway.upstream}/control/{verb}") as response:
            return await response.json()

    async def paced(self):
        """Only the steady state counts, and not the opening or closing of the streams."""
        body = self.body(0)
        calls = asyncio.gather(*(self.call(body, PACED + 1) for _ in range(STREAMS)))
        try:
            while await self.control("count") < STREAMS and not calls.done():
                await asyncio.sleep(0.05)
            before, seen = await self.gateway.settled_cpu(), self.seen
            await self.control("pace")
            spent, count = await self.gateway.settled_cpu() - before, self.seen - seen
        finally:
            await self.control("release")
            await calls
        if count < 0.8 * STREAMS * PACED:
            raise BadReply(f"only {count} of {STREAMS * PACED} deltas arrived while the streams were open")
        return spent / count

    def work(self, workload):
        """Return a function that does the least piece of a workload, and the requests or deltas in that."""
        if workload == "burst":
            return partial(self.call, self.body(BURST), BURST), BURST
        if workload == "history":
            return partial(self.call, self.body(SMALL, history=True), SMALL), 1
        if workload == "new_history":
            body = self.body(SMALL, history=True)
            return lambda: self.call(body.replace(b"Line 0", b"%x" % getrandbits(64), 1), SMALL), 1
        body = self.body(SMALL, stream=workload == "small_stream")
        return lambda: asyncio.gather(*(self.call(body, SMALL) for _ in range(AT_ONCE))), AT_ONCE


async def start(adapter, upstream, stack, session):
    gateway = Process(adapter, upstream, stack)
    await gateway.listening()
    first = Caller(session, gateway, adapter.routes[0])
    await first.call(first.body(SMALL, stream=False), SMALL)
    return gateway, {"first_reply_cpu_s": round(gateway.cpu(), 3), "idle_rss_mib": gateway.rss()}
