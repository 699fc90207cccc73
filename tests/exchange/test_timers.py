import asyncio
import socket
import time
from contextlib import ExitStack
from itertools import repeat

import httpx2
import pytest

import modelwire as mw
from tests.exchange.drivers import (
    DONE,
    HEARTBEAT,
    HELLO,
    STOP,
    on_async_transports,
    on_each_transport,
    run,
    run_all,
    text,
)
from tests.support.server import JSON, Reply, Server, eventually

SHORT = 0.5
LONG = 30
SOON = 10
"""Far more than a short timer takes on a busy machine, and far less than a long one."""


def only(timer):
    return mw.Timeouts(
        **{"connect": LONG, "first_event": LONG, "idle": LONG, "byte_idle": LONG, timer: SHORT}
    )


def beating(beat):
    return [beat, 0.02] * 1000


@on_each_transport
@pytest.mark.parametrize(
    ("timer", "reply"),
    [
        ("first_event", Reply(status=None, then="hold")),
        ("first_event", Reply(then="hold")),
        ("first_event", Reply(beating(HEARTBEAT))),
        ("idle", Reply([text("Hel")], then="hold")),
        ("idle", Reply([text("Hel"), *beating(HEARTBEAT)])),
        ("idle", Reply([text("Hel"), *beating(text(""))])),
        ("byte_idle", Reply(status=None, then="hold")),
        ("byte_idle", Reply([text("Hel"), HEARTBEAT], then="hold")),
    ],
)
def test_each_timer_fires_by_itself_on_a_connection_that_was_used_before(transport, timer, reply):
    with Server(HELLO, reply) as server:
        _, outcome = run_all(transport, [server.model()] * 2, timeouts=only(timer), retries=0)
        assert eventually(lambda: not server.open)
    assert isinstance(outcome.error, mw.ModelTimeoutError)
    assert outcome.error.code == timer
    assert SHORT <= outcome.seconds < SOON
    assert server.connections == 1


@on_each_transport
@pytest.mark.parametrize("timer", ["connect", "first_event"])
def test_a_connection_that_is_never_accepted_times_out(transport, timer):
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        for _ in range(3):  # With its backlog full, a listener ignores new connections.
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(listener.getsockname())
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        model = mw.Provider("test", protocol="chat", base_url=url).model("m")
        outcome = run(transport, model, timeouts=only(timer), retries=0)
    assert (outcome.error.kind, outcome.error.code) == ("timeout", timer)
    assert outcome.seconds < SOON


@on_each_transport
@pytest.mark.parametrize(
    ("timeouts", "chunks"),
    [
        (mw.Timeouts(idle=1), [1.3, text("Hello")]),
        (mw.Timeouts(first_event=1), [text("Hel"), 1.3, text("lo")]),
        (mw.Timeouts(byte_idle=1), [*[HEARTBEAT, 0.1] * 13, text("Hello")]),
        (mw.Timeouts(connect=0, first_event=None, idle=-1, byte_idle=0), [0.1, text("Hel"), 0.1, text("lo")]),
    ],
)
def test_a_timer_leaves_other_waits_alone(transport, timeouts, chunks):
    with Server(Reply([*chunks, STOP, DONE])) as server:
        outcome = run(transport, server.model(), timeouts=timeouts, retries=0)
    assert (outcome.error, outcome.message.text) == (None, "Hello")


@on_each_transport
def test_a_flood_of_heartbeats_is_not_progress(transport):
    with Server(Reply(repeat(HEARTBEAT))) as server:
        outcome = run(transport, server.model(), timeouts=only("first_event"), retries=0)
    assert outcome.error.code == "first_event"


@on_each_transport
def test_a_slow_consumer_trips_no_timer_but_a_silent_server_still_does(transport):
    timeouts = mw.Timeouts(first_event=1, idle=1, byte_idle=1)
    with Server(Reply([text("Hel"), 1.3, text("lo")], then="hold")) as server:
        outcome = run(
            transport, server.model(), timeouts=timeouts, each=lambda _, event: 1.2 * (event.text == "Hel")
        )
    assert (outcome.error.kind, outcome.message.text) == ("timeout", "Hello")


@on_async_transports
def test_a_loop_that_another_task_held_up_trips_no_timer(transport):
    def hold_up(stream, event):
        if event == mw.TextDelta(0, "Hel"):
            asyncio.get_running_loop().call_later(0.01, time.sleep, 0.8)

    with Server(Reply([text("Hel"), 0.1, HEARTBEAT, text("lo"), STOP, DONE])) as server:
        outcome = run(transport, server.model(), timeouts=mw.Timeouts(idle=0.5), each=hold_up)
    assert (outcome.error, outcome.message.text) == (None, "Hello")


def test_a_loop_that_is_busy_with_other_streams_does_not_trip_the_connect_timer():
    def keep_busy(turns):
        time.sleep(0.15)
        if turns:
            asyncio.get_running_loop().call_soon(keep_busy, turns - 1)

    with Server(HELLO) as server:
        settings = {"timeouts": mw.Timeouts(connect=0.1), "retries": 0}
        outcome = run("aiohttp", server.model(), begin=lambda _: keep_busy(8), **settings)
    assert (outcome.error, outcome.message.text) == (None, "Hello")


@on_each_transport
@pytest.mark.parametrize(
    ("chunks", "least", "most"),
    [
        ([STOP, DONE], 0, 1.5),
        ([STOP, DONE, *beating(HEARTBEAT)], 0, 1.5),
        ([STOP, *beating(HEARTBEAT)], 2, SOON),
    ],
)
def test_a_server_that_lingers_after_the_end_is_left(transport, chunks, least, most):
    with Server(HELLO, Reply([text("Hello"), *chunks], then="hold")) as server:
        _, outcome = run_all(transport, [server.model()] * 2)
    assert outcome.message.stop_reason == "stop"
    assert least <= outcome.seconds < most


@on_each_transport
def test_an_error_whose_body_never_ends_keeps_its_status(transport):
    with Server(Reply(['{"error": {"message": "No."}}'], 401, JSON, then="hold")) as server:
        error = run(transport, server.model(), timeouts=only("first_event")).error
    assert (error.kind, error.status) == ("auth", 401)


@pytest.mark.parametrize(
    ("timer", "reply"),
    [("first_event", Reply(status=None, then="hold")), ("idle", Reply([text("Hel"), *beating(HEARTBEAT)]))],
)
def test_timers_fire_through_the_callers_own_http_client(timer, reply):
    with Server(HELLO, reply) as server, httpx2.Client() as http:
        _, outcome = run_all("sync", [server.model()] * 2, timeouts=only(timer), retries=0, http_client=http)
    assert outcome.error.code == timer
    assert outcome.seconds < SOON
