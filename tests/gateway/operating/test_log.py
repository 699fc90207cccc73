"""The request log and its sums, on both databases."""

import json
import threading
import time
from pathlib import Path

import pytest

import modelwire as mw
from modelwire.gateway._log import writing
from modelwire.gateway._log.entries import Failure
from modelwire.gateway._log.reading import find_content, find_request, latest_requests
from modelwire.gateway._log.totals import DAY, HOUR, MINUTE, read_totals
from modelwire.gateway._log.writing import LogWriter, expire
from modelwire.gateway._record import Content
from modelwire.testing import Fail
from tests.gateway.operating.rows import logged, record, write
from tests.gateway.serving import KEY, wait_until

MIDNIGHT = 1_798_675_200


class Unreliable:
    """A database whose writes can be made to fail, before or after they are committed, or to wait."""

    def __init__(self, database):
        self.database, self.fault = database, None
        self.is_free = threading.Event()
        self.is_free.set()

    def write(self, work):
        self.is_free.wait()
        result = None if self.fault == "down" else self.database.write(work)
        if self.fault:
            raise mw.StorageError("the connection was lost")
        return result


def test_a_request_is_logged_with_no_setup(gateway, fake, location, database):
    fake.script(Fail("overloaded"), mw.AssistantMessage("Hi.", usage=mw.Usage(100, 900, 0, 10)))
    prices = {"input": 10, "cache_read": 1, "output": 100}
    models = [fake.model("chat", "first"), fake.model("chat", "second", prices=prices)]
    gateway.route({"smart": models}, db=location)
    assert gateway.ask("anthropic", model="smart", top_k=3).status == 200

    wait_until(lambda: latest_requests(database))
    [row] = latest_requests(database)
    assert (row.caller, row.route, row.model, row.status) == ("owner", "smart", str(models[1]), 200)
    assert (row.input_tokens, row.cache_read_tokens, row.output_tokens) == (1000, 900, 10)
    assert row.cost == pytest.approx(0.0029)
    assert 0 < row.first_output_seconds <= row.seconds
    assert row.failures() == [Failure(str(models[0]), "overloaded")]
    assert [change.path for change in row.changes()] == ["options.top_k"]
    assert find_request(database, row.id) == row


def test_no_prompt_reply_or_key_is_stored(gateway, fake, file):
    fake.script("The reply is zebra.", Fail("invalid_request", "I dislike giraffe"))
    gateway.route(fake.model(), db=file.name)
    gateway.ask("chat", text="giraffe", headers={"session-id": "okapi"})
    gateway.ask("chat", text="giraffe")

    assert [row.error for row in logged(gateway, file, 2)] == [None, "invalid_request"]
    stored = b"".join(path.read_bytes() for path in Path(file.name).parent.glob("gateway.db*"))
    assert b"fake-model" in stored
    assert [word for word in ("zebra", "giraffe", "okapi", KEY) if word.encode() in stored] == []


def test_the_owner_can_ask_for_content(gateway, fake, location, database):
    fake.script("Zebra.")
    gateway.route(fake.model(), db=location, log_content=True)
    gateway.ask("chat", text="giraffe")

    content = find_content(database, logged(gateway, database, 1)[0].id)
    assert json.loads(content.request)["messages"][0]["content"] == "giraffe"
    assert mw.loads(content.reply)[0].text == "Zebra."


def test_no_request_waits_for_the_log(gateway, fake, file):
    fake.script(lambda history: "Hi.")
    gateway.route(fake.model(), db=file.name)
    stuck = gateway.app._storage.log._database = Unreliable(file)
    stuck.is_free.clear()
    assert [gateway.ask("chat").status for _ in range(3)] == [200] * 3
    assert latest_requests(file) == []

    stuck.is_free.set()
    gateway.record(3)
    gateway.close_app()
    assert len(latest_requests(file)) == 3


def test_odd_text_and_counts_do_not_block_the_log(database):
    write(database, record(asked_for="a\0b\ud800" + "c" * 9999, usage=mw.Usage(10**30, 0, 0, 10**30)))
    [row] = latest_requests(database)
    assert row.asked_for.startswith("a\ufffdb\ufffdc") and len(row.asked_for) == 256
    assert find_request(database, "a\0b") is None


def test_sums_by_time_key_and_model(database):
    write(database, record(started=MIDNIGHT - 1), record(started=MIDNIGHT + 1, first_output_seconds=0.3))
    write(
        database,
        record(started=MIDNIGHT + 2, outcome="cancelled", first_output_seconds=100),
        record("small", started=MIDNIGHT + 61, caller="bo", cost=None),
        record(None, started=MIDNIGHT + HOUR, caller=None, error="auth", usage=None, cost=None),
    )

    def requests(*arguments, **conditions):
        return {row.group: row.requests for row in read_totals(database, *arguments, **conditions)}

    assert requests(DAY, ["start"]) == {(MIDNIGHT - DAY,): 1, (MIDNIGHT,): 4}
    assert requests(HOUR, ["start"], since=MIDNIGHT + 5) == {(MIDNIGHT,): 3, (MIDNIGHT + HOUR,): 1}
    assert requests(MINUTE, ["caller"], until=MIDNIGHT + HOUR) == {("ana",): 3, ("bo",): 1}
    assert requests(DAY, ["model"], caller="bo") == {("acme/small",): 1}
    assert requests(DAY, model="nothing") == {}
    [total] = read_totals(database, DAY)
    assert total[1:10] == (5, 1, 1, 1, 400, 320, 40, 20, 0.75)
    assert total.cache_hit_rate == 0.8
    assert 0.2 < total.first_output_quantile(0.5) <= 0.35
    assert total.first_output_quantile(0.95) == 32


def test_requests_are_listed_newest_first(database):
    write(
        database,
        record(started=1),
        record(started=3, error="server"),
        record("small", started=2, caller="bo"),
    )

    def times(*arguments, **conditions):
        return [row.started for row in latest_requests(database, *arguments, **conditions)]

    assert (times(), times(1), times(before=3)) == ([3, 2, 1], [3], [2, 1])
    assert (times(caller="ana"), times(model="acme/small"), times(errors_only=True)) == ([3, 1], [2], [3])


@pytest.mark.parametrize("fault", ["down", "commit not confirmed"])
def test_rows_are_written_once_after_a_failure(database, fault):
    unreliable = Unreliable(database)
    unreliable.fault = fault
    writer = LogWriter(unreliable, 30)
    writer.add(record())
    with pytest.raises(mw.StorageError):
        writer.flush()
    writer.add(record())
    unreliable.fault = None
    writer.close()
    assert len(latest_requests(database)) == read_totals(database, DAY)[0].requests == 2


def test_the_queue_is_bounded_and_gives_up_content_first(file, monkeypatch):
    monkeypatch.setattr(writing, "MOST_WAITING_BYTES", 80_000)
    unreliable = Unreliable(file)
    unreliable.fault = "down"
    writer = LogWriter(unreliable, 30)
    records = [record(content=Content(b"x" * 30_000)) for _ in range(200)]
    for each in records:
        writer.add(each)
    assert 50 < writer.waiting < 100 and writer.dropped == 200 - writer.waiting

    unreliable.fault = None
    writer.flush()
    writer.add(record())
    writer.close()
    assert len(latest_requests(file, 1000)) == 201 - writer.dropped
    assert [bool(find_content(file, each.id)) for each in records[:2]] == [True, False]


def test_old_rows_expire_and_their_daily_sums_stay(database):
    old = record(started=time.time() - 100 * DAY, content=Content(b"{}"))
    writer = LogWriter(database, 7)
    for each in (old, record(started=time.time() - 6 * DAY), record()):
        writer.add(each)
    wait_until(lambda: not writer.waiting and len(latest_requests(database)) == 2)
    writer.close()

    assert find_content(database, old.id) is None
    assert [read_totals(database, span)[0].requests for span in (MINUTE, HOUR, DAY)] == [1, 2, 3]


def test_a_backlog_expires_in_small_steps(database, monkeypatch):
    monkeypatch.setattr(writing, "_MOST_EXPIRED_AT_ONCE", 2)
    write(database, *(record(started=number) for number in range(5)))
    assert [expire(database, 1) for _ in range(3)] == [True, True, False]
    assert latest_requests(database) == []


def test_an_attachment_is_logged_without_its_name_or_address(gateway, fake, file):
    fake.script("Hi.")
    gateway.route(fake.model("responses", images=False), db=file.name)
    image = {"type": "image_url", "image_url": {"url": "http://127.0.0.1:9/scan.png?sig=PRIVATE"}}
    gateway.ask("chat", messages=[{"role": "user", "content": [image]}])
    [row] = logged(gateway, file, 1)
    assert "media_replaced" in [change.kind for change in row.changes()]
    assert "PRIVATE" not in repr(row) and "scan" not in repr(row)


def test_a_reply_that_does_not_fit_its_schema_is_not_quoted(gateway, fake, file):
    fake.script('{"amount": "PRIVATE"}')
    gateway.route(fake.model("responses"), db=file.name)
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    gateway.ask(
        "chat", response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    )
    [row] = logged(gateway, file, 1)
    assert "output_invalid" in [change.kind for change in row.changes()]
    assert "PRIVATE" not in repr(row)
