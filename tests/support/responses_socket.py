"""A loopback Responses server that speaks HTTP and WebSocket on one port.

As with `store: false`, a socket remembers only its own last response, and forgets it after an error. Every
request is logged with the whole context that the model would have seen.
"""

import asyncio
import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from aiohttp import WSMsgType, web

import modelwire as mw

DROP, HOLD = "drop", "hold"
"""Steps of a script, beside events and numbers of seconds: cut the connection, or say no more."""

PLAN_REFUSES = {
    *("background", "conversation", "max_output_tokens", "max_tool_calls", "metadata", "moderation"),
    *("multi_agent", "prompt", "prompt_cache_retention", "safety_identifier", "temperature", "top_logprobs"),
    *("top_p", "truncation", "user", "prompt_cache_options"),
}


@dataclass
class Received:
    socket: int | None
    """The number of the connection, from 1. None over HTTP."""
    headers: dict
    body: dict
    size: int
    context: dict | None = None
    """The request with its parent's input and output put back. None if the parent is not known."""

    @property
    def route(self):
        if self.socket is None:
            return "http"
        return f"{'incremental' if 'previous_response_id' in self.body else 'full'} {self.socket}"


@dataclass
class Reply:
    """`items` names each item of the output. `edit` turns the usual events into the steps to play."""

    items: tuple = ("text",)
    edit: object = list
    text: str = "Hello there."


def error(status, code, message="Refused.", **fields):
    detail = {"type": "invalid_request_error", "code": code, "message": message, **fields}
    return {"type": "error", "status": status, "error": detail}


def until(kind, *then):
    """An edit that plays the events up to the first of this kind, and `then`."""
    return lambda events: [*events[: [event["type"] for event in events].index(kind) + 1], *then]


def as_the_model_sees(body):
    """A request without what only concerns its transport, or the books that the server keeps on items."""
    seen = {
        name: value for name, value in body.items() if name not in ("type", "stream", "previous_response_id")
    }
    seen["input"] = json.loads(json.dumps(body["input"]), object_hook=_without_bookkeeping)
    return seen


def _without_bookkeeping(value):
    if "encrypted_content" in value:  # Each event encrypts the same reasoning anew.
        value["encrypted_content"] = value["encrypted_content"].partition("/")[0]
    return {name: field for name, field in value.items() if name not in ("logprobs", "caller")}


class ResponsesServer:
    def __init__(self, tls=None):
        self.reset()
        self._tls = tls
        self._ids = count(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start())

    def reset(self):
        self.received = []
        self.handshakes = []
        self.replies = deque()
        self.open = {}
        self.upgrade = None
        """A status, or HOLD, to answer handshakes with in place of upgrading."""
        self.accepts = lambda key: True
        self.models = []
        self.recording = None
        """Bytes to answer HTTP requests with, in place of a reply of our own."""
        self.plan = False
        """Enforce the rules of the ChatGPT path, and send no content type, as it does."""

    def model(self, id="gpt-test", **overrides):
        settings = {"api_key": "sk-test-SECRET0123456789abcdef", "switches": {"supports_websocket": True}}
        return mw.Provider("loop", protocol="responses", base_url=self.url, **settings | overrides).model(id)

    @property
    def routes(self):
        return [request.route for request in self.received]

    def wait(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the server never saw it"
            time.sleep(0.002)

    def close_sockets(self):
        """Returns once each client has answered the closing frame, and so knows."""
        for socket in list(self.open.values()):
            with suppress(ConnectionError):  # aiohttp's own `close` would not wait for that answer.
                self._run(socket.send_frame((1000).to_bytes(2), WSMsgType.CLOSE))
        self.wait(lambda: not self.open)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(
            [
                web.post("/v1/responses", self._post),
                web.get("/v1/models", self._list),
                web.get("/{path:.*}", self._upgrade),
            ]
        )
        app.on_response_prepare.append(self._untype)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _untype(self, request, reply):
        if self.plan and reply.content_type == "text/event-stream":
            del reply.headers["content-type"]

    def _unauthorized(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        return None if self.accepts(key) else web.json_response({"detail": f"Bad key {key}."}, status=401)

    async def _list(self, request):
        refusal = self._unauthorized(request)
        return web.json_response({"models": self.models}) if refusal is None else refusal

    async def _post(self, request):
        raw = await request.read()
        if (refusal := self._unauthorized(request)) is not None:
            return refusal
        steps, _ = self._respond(Received(None, _headers(request), json.loads(raw), len(raw)), {})
        if isinstance(steps[0], dict) and "status" in steps[0]:
            return web.json_response({"error": steps[0]["error"]}, status=steps[0]["status"])
        reply = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await reply.prepare(request)
        if self.recording:
            await reply.write(self.recording)
            return reply
        with suppress(ConnectionError):
            await _play(steps, request, lambda text: reply.write(f"data: {text}\n\n".encode()))
        return reply

    async def _upgrade(self, request):
        self.handshakes.append(_headers(request))
        number, opened = len(self.handshakes), self.open
        if self.upgrade == HOLD:
            await asyncio.Future()
        if self.upgrade or request.path != "/v1/responses":
            return web.Response(status=self.upgrade or 404, headers={"location": f"{self.url}/moved"})
        if (refusal := self._unauthorized(request)) is not None:
            return refusal
        socket = opened[number] = web.WebSocketResponse(compress=False, max_msg_size=0)
        received, held, playing = self.received, {}, None
        try:
            await socket.prepare(request)
            async for message in socket:
                assert message.type == WSMsgType.TEXT
                if playing:  # Requests run in order.
                    await playing
                if received is self.received:
                    size = len(message.data.encode())
                    asked = Received(number, _headers(request), json.loads(message.data), size)
                    steps, held = self._respond(asked, held)
                    playing = asyncio.create_task(_play(steps, request, socket.send_str))
        finally:
            del opened[number]
            if playing:
                playing.cancel()
        return socket

    def _respond(self, request, held):
        """The steps to play, and what the socket holds afterwards."""
        body, parent = request.body, request.body.get("previous_response_id")
        if parent is None or parent in held:
            request.context = as_the_model_sees({**body, "input": [*held.get(parent, ()), *body["input"]]})
        self.received.append(request)
        if request.context is None:
            return [error(400, "previous_response_not_found", param="previous_response_id")], {}
        if request.socket and (
            body.get("type") != "response.create" or {"stream", "background"} & body.keys()
        ):
            return [error(400, "invalid_frame")], {}
        if self.plan and (field := _refused_by_plan(body)):
            return [error(400, "subscription_sharing_unsupported_capability", param=field)], {}

        reply = self.replies.popleft() if self.replies else Reply()
        kinds = () if body.get("generate") is False else reply.items
        output = [self._item(kind, reply.text, body) for kind in kinds]
        id = f"resp_{next(self._ids)}"
        steps = reply.edit(_events(id, body["model"], output))
        done = any(isinstance(step, dict) and step.get("type") == "response.completed" for step in steps)
        return steps, {id: [*request.context["input"], *output]} if done else {}

    def _item(self, kind, text, body):
        n = next(self._ids)
        if kind == "text":
            part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
            item = {"type": "message", "id": f"msg_{n}", "role": "assistant", "phase": "final_answer"}
            return {**item, "status": "completed", "content": [part]}
        if kind == "call":
            item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": "read_file"}
            spaces = [tool["name"] for tool in body.get("tools", ()) if tool["type"] == "namespace"]
            item |= {"namespace": spaces[0]} if spaces else {}
            return {
                **item,
                "status": "completed",
                "arguments": '{ "path": "é.txt" }',
                "caller": {"type": "direct"},
            }
        if kind == "shell":
            action = {"type": "exec", "command": ["ls"], "env": {}}
            return {"type": "local_shell_call", "id": f"lsh_{n}", "call_id": f"call_{n}", "action": action}
        item = {"type": "reasoning", "id": f"rs_{n}", "summary": [{"type": "summary_text", "text": "Hm."}]}
        return {"reasoning": {**item, "encrypted_content": f"sealed{n}/final"}, "unsealed reasoning": item}[
            kind
        ]


def _headers(request):
    return {name.lower(): value for name, value in request.headers.items()}


def _refused_by_plan(body):
    broken = {
        **{name: name in body for name in PLAN_REFUSES},
        "store": body.get("store") is not False,
        "tools": any(tool["type"] == "function" for tool in body.get("tools", ())),
        "input": "prompt_cache_breakpoint" in json.dumps(body["input"])
        or any(
            item.get("role") == "system"
            or item.get("type") == "configuration_update"
            or (item.get("type") == "function_call" and body.get("tools") and "namespace" not in item)
            for item in body["input"]
        ),
    }
    return next((name for name, is_broken in broken.items() if is_broken), None)


def _events(id, model, output):
    response = {"id": id, "object": "response", "created_at": 0, "model": model, "output": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "in_progress"}
    events = [{"type": "response.created", "response": response}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {name: value for name, value in {"content": [], "arguments": ""}.items() if name in item}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if item["type"] == "message":
            text = item["content"][0]["text"]
            at |= {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
            events += [{**at, "delta": text[:5]}, {**at, "delta": text[5:]}]
        elif item["type"] == "function_call":
            events.append(
                {"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}
            )
        streamed = json.loads(json.dumps(item).replace("/final", "/streamed"))
        events.append({"type": "response.output_item.done", "output_index": index, "item": streamed})
    usage = {"input_tokens": 9, "output_tokens": 3, "total_tokens": 12} if output else None
    final = {**response, "status": "completed", "output": output, "usage": usage}
    events.append({"type": "response.completed", "response": final})
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


async def _play(steps, request, send):
    with suppress(ConnectionError):
        for step in steps:
            if step == DROP:
                request.transport.close()
            elif step == HOLD:
                await asyncio.Future()
            elif isinstance(step, float):
                await asyncio.sleep(step)
            elif callable(step):
                await asyncio.to_thread(step)
            else:
                await send(step if isinstance(step, str) else json.dumps(step))
