"""An operation of the caller's own, and a credential of another kind, get all that the client offers."""

import asyncio
import threading
from hashlib import sha256

import pytest
from msgspec import structs

import modelwire as mw
from modelwire._auth import kinds
from modelwire._auth.credential import CallFunction, with_key
from modelwire._client.exchange.operation import Operation
from modelwire._protocols.headers import base_headers
from tests.client.drivers import HELLO, KEY, NO_WAIT, on_async_transports, on_each_transport, run
from tests.support.server import Server, error_reply


class Relay:
    """A reader whose events are the raw chunks, and whose result is their size."""

    finished = settled = False
    adjustments = ()

    def __init__(self, head):
        self.events, self.progress, self.has_output = [], 0, False

    def feed(self, data):
        self.events.append(data)
        self.progress += len(data)
        self.has_output = True

    def end(self):
        return self.progress

    def message(self, stop_reason, error=None):
        return None


@on_async_transports
def test_a_ready_body_is_sent_and_its_raw_answer_is_relayed(transport):
    async def relay(provider):
        operation = Operation(
            name="reply",
            provider=provider,
            model=None,
            url=provider.url("chat/completions"),
            headers=base_headers(provider),
            content=b'{"as":  "it came"}',
            new_reader=Relay,
        )
        async with mw.AsyncClient(transport=transport) as client, client._start(operation) as driver:
            while batch := await driver.next_events():
                events.extend(batch)
            return await driver.run()

    events = []
    with Server(error_reply(500, headers=NO_WAIT), HELLO) as server:
        size = asyncio.run(relay(server.provider(api_key=KEY)))
    body, request = "".join(HELLO.chunks).encode(), server.requests[-1]
    assert (type(events[0]), b"".join(events[1:]), size) == (mw.Retry, body, len(body))
    assert (request.content, request.headers["authorization"]) == (b'{"as":  "it came"}', f"Bearer {KEY}")


@on_each_transport
def test_a_credential_signs_each_attempt_and_blocks_no_event_loop(transport, monkeypatch):
    threads = []

    def refresh():
        threads.append(threading.current_thread())
        return f"token-{len(threads)}"

    class Signer:
        def __init__(self, provider):
            pass

        def authorize(self, request):
            token = yield CallFunction(refresh)
            digest = sha256(request.url.encode() + request.content).hexdigest()
            return structs.replace(
                request, headers={**with_key(request.headers, None), "x-signature": f"{token}:{digest}"}
            )

        def renew(self, fault):
            yield from ()
            return len(threads) < 2

    monkeypatch.setitem(kinds._KINDS, "api_key", Signer)
    with Server(lambda request: error_reply(403, request.headers["x-signature"])) as server:
        error = run(transport, server.model()).error
    digest = sha256((server.url + server.requests[0].path).encode() + server.requests[0].content).hexdigest()
    assert [sent.headers["x-signature"] for sent in server.requests] == [
        f"token-{n}:{digest}" for n in (1, 2)
    ]
    assert digest not in str(error)
    assert (threading.main_thread() in threads) == (transport == "sync")


def test_the_refusal_of_a_body_that_is_not_json_is_an_ordinary_error():
    with Server(error_reply(400, "Not JSON.")) as server, mw.Client() as client:
        where = {"provider": server.provider(), "model": None, "url": server.url, "headers": {}}
        operation = Operation(name="reply", content=b"{", new_reader=Relay, **where)
        with pytest.raises(mw.InvalidRequestError, match=r"^test failed .*Not JSON"):
            client._start(operation).run()
