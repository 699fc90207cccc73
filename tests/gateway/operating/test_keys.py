"""A team's keys at a running gateway, on both databases."""

import json
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import modelwire as mw
from modelwire.gateway._keys import access, directory
from modelwire.gateway._keys.table import add_key, change_key, list_keys, revoke_key
from modelwire.gateway._log.reading import latest_requests
from modelwire.gateway._tables import open_gateway_database
from modelwire.testing import Fail
from tests.gateway.operating.rows import PRICES, bearer, logged
from tests.gateway.serving import KEY, PROTOCOLS, begin, request_for, wait_until
from tests.support.postgres import PASSWORD


@pytest.fixture(autouse=True)
def _always_answer(fake):
    fake.script(lambda history: "Hi.")


@pytest.fixture
def quick_changes(monkeypatch):
    monkeypatch.setattr(directory, "TRUSTED_FOR", 0)


def test_a_new_key_works_at_once_and_is_named_in_the_log(gateway, fake, location, database):
    gateway.route(fake.model(), db=location)
    assert gateway.ask("chat", bearer("mwk-wrong")).status == 401
    secret = add_key(database, "ana")

    assert gateway.ask("chat", bearer(secret)).status == 200
    assert gateway.ask("anthropic", {"authorization": "Bearer other", "x-api-key": secret}).status == 200
    assert [row.caller for row in logged(gateway, database, 3)] == [None, "ana", "ana"]
    assert secret not in repr([request.headers for request in fake.requests])


def test_only_a_hash_is_stored(file):
    secret = add_key(file, "ana")
    stored = b"".join(path.read_bytes() for path in Path(file.name).parent.glob("gateway.db*"))
    assert b"ana" in stored and secret[4:20].encode() not in stored


def test_a_gateway_with_no_database_takes_no_team_key(gateway, fake, file):
    gateway.route(fake.model())
    assert gateway.ask("chat", bearer(add_key(file, "ana"))).status == 401


def test_revoking_takes_effect_within_two_seconds(gateway, fake, location, database):
    secret = add_key(database, "ana")
    gateway.route(fake.model(), db=location)
    assert gateway.ask("chat", bearer(secret)).status == 200

    revoke_key(database, "ana")
    time.sleep(directory.TRUSTED_FOR)
    refused = gateway.ask("chat", bearer(secret))
    assert directory.TRUSTED_FOR < 2
    assert (refused.status, refused.json()["error"]["message"]) == (401, "This key has been revoked.")


def test_an_expired_key_is_refused(gateway, fake, file, quick_changes):
    secret = add_key(file, "ana", expires=time.time() + 100)
    gateway.route(fake.model(), db=file.name)
    assert gateway.ask("chat", bearer(secret)).status == 200
    change_key(file, "ana", expires=time.time() - 1)
    assert gateway.ask("chat", bearer(secret)).json()["error"]["message"] == "This key has expired."


def test_a_key_reaches_only_its_routes(gateway, fake, location, database):
    headers = bearer(add_key(database, "ana", routes=("cheap",)))
    gateway.route({"cheap": fake.model(), "dear": fake.model(), "*": fake.model()}, db=location)

    assert [gateway.ask("chat", headers, model=name).status for name in ("cheap", "dear", "x")] == [
        200,
        403,
        403,
    ]
    count = {"model": "dear", "messages": [{"role": "user", "content": "Hi"}]}
    assert gateway.send("/v1/messages/count_tokens", count, headers).status == 403
    listed = gateway.send("/v1/models", headers=headers, method="GET").json()
    assert [model["id"] for model in listed["data"]] == ["cheap"]
    assert len(fake.requests) == 1


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_rate_limit_tells_the_client_how_long_to_wait(gateway, fake, file, protocol, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_798_675_215.0)
    headers = bearer(add_key(file, "ana", rate_limit=2))
    gateway.route(fake.model(), db=file.name)
    replies = [gateway.ask(protocol, headers) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert replies[-1].headers.get("retry-after") == "45" or b'"retryDelay":"45s"' in replies[-1].content

    monkeypatch.setattr(time, "time", lambda: 1_798_675_260.0)
    assert gateway.ask(protocol, headers).status == 200


def test_names_are_unique_until_revoked(database):
    add_key(database, "ana")
    with pytest.raises(mw.ConfigurationError, match="already a key named 'ana'"):
        add_key(database, " ana ")
    revoke_key(database, "ana")
    with pytest.raises(mw.ConfigurationError, match="already revoked"):
        revoke_key(database, "ana")
    add_key(database, "ana", budget=2, monthly=True, routes=("a", "b"))
    old, new = list_keys(database)
    assert (old.state, new.state, new.monthly, new.routes) == ("revoked", "active", True, ("a", "b"))


@pytest.mark.parametrize("name", ["", " ", "Owner", "a\nb", "a\0", "\x1b[2J", "x" * 65])
def test_a_bad_name_is_refused(file, name):
    with pytest.raises(mw.ConfigurationError):
        add_key(file, name)


def test_no_team_key_gets_in_while_postgres_is_down(gateway, fake, postgres_server, postgres_url, caplog):
    database = open_gateway_database(postgres_url)
    headers = bearer(add_key(database, "ana", budget=100))
    gateway.route(fake.model(prices=PRICES), db=postgres_url)
    assert gateway.ask("chat", headers).status == 200

    postgres_server.stop()
    try:
        time.sleep(directory.TRUSTED_FOR)
        refused = gateway.ask("chat", headers)
        assert (refused.status, len(fake.requests)) == (503, 1)
        assert gateway.ask("chat", bearer(KEY)).status == 200
        assert gateway.ask("chat", bearer("wrong")).status == 401
    finally:
        postgres_server.start()
    assert "Keys cannot be checked" in caplog.text and database.name in caplog.text
    assert PASSWORD not in caplog.text and b"127.0.0.1" not in refused.content

    assert gateway.ask("chat", headers).status == 200
    wait_until(lambda: len(latest_requests(database)) == 5)


def test_a_database_that_hangs_is_a_refusal_too(gateway, fake, file, monkeypatch):
    monkeypatch.setattr(access, "WAIT_SECONDS", 0.05)
    headers = bearer(add_key(file, "ana"))
    gateway.route(fake.model(), db=file.name)
    with file._lock:
        assert gateway.ask("chat", headers).status == 503
    assert fake.requests == []


def test_a_wrong_model_name_lists_only_the_keys_own_routes(gateway, fake, file):
    headers = bearer(add_key(file, "ana", routes=("cheap",)))
    gateway.route({"cheap": fake.model(), "secret-project": fake.model()}, db=file.name)
    assert gateway.ask("chat", headers, model="typo").json()["error"]["message"].endswith("are: cheap.")
    assert b"secret-project" in gateway.ask("chat", model="typo").content


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (revoke_key, 401),
        (partial(change_key, expires=1), 401),
        (partial(change_key, routes=("other",)), 403),
        (partial(change_key, budget=0), 429),
    ],
)
def test_a_change_reaches_a_request_whose_body_comes_late(gateway, fake, file, quick_changes, change, status):
    headers = bearer(add_key(file, "ana"))
    gateway.route(fake.model(prices=PRICES), db=file.name)
    path, body = request_for("chat")
    content = json.dumps(body).encode()
    with closing(begin(gateway.port, path, b"", {**headers, "content-length": str(len(content))})) as client:
        wait_until(lambda: gateway.app._storage.keys._by_digest)  # The key has been looked up.
        change(file, "ana")
        client.send(content)
        assert (client.getresponse().status, fake.requests) == (status, [])


def test_a_key_revoked_while_a_model_fails_does_not_reach_the_next(gateway, fake, file, quick_changes):
    headers = bearer(add_key(file, "ana"))
    fake.script(lambda history: revoke_key(file, "ana") or Fail("server"), "Hi.")
    gateway.route([fake.model("chat", "first"), fake.model("chat", "second")], db=file.name)
    assert (gateway.ask("chat", headers).status, len(fake.requests)) == (401, 1)


@pytest.mark.parametrize(
    ("protocol", "fields"),
    [
        ("responses", {"previous_response_id": "resp_of_bo"}),
        ("responses", {"conversation": {"id": "conv_of_bo"}}),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_of_bo"}]}),
        ("responses", {"input": [{"id": "msg_of_bo"}]}),
        ("anthropic", {"thread": {"previous_message_id": "msg_of_bo"}}),
        ("gemini", {"cachedContent": "cachedContents/of-bo"}),
    ],
)
def test_only_the_owner_can_continue_what_the_provider_has_stored(gateway, fake, file, protocol, fields):
    gateway.route(fake.model(protocol), db=file.name)
    refused = gateway.ask(protocol, bearer(add_key(file, "ana")), **fields)
    assert (refused.status, fake.requests) == (400, [])
    assert "Send the whole conversation" in refused.json()["error"]["message"]
    gateway.ask(protocol, **fields)
    assert fields.items() <= fake.requests[0].body.items()


@pytest.mark.parametrize("place", ["head", "later", "responses", "router"])
def test_a_tool_runs_only_a_model_of_the_keys_routes(gateway, fake, file, place):
    tool = {"type": "advisor_20260301", "name": "advisor", "model": "big"}
    hello = {"role": "user", "content": "Hi"}
    addition = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}
    protocol, fields = {
        "head": ("anthropic", {"tools": [tool]}),
        "later": ("anthropic", {"messages": [hello, {"role": "system", "content": [addition]}]}),
        "responses": ("responses", {"input": [hello, {"type": "additional_tools", "tools": [tool]}]}),
        "router": ("chat", {"tools": [{"type": "router:advisor", "parameters": {"model": "big"}}]}),
    }[place]
    gateway.route({"m": fake.model(protocol, "small"), "dear": fake.model(protocol, "big")}, db=file.name)

    refused = gateway.ask(protocol, bearer(add_key(file, "ana", routes=("m",))), **fields)
    assert (refused.status, fake.requests) == (403, []) and b"names the model 'big'" in refused.content
    gateway.ask(protocol, bearer(add_key(file, "bo")), **fields)
    assert '"big"' in json.dumps(fake.requests[0].body)
