"""What a request is charged when it does not end as usual, and to which model."""

import json
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

import modelwire as mw
from modelwire.gateway._keys.table import add_key
from modelwire.gateway._log.totals import DAY, read_totals
from modelwire.testing import Cut, Stall
from tests.gateway.operating.rows import PRICES, bearer, logged, spent
from tests.gateway.serving import PROTOCOLS, begin, request_for, wait_until
from tests.support.server import JSON, Reply, Server

TEN_CENTS = mw.AssistantMessage("Hi.", usage=mw.Usage(10, 0, 0, 100))
LONG_TURN = {"role": "user", "content": "word " * 10_000}


def give_up(gateway, fake, request, headers):
    """Send a request, and leave as soon as the model has it."""
    before = len(fake.requests)
    with closing(begin(gateway.port, *request, headers)):
        wait_until(lambda: len(fake.requests) > before)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_budget_pays_in_full_for_a_whole_reply_that_its_client_left(gateway, fake, file, protocol):
    has_left = threading.Event()

    def slow_reply(history):
        has_left.wait(20)
        time.sleep(0.3)  # The gateway looks for clients that have left ten times a second.
        return TEN_CENTS

    fake.script(slow_reply)
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route(fake.model(protocol, prices=PRICES), db=file.name)
    give_up(gateway, fake, request_for(protocol, stream=False), headers)
    has_left.set()
    assert (gateway.record().outcome, gateway.record().estimated) == ("cancelled", False)
    assert spent(gateway, file) == pytest.approx(0.1)


def test_a_whole_reply_is_cancelled_if_no_budget_depends_on_it(gateway, fake, file):
    fake.script(Stall())
    headers = bearer(add_key(file, "ana"))
    gateway.route(fake.model(prices=PRICES), db=file.name)
    give_up(gateway, fake, request_for("chat", stream=False), headers)
    assert (gateway.record().outcome, gateway.record().estimated) == ("cancelled", True)


@pytest.mark.parametrize(
    ("read_before", "changes", "cached"),
    [
        (8000, {}, 9000),
        (0, {}, 0),
        (8000, {"messages": [{**LONG_TURN, "name": "other"}]}, 0),
        (8000, {"tools": [{"type": "function", "function": {"name": "ls"}}]}, 0),
    ],
)
def test_a_cancelled_stream_is_taken_to_hit_the_cache_that_its_conversation_uses(
    gateway, fake, file, read_before, changes, cached
):
    fake.script(mw.AssistantMessage("Hi.", usage=mw.Usage(9000 - read_before, read_before, 0, 1)), Stall())
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route(fake.model(prices={"input": 100, "cache_read": 10, "output": 0}), db=file.name)
    gateway.ask("chat", headers, messages=[LONG_TURN], prompt_cache_key="session")
    turns = [LONG_TURN, {"role": "assistant", "content": "Hi."}, {"role": "user", "content": "More."}]
    fields = {"messages": turns, "prompt_cache_key": "session", **changes}
    give_up(gateway, fake, request_for("chat", **fields), headers)

    record = gateway.record(2)
    assert record.estimated and record.usage.input_tokens > 9000
    assert record.usage.cache_read_tokens == cached
    assert record.cost == pytest.approx((record.usage.input_tokens * 100 - cached * 90) / 1e6)


def test_what_a_failed_model_used_counts_for_that_model(gateway, fake, file):
    fake.script(Cut("word " * 100), TEN_CENTS)
    first, second = (fake.model("anthropic", name, prices=PRICES) for name in "ab")
    gateway.route([first, second], db=file.name)
    assert gateway.ask("chat", stream=False).status == 200

    [row] = logged(gateway, file, 1)
    [failure] = row.failures()
    assert (row.input_tokens, row.cost, row.estimated) == (10, pytest.approx(0.1), 0)
    assert failure.cost > 0.09 and gateway.record().cost == pytest.approx(row.cost + failure.cost)
    totals = [(each.group, each.requests, each.cost) for each in read_totals(file, DAY, ["model"])]
    assert totals == [((str(first),), 0, failure.cost), ((str(second),), 1, row.cost)]
    metrics = gateway.send("/metrics", method="GET").content.decode()
    assert f'cost_dollars_total{{key="owner",model="{first}"}} {failure.cost}' in metrics


def test_a_model_that_a_route_lists_twice_is_not_counted_twice(gateway, fake, file):
    fake.script(Cut("word " * 100), TEN_CENTS)
    gateway.route([fake.model("anthropic", prices=PRICES)] * 2, db=file.name)
    assert gateway.ask("chat", stream=False).status == 200
    [row] = logged(gateway, file, 1)
    assert row.cost == pytest.approx(0.1)
    assert 0.19 < read_totals(file, DAY)[0].cost == pytest.approx(gateway.record().cost)


def test_searches_are_charged_when_some_tokens_have_no_price(gateway, file):
    usage = {"cache_read_input_tokens": 100, "server_tool_use": {"web_search_requests": 20}}
    usage |= {"input_tokens": 10, "output_tokens": 100}
    reply = {"type": "message", "content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}
    with Server(Reply([json.dumps({**reply, "usage": usage})], headers=JSON)) as server:
        model = replace(server.model("anthropic"), prices={**PRICES, "web_search": 10})
        gateway.route(model, db=file.name)
        gateway.ask("anthropic", bearer(add_key(file, "ana", budget=1000)), stream=False)
    assert gateway.record().cost is None
    assert spent(gateway, file) == pytest.approx(0.1 + 0.2)
