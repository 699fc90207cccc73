"""Fallback, failures, silences and clients that leave."""

import asyncio
import gc
import itertools
import json
import logging
import time

import pytest

import modelwire as mw
from modelwire.gateway import create_app
from modelwire.gateway._requests.inbound import Inbound
from modelwire.testing import Cut, Fail, Stall
from tests.gateway.serving import KEY, PROTOCOLS, begin, call_directly, events_in, request_for, wait_until
from tests.protocols.decoders.reading import read
from tests.support.server import JSON, Reply, Server, error_reply

each_client = pytest.mark.parametrize("inbound", PROTOCOLS)
passed_or_translated = pytest.mark.parametrize("passes", [True, False], ids=["passed", "translated"])

CALL = mw.ToolCall("call_1", "remove", {"path": "/home/ana/project/build/old-output"})


def upstream_for(inbound, passes):
    return inbound if passes else "responses" if inbound == "chat" else "chat"


def recorded_stream(gateway, fake, protocol, reply):
    """Return the events of the fake provider's reply, for a test to play with pauses."""
    fake.script(reply)
    gateway.route(fake.model(protocol))
    fields = {"stream_options": {"include_usage": True}} if protocol == "chat" else {}
    return [frame + b"\n\n" for frame in gateway.ask(protocol, **fields).content.split(b"\n\n")[:-1]]


@each_client
@pytest.mark.parametrize("stream", [True, False])
def test_a_route_falls_back_until_a_model_has_output(gateway, fake, inbound, stream):
    fake.script(Fail("rate_limit"), Fail("overloaded", partial=""), Cut(), Fail("auth"), "Hello")
    gateway.route([*(fake.model(protocol, "failing") for protocol in PROTOCOLS), fake.model(inbound, "last")])
    response = gateway.ask(inbound, stream=stream)
    outcome = read(inbound, response.content, content_type=response.headers["content-type"])
    assert (outcome.kind, outcome.message.text) == (None, "Hello")
    assert (gateway.record().model.id, len(gateway.record().failed_models)) == ("last", 4)


@each_client
@passed_or_translated
def test_a_reply_that_is_cut_after_output_is_an_error_with_no_whole_call(gateway, fake, inbound, passes):
    fake.script(Cut(["Removing it.", CALL]), "Never asked for")
    gateway.route([fake.model(upstream_for(inbound, passes))] * 2)
    outcome = read(inbound, gateway.ask(inbound).content)
    assert (outcome.kind, outcome.message.text, outcome.message.tool_calls) == ("server", "Removing it.", ())
    assert len(fake.requests) == 1


@pytest.mark.parametrize("inbound", ["responses", "anthropic"])
def test_a_call_that_the_limit_cut_is_not_passed_on_as_done(gateway, inbound):
    half = '{"path": "/home'
    item = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "remove", "arguments": half}
    ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": [item]}
    block = {"type": "tool_use", "id": "c", "name": "remove", "input": {}}
    events = {
        "responses": [
            {"type": "response.output_item.added", "output_index": 0, "item": {**item, "arguments": ""}},
            {
                "type": "response.output_item.done",
                "output_index": 0,
                "item": {**item, "status": "incomplete"},
            },
            {"type": "response.incomplete", "response": ending},
        ],
        "anthropic": [
            {"type": "content_block_start", "index": 0, "content_block": block},
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "input_json_delta", "partial_json": half},
            },
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
            {"type": "message_stop"},
        ],
    }[inbound]
    with Server(Reply([f"data: {json.dumps(event)}\n\n" for event in events])) as server:
        gateway.route(server.model(inbound))
        shown = events_in(gateway.ask(inbound).content)
    closing = ("response.output_item.done", "content_block_stop")
    assert [event["type"] for event in shown] == [e["type"] for e in events if e["type"] not in closing]


@each_client
def test_an_overflow_is_worded_so_that_the_client_compacts_and_goes_no_further(gateway, fake, inbound):
    fake.script(Fail("context_overflow"), "Never asked for")
    gateway.route([fake.model(upstream_for(inbound, passes=False))] * 2)
    with mw.Client() as client, pytest.raises(mw.ContextOverflowError):
        client.complete(gateway.model(inbound), "Hello")
    assert len(fake.requests) == 1


def test_a_rate_limit_always_names_a_wait(gateway, fake):
    fake.script(Fail("rate_limit", retry_after=7), Fail("rate_limit"))
    gateway.route(fake.model())
    assert [gateway.ask("responses").headers["retry-after"] for _ in range(2)] == ["7", "2"]


@each_client
@passed_or_translated
def test_silences_are_filled_and_a_model_can_still_take_over(gateway, fake, inbound, passes):
    upstream = upstream_for(inbound, passes)
    usage = mw.Usage(11, 0, 0, 5)
    *opening, last = recorded_stream(gateway, fake, upstream, mw.AssistantMessage("Hello there", usage=usage))
    late_failure = Reply([0.25], then="drop")
    with Server(late_failure, Reply([*opening[:-2], 0.1, *opening[-2:], last])) as server:
        gateway.route([server.model(upstream)] * 2, keep_alive=0.02)
        fields = {"stream_options": {"include_usage": True}} if inbound == "chat" else {}
        stream = gateway.ask(inbound, **fields).content
    sign_of_life = {
        "responses": b"response.in_progress\n",
        "chat": b": keep-alive",
        "anthropic": b"event: ping",
    }
    assert stream.count(sign_of_life.get(inbound, b"\r\n")) > 1
    assert stream.count(b"event: response.created") + stream.count(b"event: message_start") <= 1
    outcome = read(inbound, stream)
    assert (outcome.kind, outcome.message.text, outcome.message.usage.input_tokens) == (
        None,
        "Hello there",
        11,
    )


@passed_or_translated
@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_cancels_the_upstream_request(gateway, stream, passes):
    with Server(Reply(then="hold")) as server:
        gateway.route([server.model(upstream_for("chat", passes))] * 2)
        connection = begin(gateway.port, *request_for("chat", stream=stream))
        wait_until(lambda: server.requests)
        connection.close()
        wait_until(lambda: not server.open)
        assert (gateway.record().outcome, len(server.requests)) == ("cancelled", 1)


def test_a_cancelled_reply_is_recorded_with_the_usage_so_far(gateway, fake):
    fake.script(Stall(mw.AssistantMessage("Hello", usage=mw.Usage(1234, 0, 0, 9))))
    gateway.route(fake.model("anthropic"))
    connection = begin(gateway.port, *request_for("chat"))
    connection.getresponse().close()
    connection.close()
    assert (gateway.record().outcome, gateway.record().usage.input_tokens) == ("cancelled", 1234)


@passed_or_translated
def test_a_client_that_does_not_read_stops_the_upstream(gateway, passes):
    chunk = f"data: {json.dumps({'choices': [{'delta': {'content': 'x' * 100_000}}]})}\n\n"
    sent = []
    endless = itertools.islice(itertools.cycle([chunk, lambda: sent.append(1)]), 4000)
    with Server(Reply(endless)) as server:
        gateway.route(server.model("chat"))
        connection = begin(gateway.port, *request_for("chat" if passes else "anthropic"))
        wait_until(lambda: sent)
        before = 0
        while before != len(sent):
            before = len(sent)
            time.sleep(0.3)
        connection.close()
        gateway.record()
    assert before < 400  # Of 2,000. The rest is what the sockets' buffers hold.


@pytest.mark.parametrize("stream", [True, False])
def test_a_server_that_ignores_whether_to_stream_still_gives_what_was_asked_for(gateway, fake, stream):
    whole = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}
    events = recorded_stream(gateway, fake, "chat", "Hello")
    with Server(Reply([json.dumps(whole)], headers=JSON) if stream else Reply(events)) as server:
        gateway.route(server.model("chat"))
        response = gateway.ask("chat", stream=stream)
    assert response.content.startswith(b"data:") == stream
    assert (
        read("chat", response.content, content_type=response.headers["content-type"]).message.text == "Hello"
    )


def test_the_log_line_says_what_happened(gateway, fake, caplog):
    caplog.set_level(logging.INFO, "modelwire.gateway")
    fake.script(Fail("overloaded"), mw.AssistantMessage("Hello", usage=mw.Usage(1000, 3000, 0, 500)))
    priced = fake.model("chat", "second", prices={"input": 2, "cache_read": 1, "output": 10})
    gateway.route({"smart": [fake.model("gemini", "first"), priced]})
    gateway.ask("anthropic", model="smart", metadata={"user_id": "ana"})
    gateway.ask("chat", model="odd\n\x1b[2Jname")
    gateway.record(2)
    cooling, first, second = (
        each.getMessage() for each in caplog.records if each.name == "modelwire.gateway"
    )
    assert cooling == "fake/first failed (overloaded), and is asked last for 5 s"
    assert first.startswith(
        "200 stop anthropic route=smart failed=fake/first:overloaded model=fake/second translated"
        " in=4000 cached=3000 out=500 cost=$0.010000 first="
    )
    assert first.endswith("adjusted=field_dropped:1")
    assert second.isprintable() and second.startswith("404 error chat error=not_found")


@passed_or_translated
@pytest.mark.parametrize("fails", [False, True])
def test_a_request_is_freed_without_the_cycle_collector(gateway, fake, passes, fails):
    """The server runs the collector seldom, so a cycle would keep many long histories in memory."""
    reply = error_reply(500) if fails else Reply(recorded_stream(gateway, fake, "chat", "Hello"))

    async def ask(server):
        app = create_app({"*": server.model("chat")}, key=KEY)
        await call_directly(app, *request_for("chat" if passes else "anthropic"))
        left = [each for each in gc.get_objects(generation=0) if type(each) is Inbound]
        await app.close()
        return left

    gc.collect(0)
    gc.disable()
    try:
        with Server(reply) as server:
            assert asyncio.run(ask(server)) == []
    finally:
        gc.enable()
