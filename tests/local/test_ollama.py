import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import modelwire as mw
from modelwire._local import ollama
from modelwire._local.cache import SetupError


@pytest.fixture
def runs(tmp_path, monkeypatch, hub):
    """Puts a stand-in for Ollama on PATH, and gives a function that lists how it was run."""
    program, log = tmp_path / "bin" / "ollama", tmp_path / "log"
    program.parent.mkdir()
    stand_in = Path(__file__).with_name("stand_in_ollama.py")
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{stand_in}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    monkeypatch.setenv("STAND_IN_LOG", str(log))
    monkeypatch.setattr(ollama, "install_program", lambda *names: pytest.fail("Ollama is on PATH"))
    return lambda action: [
        run for run in map(json.loads, log.read_text().splitlines()) if run["action"] == action
    ]


def listening(url):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def stops(url):
    deadline = time.monotonic() + 30
    while listening(url) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not listening(url)


def test_the_server_is_private_whatever_the_users_own_settings(runs, cache, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:1")
    monkeypatch.setenv("OLLAMA_ORIGINS", "*")
    with ollama.serve_ollama() as url:
        assert listening(url)
    assert runs("serve")[-1] == {
        "action": "serve",
        "HOME": str(cache / "smollm2-360m"),
        "OLLAMA_HOST": f"127.0.0.1:{urlsplit(url).port}",
        "OLLAMA_MODELS": str(cache / "smollm2-360m" / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    assert stops(url)


def test_the_server_and_its_child_stop_after_an_error(runs):
    with pytest.raises(ZeroDivisionError), ollama.serve_ollama() as url:
        raise ZeroDivisionError
    assert stops(url)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_the_server_stops_when_its_user_is_killed(runs, number):
    ollama.set_up()
    code = (
        "from modelwire._local.ollama import *\nwith serve_ollama() as url: print(url, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as user:
        url = user.stdout.readline().decode().strip()
        assert listening(url)
        user.send_signal(number)
    assert stops(url)


def test_a_ctrl_c_that_is_caught_leaves_the_server_running(runs):
    ollama.set_up()
    code = """
import signal
from modelwire._local.ollama import *
signal.signal(signal.SIGINT, lambda *_: print("caught", flush=True))
with serve_ollama() as url: print(url, flush=True); input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **pipes) as user:
        url = user.stdout.readline().decode().strip()
        os.killpg(user.pid, signal.SIGINT)
        assert user.stdout.readline() == b"caught\n"
        time.sleep(0.3)
        assert listening(url)
        user.communicate(b"\n")


def test_set_up_happens_once_even_when_two_start_together(runs, hub, cache):
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(lambda _: ollama.set_up(), range(2)))) == 1
    assert len(runs("create")) == 1
    assert len(hub.requests) == 2
    assert not (cache / "smollm2-360m" / "weights").exists()


def test_a_failed_import_says_why_and_is_resumed_without_a_download(runs, hub, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", "create")
    with pytest.raises(SetupError, match="could not import the model: Error: out of memory"):
        ollama.set_up()
    monkeypatch.delenv("STAND_IN_FAILS")
    hub.requests.clear()
    ollama.set_up()
    assert (len(runs("create")), hub.requests) == (2, [])


def test_a_server_that_cannot_start_says_why(runs, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", "serve")
    with pytest.raises(SetupError, match="ollama did not start: Error: out of memory"):
        ollama.set_up()


def test_an_ollama_too_old_for_messages_is_passed_over(runs, monkeypatch, tmp_path):
    installed = tmp_path / "installed"
    installed.symlink_to(tmp_path / "bin" / "ollama")
    monkeypatch.setattr(ollama, "install_program", lambda *names: str(installed))
    monkeypatch.setenv("STAND_IN_VERSION", "0.9.6")
    assert ollama.set_up() == str(installed)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(mw.ConfigurationError, match="needs the 'local' extra"):
        ollama.set_up()
