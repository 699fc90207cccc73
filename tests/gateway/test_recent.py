"""Keeping a conversation's beginning saves work, and changes nothing that is sent, answered or logged."""

import asyncio
import gc
import json
import random
import tracemalloc

import pytest

from modelwire._core.protocols import PROTOCOLS as ROWS
from modelwire._protocols.chat.server import request as chat_reader
from modelwire._wire.relay.envelope import Envelope, seal
from modelwire.gateway import create_app
from modelwire.gateway._requests import beginnings, recent
from modelwire.gateway._requests.recent import RecentRequests
from tests.gateway.serving import KEY, PROTOCOLS, call_directly, request_for
from tests.gateway.test_envelope import STORED
from tests.gateway.test_fuzz import fuzz_routes
from tests.protocols.decoders.reading import sse
from tests.protocols.decoders.wire import text_events
from tests.protocols.importers.test_fuzz import SEEDS, damaged, places
from tests.support.corpus import cases, needs_corpus
from tests.support.server import Reply, Server

MARKER = {"type": "ephemeral"}
OWN_SEEDS = [
    (protocol, body)
    for protocol, body in [*SEEDS, *((case["client"], case["request"]) for case in STORED)]
    if protocol in PROTOCOLS and isinstance(body.get(ROWS[protocol].history_field), list)
]


class Twins:
    """Two gateways with the same routes. One keeps every beginning, and the other keeps none."""

    def __init__(self, server, folder, monkeypatch):
        monkeypatch.setattr(beginnings, "UNSETTLED_TURNS", 1)
        self.server, self.monkeypatch, self.records, self.reused = server, monkeypatch, [], 0
        self.routes = fuzz_routes(server)
        del self.routes["answers"]
        self.keeping, self.forgetting = (
            create_app(self.routes, key=KEY, db=folder / name, on_request=self.records.append)
            for name in ("keeping.db", "forgetting.db")
        )

    async def outcome(self, app, path, content):
        self.server.requests.clear()
        status, answer = await call_directly(app, path, content)
        record = self.records.pop()
        sent = [
            (each.path, each.content, each.headers.get("anthropic-beta")) for each in self.server.requests
        ]
        return (
            answer if status != 200 else None,
            sent,
            record.adjustments,
            record.digests,
            record.conversation,
        )

    def kept(self):
        return [each for kept in self.keeping._recent._kept.values() for each in kept]

    async def compare(self, protocol, body, model, **spacing):
        path, plain = request_for(protocol, model=model)
        # The name comes after the turns, so that the beginning stays the same when the route changes.
        fields = {name: value for name, value in {**plain, **body}.items() if name != "model"}
        content = json.dumps({**fields, "model": model}, **spacing).encode()
        self.reused += any(content.startswith(each.text) for each in self.kept())
        self.monkeypatch.setattr(beginnings, "LEAST_BYTES", 1 << 30)
        expected = await self.outcome(self.forgetting, path, content)
        self.monkeypatch.setattr(beginnings, "LEAST_BYTES", 1)
        assert await self.outcome(self.keeping, path, content) == expected, content
        for each in self.kept():
            assert json.dumps(each.turns) == json.dumps(json.loads(b"[%b]" % each.text[each.first_turn_at :]))
            for (_, text), value in each.other_fields.items():
                assert json.dumps(value) == json.dumps(json.loads(text))
        return expected

    async def grow(self, protocol, body, rng, change=lambda body: body):
        """Send a conversation as it grows, to one route after another."""
        field = ROWS[protocol].history_field
        spacing = rng.choice([{}, {"separators": (",", ":")}, {"indent": 1}])
        self.keeping._recent.clear()
        for count in range(1, len(body[field]) + 1):
            model = rng.choice([*self.routes, protocol, f"preset-{protocol}"])
            await self.compare(protocol, change({**body, field: body[field][:count]}), model, **spacing)

    def run(self, work):
        async def main():
            try:
                await work
            finally:
                await self.keeping.close()
                await self.forgetting.close()

        asyncio.run(main())


def say_hello(request):
    words = {"responses": "/responses", "chat": "/chat/", "anthropic": "/messages", "gemini": "/models/"}
    (protocol,) = (protocol for protocol, word in words.items() if word in request.path)
    return Reply([sse(*text_events(protocol, "Hello"))])


@pytest.fixture
def twins(tmp_path, monkeypatch):
    with Server(say_hello) as server:
        yield Twins(server, tmp_path, monkeypatch)


def twice_over(protocol, body):
    field = ROWS[protocol].history_field
    return {**body, field: body[field] * 2}


def test_a_growing_conversation_is_sent_the_same(twins):
    rng = random.Random(1)

    async def work():
        for protocol, body in OWN_SEEDS:
            await twins.grow(protocol, twice_over(protocol, body), rng)

    twins.run(work())
    assert twins.reused > 200


def test_a_conversation_that_is_damaged_now_and_then_is_answered_the_same(twins):
    rng = random.Random(2)
    donors = [place for _, body in OWN_SEEDS for place in places(body)]

    def change(body):
        return damaged(body, donors, rng) if rng.random() < 0.4 else body

    async def work():
        for protocol, body in OWN_SEEDS:
            await twins.grow(protocol, twice_over(protocol, body), rng, change)

    twins.run(work())
    assert twins.reused > 100


@needs_corpus
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_recorded_conversations_are_sent_the_same(twins, protocol):
    rng = random.Random(3)

    async def work():
        for case in cases(f"requests/{protocol}"):
            body = json.loads(case["body"])
            if isinstance(body.get(ROWS[protocol].history_field), list) and len(case["body"]) < 50_000:
                await twins.grow(protocol, twice_over(protocol, body), rng)

    twins.run(work())
    assert twins.reused > 100


def talk(count):
    return [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}."} for n in range(count)]


def tool(name, **fields):
    return {"name": name, "input_schema": {"type": "object"}, **fields}


def marked(text):
    return [{"type": "text", "text": text, "cache_control": MARKER}]


def billed(number):
    return [{"type": "text", "text": f"x-anthropic-billing-header: n={number};"}, *marked("Be brief.")]


SEARCH_ROUND = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Nothing."}]},
]
FOUND = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "tool_reference", "tool_name": "f"}]}
DEFERRED = {"tools": [tool("g"), tool("f", defer_loading=True)]}
CHANGES_AFTER_THE_TURNS = {
    "other instructions": ({"system": "One."}, {"system": "Two."}),
    "a billing line": ({"system": billed(1)}, {"system": billed(2)}),
    "a billing line that goes": ({"system": billed(1)}, {"system": billed(1)[1:]}),
    "other tools": ({"tools": [tool("f")]}, {"tools": [tool("g")]}),
    "true for 1": (
        {"tools": [tool("f", input_schema={"type": "object", "properties": {"a": {"default": 1}}})]},
        {"tools": [tool("f", input_schema={"type": "object", "properties": {"a": {"default": True}}})]},
    ),
    "a container that goes": ({"container": "c1"}, {}),
    "a call that proves to be a search": (
        {"messages": [*talk(1), *SEARCH_ROUND, *talk(5)[1:]], **DEFERRED},
        {
            "messages": [
                *talk(1),
                *SEARCH_ROUND,
                *talk(5)[1:],
                SEARCH_ROUND[0],
                talk(1)[0] | {"content": [FOUND]},
            ],
            **DEFERRED,
        },
    ),
    "too many markers": (
        {"messages": [turn | {"content": marked("Hi")} for turn in talk(7)]},
        {"messages": [turn | {"content": marked("Hi")} for turn in talk(9)]},
    ),
}


@pytest.mark.parametrize("change", CHANGES_AFTER_THE_TURNS)
def test_what_follows_the_kept_turns_may_change(twins, change):
    async def work():
        for model in twins.routes:
            twins.keeping._recent.clear()
            for count, fields in zip((5, 7), CHANGES_AFTER_THE_TURNS[change], strict=True):
                _, sent, *_ = await twins.compare("anthropic", {"messages": talk(count), **fields}, model)
                assert sent

    twins.run(work())
    assert twins.reused == len(twins.routes)


def test_a_namespace_with_no_tools_changes_how_the_kept_calls_are_read(twins):
    call = {"type": "function_call", "call_id": "a", "name": "f", "namespace": "f", "arguments": "{}"}
    turns = [
        *talk(1),
        call,
        {"type": "function_call_output", "call_id": "a", "output": "Done."},
        *talk(5)[1:],
    ]

    async def work():
        for tools in ([], [{"type": "namespace", "name": "f", "tools": []}]):
            await twins.compare("responses", {"input": turns, "tools": tools}, "chat")

    twins.run(work())
    assert twins.reused == 1


def test_a_result_finds_a_call_with_no_id_across_the_bookmark(twins):
    call = {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}
    turns = [*talk(1), call, *[{"role": "function", "name": "f", "content": "Done."}] * 2, *talk(3)]

    async def work():
        for count in range(2, len(turns) + 1):
            await twins.compare("chat", {"messages": turns[:count]}, "anthropic")

    twins.run(work())


def test_a_beginning_with_no_room_to_grow_serves_on(twins, monkeypatch):
    async def work():
        for count in (5, 7, 9, 11):
            await twins.compare("chat", {"messages": talk(count)}, "anthropic")
            monkeypatch.setattr(recent, "MOST_MEMORY", 0)

    twins.run(work())
    assert twins.reused == 3


def long_body(count, **fields):
    turns = [turn | {"content": turn["content"] * 1000} for turn in talk(count)]
    return json.dumps({"model": "m", "messages": turns, **fields}).encode()


def test_only_the_new_turns_are_read(gateway, fake, monkeypatch):
    read, reader = [], chat_reader._read_turns
    monkeypatch.setattr(
        chat_reader, "_read_turns", lambda turns, *rest: read.extend(turns) or reader(turns, *rest)
    )
    fake.script("One", "Two")
    gateway.route(fake.model("anthropic"))
    assert gateway.send("/v1/chat/completions", long_body(101)).status == 200
    assert len(read) == 101
    read.clear()
    assert gateway.send("/v1/chat/completions", long_body(103)).status == 200
    assert len(read) == 8 and len(fake.requests[1].body["messages"]) == 103


def in_a_loop(test):
    async def main():
        requests = RecentRequests()
        await test(requests)
        requests.clear()

    return lambda: asyncio.run(main())


def first_turn(requests, body, caller="ana", protocol="chat"):
    request, beginning = beginnings.parse_past(requests.find(caller, protocol, body), protocol, body)
    assert request == json.loads(body)
    if beginning:
        requests.keep(caller, protocol, beginning)
    return request["messages"][0]


@in_a_loop
async def test_a_beginning_serves_only_its_own_key_and_protocol(requests):
    kept = first_turn(requests, long_body(9))
    assert first_turn(requests, long_body(11)) is kept
    assert first_turn(requests, long_body(11), caller="bo") is not kept
    assert first_turn(requests, long_body(11), protocol="anthropic") is not kept


@in_a_loop
async def test_turns_in_another_place_are_not_taken_for_the_history(requests):
    turns = json.dumps(json.loads(long_body(9))["messages"]).encode()
    other = json.dumps(talk(6)).encode()
    for bodies in (
        [b'{"messages": %b}' % turns, b'{"messages": %b, "messages": %b}' % (turns, other)],
        [b'{"a": {"messages": %b}, "messages": %b}' % (turns, second) for second in (turns, other)],
        [b'{"b": {"messages": %b}, "messages": %b}' % (other, turns)] * 2,
    ):
        for body in bodies:
            first_turn(requests, body)


@pytest.mark.parametrize(
    "ending", [b"", b', "a": 1e999}', b', "a": %b}' % (b"[" * 300 + b"]" * 300), b"} {}"]
)
def test_a_bad_ending_after_a_kept_beginning_gets_the_usual_error(gateway, fake, ending):
    fake.script("Hi")
    gateway.route(fake.model("chat"))
    bad = long_body(11)[:-1] + ending
    usual = gateway.send("/v1/chat/completions", bad)
    assert gateway.send("/v1/chat/completions", long_body(9)).status == 200
    after = gateway.send("/v1/chat/completions", bad)
    assert (after.status, after.content) == (400, usual.content)


def test_memory_is_bounded_and_those_that_are_kept_stay(monkeypatch):
    monkeypatch.setattr(recent, "MOST_MEMORY", 1_000_000)

    async def test(requests):
        bodies = [long_body(9, n=n).replace(b"Turn 0", b"Talk %d" % n, 1) for n in range(50)]
        turns = [first_turn(requests, body) for body in bodies]
        is_kept = [first_turn(requests, body) is turn for body, turn in zip(bodies, turns, strict=True)]
        assert is_kept == [True] * 3 + [False] * 47

    in_a_loop(test)()


def bulky_envelope():
    replay = {"a": [{}] * 20_000, "b": random.Random(1).randbytes(3000).hex()}
    return seal(Envelope(("fake", "anthropic", "first"), replay=replay))


def with_arguments(text):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": text}}
    return {"role": "assistant", "tool_calls": [call]}


BULKY = {
    "small values": {"messages": [talk(1)[0] | {"a": [[]] * 20_000}]},
    "values in arguments": {"messages": [*talk(1), with_arguments(json.dumps({"a": [{}] * 20_000}))]},
    "an emoji": {"messages": [*talk(1), with_arguments(json.dumps({"a": "\U0001f680" + "word " * 40_000}))]},
    "tools after the turns": {
        "tools": [{"function": {"name": f"f{n}", "description": "Does it. " * 500}} for n in range(100)]
    },
    "an envelope": {
        "messages": [*talk(1), talk(2)[1] | {"reasoning_details": [{"data": bulky_envelope()}]}, *talk(1)]
    },
}


@pytest.mark.parametrize("bulk", BULKY)
def test_no_more_memory_is_held_than_is_counted(twins, bulk):
    fields = BULKY[bulk]
    turns = [*fields.get("messages", ()), *json.loads(long_body(5))["messages"]]
    body = {"model": "anthropic", "messages": turns, "tools": fields.get("tools")}
    kept = twins.keeping._recent

    async def work():
        tracemalloc.start()
        try:
            for _ in range(2):
                assert (await call_directly(twins.keeping, "/v1/chat/completions", body))[0] == 200
            await asyncio.sleep(0.01)  # The tasks that watched a slow reply hold its request until they end.
            gc.collect()
            counted, before = kept._memory, tracemalloc.get_traced_memory()[0]
            kept.clear()
            gc.collect()
            assert 100_000 < before - tracemalloc.get_traced_memory()[0] <= counted
        finally:
            tracemalloc.stop()

    twins.run(work())


def test_a_request_that_is_refused_is_not_kept(gateway, fake):
    gateway.route({"other": fake.model("chat")})
    assert gateway.send("/v1/chat/completions", long_body(9)).status == 404
    assert gateway.record().error and not gateway.app._recent._kept


def test_beginnings_are_let_go_even_if_the_first_event_loop_has_ended(monkeypatch):
    requests = RecentRequests()

    async def keep_one(caller):
        first_turn(requests, long_body(9), caller)
        assert requests.find(caller, "chat", long_body(9))

    async def keep_another_and_wait():
        await keep_one("bo")
        async with asyncio.timeout(20):
            while requests._kept:
                await asyncio.sleep(0.01)

    monkeypatch.setattr(recent, "UNUSED_SECONDS", 0.2)
    asyncio.run(keep_one("ana"))
    asyncio.run(keep_another_and_wait())
    assert requests._memory == 0


def test_a_beginning_lasts_longer_once_it_is_used_even_with_no_room_to_grow(monkeypatch):
    clock = [0]
    monkeypatch.setattr(recent, "monotonic", lambda: clock[0])

    def kept_at(requests, seconds):
        clock[0] = seconds
        requests._forget_old()
        return [caller for caller in ("ana", "bo") if requests.find(caller, "chat", long_body(11))]

    async def test(requests):
        for caller in ("ana", "bo"):
            first_turn(requests, long_body(9), caller)
        assert kept_at(requests, 50) == ["ana", "bo"]
        monkeypatch.setattr(recent, "MOST_MEMORY", requests._memory)
        first_turn(requests, long_body(11), "ana")
        assert (kept_at(requests, 340), kept_at(requests, 360)) == (["ana"], [])

    in_a_loop(test)()


def test_envelopes_that_are_read_again_are_not_counted_again(twins):
    turns = [*BULKY["an envelope"]["messages"], *json.loads(long_body(5))["messages"]]
    counted = []

    async def work():
        for name in "abc":
            body = {"model": "anthropic", "messages": turns, "tools": [{"function": {"name": name}}]}
            assert (await call_directly(twins.keeping, "/v1/chat/completions", body))[0] == 200
            counted.append(twins.keeping._recent._memory)

    twins.run(work())
    assert counted[0] == counted[2] > 4_000_000
