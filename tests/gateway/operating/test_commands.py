"""`modelwire key` and `modelwire usage`."""

import csv
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from modelwire._core.support.folders import config_folder
from modelwire.gateway._keys.table import digest_of, list_keys
from modelwire.gateway._log.entries import Failure
from modelwire.gateway._log.misses import explain_cache
from modelwire.gateway._log.reading import find_content, latest_requests
from modelwire.gateway._tables import open_gateway_database
from tests.gateway.operating.rows import record, write
from tests.support.postgres import PASSWORD

MIDNIGHT = 1_798_675_200
FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1.db"


def test_keys_need_no_setup(run):
    assert "There are no keys" in run("key", "list").stderr
    secret = run("key", "add", "ana", "--budget", "$20").stdout
    with closing(open_gateway_database(config_folder() / "gateway.db")) as database:
        [key] = list_keys(database)
    assert (key.digest, key.budget) == (digest_of(secret.removesuffix("\n")), 20)
    assert (config_folder() / "gateway.db").stat().st_mode & 0o077 == 0
    assert run("key", "list").stdout.splitlines()[1].split() == ["ana", "active", "$0.00", "$20.00", "all"]


def test_a_key_is_added_changed_and_revoked(run, location, monkeypatch):
    monkeypatch.setenv("MODELWIRE_GATEWAY_DB", str(location))

    def listed(*fields):
        return [[key[field] for field in fields] for key in json.loads(run("key", "list", "--json").stdout)]

    limits = ("budget", "monthly", "rate_limit", "routes", "expires")
    run(
        "key", "add", "ana", "--budget=5", "--monthly", "--rate-limit=60", "--route=a", "--expires=2999-01-02"
    )
    assert listed(*limits) == [[5, True, 60, ["a"], "2999-01-02T00:00:00Z"]]
    run("key", "set", "ana", "--budget=7", "--expires=never")
    assert listed(*limits) == [[7, True, 60, ["a"], None]]
    run("key", "set", "ana", "--budget=none", "--rate-limit=none", "--all-routes")
    assert listed(*limits) == [[None, False, None, None, None]]

    assert "ana" in run("key", "revoke", "anna").stderr
    assert run("key", "revoke", "ana").exit_code == 0
    assert listed() == [] and "revoked" in run("key", "list", "--all").stdout


def test_an_expiry_may_be_a_duration(run, file):
    run("key", "add", "ana", "--expires", "30d", "--db", file.name)
    assert list_keys(file)[0].expires == pytest.approx(time.time() + 30 * 86400, abs=60)


@pytest.mark.parametrize(
    "option",
    [
        *("--budget=-1", "--budget=nan", "--budget=inf", "--budget=1,5", "--monthly"),
        *("--rate-limit=0", "--rate-limit=1.5", f"--rate-limit={10**30}"),
        *("--expires=2001-01-01", "--expires=soon", "--expires=0d"),
    ],
)
def test_a_bad_limit_makes_no_key(run, file, option):
    result = run("key", "add", "ana", option, "--db", file.name)
    assert result.exit_code and "Error" in result.stderr
    assert (result.stdout, list_keys(file)) == ("", [])


@pytest.mark.parametrize("command", [["usage"], ["key", "list"], ["key", "revoke", "ana"]])
def test_a_mistyped_file_is_not_created(run, tmp_path, command):
    assert "no gateway database" in run(*command, "--db", tmp_path / "typo.db").stderr
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize("command", [["usage"], ["key", "list"], ["serve", "--port=0", "-m", "ollama/x"]])
def test_a_refused_login_shows_no_password(run, postgres_server, command):
    result = run(*command, "--db", postgres_server.url().replace(PASSWORD, "wrong-secret"))
    assert result.exit_code == 1 and "postgresql://tester@127.0.0.1" in result.stderr
    assert "wrong-secret" not in result.output


def test_usage_by_key_model_and_day(run, location, database):
    write(
        database,
        record(started=MIDNIGHT - 1),
        record("small", started=MIDNIGHT, cost=0.5),
        record(started=MIDNIGHT + 86399, caller="bo", cost=None),
        record(None, started=MIDNIGHT, caller=None, error="auth", usage=None, cost=None),
    )

    def costs(*options):
        rows = json.loads(run("usage", "--json", "--db", location, *options).stdout)
        return [
            (*(row[name] for name in ("key", "model", "day") if name in row), row["cost"]) for row in rows
        ]

    assert costs() == [(None, 0), ("ana", 0.75), ("bo", 0)]
    assert costs("--by=day") == [("2026-12-30", 0.25), ("2026-12-31", 0.5)]
    assert costs("--by=model", "--key=ana", "--since=2026-12-31") == [("acme/small", 0.5)]
    assert costs("--by=key", "--by=model", "--until=2026-12-30") == [("ana", "acme/big", 0.25)]

    table = run("usage", "--db", location)
    assert table.stdout.splitlines()[-1].split() == ["Total", "4", "1", "300", "80%", "15", "$0.7500+"]
    assert "no known price: 1" in table.stderr
    rows = list(csv.DictReader(run("usage", "--csv", "--db", location).stdout.splitlines()))
    assert (rows[1]["key"], rows[1]["cost"], rows[1]["cache_read_tokens"]) == ("ana", "0.750000", "160")


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(run, file):
    names = ['=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", 'a,"b"\n=1', "[red]\x1b[2J"]
    write(file, *(record(caller=name) for name in names))

    output = run("usage", "--csv", "--db", file.name).stdout
    cells = {row["key"] for row in csv.DictReader(output.splitlines())}
    assert cells == {'\'=HYPERLINK("x")', "'+1", "'-1", "'@SUM(A1)", "'=1", "a;'=1", 'a,"b" =1', "[red]␛[2J"}
    assert "[red]␛[2J" in run("usage", "--db", file.name).stdout
    output = run("usage", "--json", "--db", file.name).stdout
    assert "\x1b" not in output and {row["key"] for row in json.loads(output)} == set(names)


def test_an_empty_log_says_what_to_do(run):
    assert "modelwire serve" in run("usage").stderr
    assert json.loads(run("usage", "--json").stdout) == []


def test_format_1_opens_whole(run, tmp_path):
    path = shutil.copy(FORMAT_1, tmp_path)
    keys = json.loads(run("key", "list", "--all", "--json", "--db", path).stdout)
    assert [(key["name"], key["spent"], key["budget"], key["routes"]) for key in keys] == [
        ("ana", 0.2, 20, ["smart"]),
        ("bo", 0, None, None),
    ]
    assert keys[1]["state"] == "revoked"
    [usage] = json.loads(run("usage", "--json", "--db", path).stdout)
    assert (usage["key"], usage["requests"], usage["cost"]) == ("ana", 2, 0.2)
    with closing(open_gateway_database(path)) as database:
        assert list_keys(database)[0].digest == digest_of("mwk-format-1")
        last, first = latest_requests(database)
        assert first.failures() == [Failure("east/big", "overloaded")]
        assert "Hello" in find_content(database, first.id).request
        assert [cause.part for cause in explain_cache(database, last).causes] == ["instructions"]


def test_a_later_format_is_left_alone(run, tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "needs a newer modelwire" in run("key", "add", "cy", "--db", path).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("command", [["key", "add", "ana"], ["usage"], ["history", "list"]])
@pytest.mark.parametrize(
    "place",
    [
        "host=127.0.0.1 user=ana password=s3cret",
        "jdbc:postgresql://127.0.0.1/team?password=s3cret",
        "postgress://ana:s3cret@127.0.0.1/team",
    ],
)
def test_a_connection_string_is_not_taken_for_a_file(run, tmp_path, monkeypatch, command, place):
    monkeypatch.chdir(tmp_path)
    result = run(*command, "--db", place)
    assert result.exit_code == 1 and "a Postgres URL looks like" in result.stderr
    assert "s3cret" not in f"{result.output}{list(tmp_path.iterdir())}"


@pytest.mark.parametrize("option", ["--key", "--model"])
def test_a_filter_that_is_not_utf8_matches_nothing(run, option):
    assert "No requests match" in run("usage", option, "caf\udce9").stderr
