"""Budgets and rate limits: at one gateway, and shared between workers through either database."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import modelwire as mw
from modelwire._client.operations.reply import build_for_sending
from modelwire.gateway._keys import account, directory, ledger, spend
from modelwire.gateway._keys.access import Access
from modelwire.gateway._keys.ledger import Ledger
from modelwire.gateway._keys.pricing import most_cost
from modelwire.gateway._keys.spend import Share, save_shares, spending
from modelwire.gateway._keys.table import add_key, change_key, list_keys
from modelwire.gateway._refusal import Refusal
from modelwire.testing import Cut, Fail, Stall
from tests.gateway.operating.rows import PRICES, bearer, spent
from tests.gateway.serving import PROTOCOLS, begin, request_for, wait_until

TEN_CENTS = mw.AssistantMessage("Hi.", usage=mw.Usage(10, 0, 0, 100))
DECEMBER = 1_798_675_200.0


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(ledger, "REPORT_EVERY", 0.02)
    monkeypatch.setattr(directory, "TRUSTED_FOR", 0)
    monkeypatch.setattr(account, "_ASK_AGAIN_AFTER", 0.02)
    monkeypatch.setattr(account, "_LOOK_AGAIN_AFTER", 0.005)


def key_with(database, **limits):
    add_key(database, "ana", **limits)
    return list_keys(database)[0]


def test_a_spent_budget_refuses_until_it_is_raised(gateway, fake, location, database):
    fake.script(lambda history: TEN_CENTS)
    headers = bearer(add_key(database, "ana", budget=0.25))
    gateway.route(fake.model(prices=PRICES), db=location)
    replies = [gateway.ask("chat", headers) for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429]
    assert "has spent its budget of $0.25" in replies[-1].json()["error"]["message"]
    assert replies[-1].headers["x-should-retry"] == "false"

    change_key(database, "ana", budget=1000)
    assert gateway.ask("chat", headers, max_tokens=100).status == 200
    change_key(database, "ana", budget=0.3)  # The worker holds spare money now, and must not use it.
    assert gateway.ask("chat", headers, max_tokens=100).status == 429
    assert spent(gateway, database, 6) == pytest.approx(0.4)

    gateway.route(fake.model(prices=PRICES), db=location)
    assert gateway.ask("chat", headers).status == 429


def test_concurrent_requests_pass_a_budget_by_at_most_one(gateway, fake, location, database):
    fake.script(lambda history: TEN_CENTS)
    headers = bearer(add_key(database, "ana", budget=0.55))
    gateway.route(fake.model(prices=PRICES), db=location)
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(lambda _: gateway.ask("chat", headers, max_tokens=200).status, range(20)))
    assert (statuses.count(200), statuses.count(429), len(fake.requests)) == (6, 14, 6)
    assert spent(gateway, database, 20) == pytest.approx(0.6)


@pytest.mark.parametrize("seed", range(3))
def test_workers_share_a_budget(database, seed):
    key, chance, costs = key_with(database, budget=10), random.Random(seed), []

    async def use(worker):
        while True:
            own, most = worker.account_of(key), chance.choice([0.05, 0.2, 0.5])
            try:
                await own.reserve(key, most)
            except Refusal as refusal:
                return refusal.kind
            await asyncio.sleep(chance.random() / 200)
            costs.append(most * chance.choice([0.3, 1, 1]))
            own.settle(most, costs[-1])
            worker.watch(own)

    async def main():
        workers = [Ledger(database, Access()) for _ in range(4)]
        assert set(await asyncio.gather(*map(use, workers * 5))) == {"quota"}
        for worker in workers:
            await worker.close()

    asyncio.run(main())
    assert 10 <= round(sum(costs), 9) <= 10.5
    assert spending(database)[key.id] == pytest.approx(sum(costs))


def test_workers_share_a_rate_limit(database, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: DECEMBER)
    key, admitted = key_with(database, rate_limit=100), []

    async def use(worker):
        for _ in range(60):
            try:
                await worker.account_of(key).admit(key)
                admitted.append(worker)
            except Refusal:
                await asyncio.sleep(0.005)

    async def main():
        workers = [Ledger(database, Access()) for _ in range(3)]
        await asyncio.gather(*map(use, workers * 2))
        for worker in workers:
            await worker.close()

    asyncio.run(main())
    assert len(admitted) == 100


def test_most_requests_need_no_write(file, monkeypatch):
    key, writes, write = key_with(file, budget=1000, rate_limit=10**6), [], file.write
    monkeypatch.setattr(file, "write", lambda work: writes.append(work) or write(work))
    monkeypatch.setattr(ledger, "REPORT_EVERY", 100)

    async def main():
        worker = Ledger(file, Access())
        for _ in range(1000):
            own = worker.account_of(key)
            await own.admit(key)
            await own.reserve(key, 0.1)
            own.settle(0.1, 0.01)
        await worker.close()

    asyncio.run(main())
    assert len(writes) < 20


def test_spare_money_granted_just_before_a_cut_is_not_used(file, monkeypatch):
    key, write = key_with(file, budget=1000), file.write

    async def main():
        own, loop = Ledger(file, Access()).account_of(key), asyncio.get_running_loop()

        def write_and_then_cut(work):
            monkeypatch.undo()
            result = write(work)
            change_key(file, "ana", budget=0.5)
            loop.call_soon_threadsafe(own._catch_up, list_keys(file)[0])
            return result

        monkeypatch.setattr(file, "write", write_and_then_cut)
        await own.reserve(key, 1)
        own.settle(1, 1)
        with pytest.raises(Refusal, match="has spent its budget"):
            await own.reserve(list_keys(file)[0], 1)

    asyncio.run(main())


def test_what_a_dead_worker_held_counts_as_spent(database, monkeypatch):
    monkeypatch.setattr(account, "MOST_QUEUED_SECONDS", 0.05)
    key = key_with(database, budget=1)
    held = Share(key.id, spend.this_month(), "killed", 2, time.time(), 0.25, 0.75, 0, 0)
    late = held._replace(sequence=1, held=0)
    for share in (held, late):
        database.write(lambda transaction, share=share: save_shares(transaction, [share]))

    async def refusal():
        with pytest.raises(Refusal) as raised:
            await Ledger(database, Access()).account_of(key).reserve(key, 0.01)
        return raised.value.kind

    assert (asyncio.run(refusal()), spending(database)[key.id]) == ("rate_limit", 0.25)
    monkeypatch.setattr(spend, "SILENT_SECONDS", 0)
    assert (asyncio.run(refusal()), spending(database)[key.id]) == ("quota", 1)


@pytest.mark.parametrize(("monthly", "status"), [(True, 200), (False, 429)])
def test_only_a_monthly_budget_starts_again(gateway, fake, location, database, monkeypatch, monthly, status):
    fake.script(lambda history: TEN_CENTS)
    headers = bearer(add_key(database, "ana", budget=0.05, monthly=monthly))
    gateway.route(fake.model(prices=PRICES), db=location)
    monkeypatch.setattr(time, "time", lambda: DECEMBER)
    assert [gateway.ask("chat", headers).status for _ in range(2)] == [200, 429]
    monkeypatch.setattr(time, "time", lambda: DECEMBER + 2 * 86400)
    assert gateway.ask("chat", headers).status == status


@pytest.mark.parametrize("upstream", PROTOCOLS)
@pytest.mark.parametrize("inbound", ["chat", "anthropic"])
def test_a_cancelled_stream_is_charged(gateway, fake, file, inbound, upstream):
    fake.script(Stall("word " * 200))
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route(fake.model(upstream, prices={"input": 100, "output": 1000}), db=file.name)
    connection = begin(gateway.port, *request_for(inbound, text="word " * 1000), headers)
    response, seen = connection.getresponse(), b""
    while seen.count(b"word") < 199:
        seen += response.read1()
    response.close()
    connection.close()

    record = gateway.record()
    assert (record.outcome, record.estimated) == ("cancelled", True)
    assert 900 < record.usage.input_tokens < 1400 and 180 < record.usage.output_tokens < 300
    assert 0.27 < record.cost == pytest.approx(spent(gateway, file))


def test_a_request_given_up_before_any_output_pays_for_its_prompt(gateway, fake, file):
    fake.script(Stall())
    headers = bearer(add_key(file, "ana"))
    gateway.route(fake.model(prices={"input": 100, "output": 1000}), db=file.name)
    connection = begin(gateway.port, *request_for("chat", text="word " * 1000), headers)
    wait_until(lambda: fake.requests)
    connection.close()
    assert 0.09 < spent(gateway, file) < 0.14


def test_each_attempt_that_used_tokens_is_charged(gateway, fake, file):
    fake.script(Fail("server"), Cut("word " * 100), TEN_CENTS)
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route([fake.model("anthropic", name, prices=PRICES) for name in "abc"], db=file.name)
    assert gateway.ask("chat", headers, stream=False).status == 200
    assert 0.19 < gateway.record().cost == pytest.approx(spent(gateway, file))
    assert gateway.record().cost < 0.25


def test_a_key_with_a_budget_cannot_use_a_model_with_no_price(gateway, fake, file):
    fake.script(lambda history: TEN_CENTS)
    headers = bearer(add_key(file, "ana", budget=1000))
    unpriced, priced = fake.model("chat", "unpriced"), fake.model("chat", "priced", prices=PRICES)
    free = fake.model("chat", "free", prices={"input": 0, "output": 0})
    gateway.route({"unpriced": unpriced, "both": [unpriced, priced], "free": free}, db=file.name)

    refused = gateway.ask("chat", headers, model="unpriced")
    assert refused.status == 403 and "knows no price" in refused.json()["error"]["message"]
    assert gateway.ask("chat", headers, model="both", service_tier="priority").status == 403
    assert [gateway.ask("chat", headers, model=name).status for name in ("both", "free")] == [200, 200]
    assert gateway.ask("chat", bearer(add_key(file, "bo")), model="unpriced").status == 200
    assert [request.model for request in fake.requests] == ["priced", "free", "unpriced"]


@pytest.mark.parametrize(("prices", "dollars"), [({"cache_read": 100, "cache_write": 1250}, 1.35), ({}, 2)])
def test_cached_tokens_are_never_free(gateway, fake, file, prices, dollars):
    fake.script(mw.AssistantMessage("Hi.", usage=mw.Usage(0, 1000, 1000, 1)))
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route(fake.model("anthropic", prices={"input": 1000, "output": 0, **prices}), db=file.name)
    assert gateway.ask("chat", headers).status == 200
    assert spent(gateway, file) == pytest.approx(dollars)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_reservation_covers_the_limit_that_is_sent(fake, protocol):
    model = fake.model(protocol, prices=PRICES)
    assert most_cost(build_for_sending(model, "Hi", {"max_tokens": 500})) == pytest.approx(0.5)


def test_the_reservation_covers_choices_tiers_and_cache_writes(fake):
    prices = {"input": 1, "cache_write_1h": 2, "output": 1000, "service_tiers": {"priority": 2}}
    model = fake.model(prices=prices, context_window=10_000)
    fields = {"max_tokens": 500, "n": 3, "service_tier": "priority"}
    request = build_for_sending(model, "x" * 20_000, {"extra_body": fields})
    assert most_cost(request) == pytest.approx(2 * (0.02 + 3 * 0.5))


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("chat", {"max_output_tokens": 1}),
        ("chat", {"generationConfig": {"maxOutputTokens": 1}}),
        ("responses", {"max_tokens": 1}),
        ("gemini", {"max_tokens": 1}),
        ("chat", {"max_tokens": 1, "n": "100"}),
        ("chat", {"max_tokens": 1, "best_of": 100}),
    ],
)
def test_a_limit_that_does_not_bind_the_server_does_not_shrink_the_reservation(
    gateway, fake, file, monkeypatch, protocol, fields
):
    monkeypatch.setattr(account, "MOST_QUEUED_SECONDS", 0.05)
    fake.script(Stall(), TEN_CENTS)
    headers = bearer(add_key(file, "ana", budget=0.05))
    gateway.route(fake.model(protocol, prices=PRICES), db=file.name)
    with closing(begin(gateway.port, *request_for(protocol, **fields), headers)):
        wait_until(lambda: fake.requests)
        assert gateway.ask(protocol, headers, **fields).status == 429


@pytest.mark.parametrize("upstream", PROTOCOLS)
@pytest.mark.parametrize("usage", [mw.Usage(0, 0, 0, 0), mw.Usage(10, 0, 0, 0)])
def test_a_reply_that_the_server_counts_as_nothing_is_not_free(gateway, fake, file, upstream, usage):
    fake.script(mw.AssistantMessage("word " * 200, usage=usage))
    headers = bearer(add_key(file, "ana", budget=1000))
    gateway.route(fake.model(upstream, prices=PRICES), db=file.name)
    assert gateway.ask("chat", headers).status == 200
    assert 0.18 < spent(gateway, file) < 0.3 and gateway.record().estimated


def test_a_cancelled_request_pays_for_the_tier_that_it_asked_for(gateway, fake, file):
    fake.script(Stall())
    headers = bearer(add_key(file, "ana", budget=1000))
    prices = {"input": 100, "output": 0, "service_tiers": {"priority": 10}}
    gateway.route(fake.model(prices=prices), db=file.name)
    request = request_for("chat", text="word " * 1000, service_tier="priority")
    with closing(begin(gateway.port, *request, headers)):
        wait_until(lambda: fake.requests)
    assert 0.9 < spent(gateway, file) < 1.4


def test_tokens_with_no_price_of_their_own_pay_for_the_tier_too(gateway, fake, file):
    fake.script(mw.AssistantMessage("Hi.", usage=mw.Usage(0, 1000, 0, 1)))
    headers = bearer(add_key(file, "ana", budget=1000))
    prices = {"input": 100, "output": 0, "service_tiers": {"priority": 10}}
    gateway.route(fake.model(prices=prices), db=file.name)
    gateway.ask("chat", headers, service_tier="priority")
    assert spent(gateway, file) == pytest.approx(1)


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "bedrock", "interactions"])
def test_the_reservation_covers_the_tier_on_every_protocol(fake, protocol):
    model = fake.model(protocol, prices={**PRICES, "service_tiers": {"priority": 2}})
    field = {"gemini": {"serviceTier": "priority"}, "bedrock": {"serviceTier": {"type": "priority"}}}
    options = {"max_tokens": 500, "extra_body": field.get(protocol, {"service_tier": "priority"})}
    assert most_cost(build_for_sending(model, "Hi", options)) == pytest.approx(1)


def test_no_reply_is_left_running_in_the_background(gateway, fake):
    fake.script("Hi.")
    gateway.route(fake.model("responses"))
    assert gateway.ask("responses", background=True).status == 200
    assert "background" not in fake.requests[0].body
    assert [change.path for change in gateway.record().adjustments] == ["body.background"]


def test_a_model_with_no_price_is_not_logged_with_anothers_failure(gateway, fake, file):
    fake.script(Fail("server"), TEN_CENTS)
    first, last = (fake.model("chat", name, prices=PRICES) for name in ("first", "last"))
    gateway.route([first, fake.model("chat", "unpriced"), last], db=file.name)
    assert gateway.ask("chat", bearer(add_key(file, "ana", budget=1000))).status == 200
    assert [kind for _, kind in gateway.record().failed_models] == ["server", "forbidden"]


def test_a_request_is_charged_to_the_month_in_which_it_is_sent(gateway, fake, file, monkeypatch):
    fake.script(TEN_CENTS)
    headers = bearer(add_key(file, "ana", budget=1000, monthly=True))
    gateway.route(fake.model(prices=PRICES), db=file.name)
    monkeypatch.setattr(time, "time", lambda: DECEMBER)
    path, body = request_for("chat")
    content = json.dumps(body).encode()
    with closing(begin(gateway.port, path, b"", {**headers, "content-length": str(len(content))})) as client:
        wait_until(lambda: gateway.app._storage.ledger._accounts)
        monkeypatch.setattr(time, "time", lambda: DECEMBER + 2 * 86400)
        client.send(content)
        assert client.getresponse().read()
    assert spent(gateway, file) == pytest.approx(0.1)
