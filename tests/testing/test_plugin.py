"""The fixtures as a user's project meets them: through the installed entry point, in a pytest of its own."""

import subprocess
import sys

import pytest


@pytest.fixture
def run_pytest(tmp_path):
    def run(source, *flags):
        (tmp_path / "test_agent.py").write_text(source, encoding="utf-8")
        command = [
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "-q",
            "--disable-plugin-autoload",
            "-p",
            "modelwire",
            *flags,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout

    return run


def test_an_unused_plugin_imports_nothing_but_itself(run_pytest):
    source = """
import sys

def test_it():
    loaded = {name for name in sys.modules if name.startswith(("modelwire", "aiohttp", "httpx", "msgspec"))}
    assert loaded == {"modelwire", "modelwire.testing", "modelwire.testing.plugin"}
"""
    assert "1 passed" in run_pytest(source)


def test_without_the_extra_one_line_names_it(run_pytest):
    source = "import sys\nsys.modules['aiohttp'] = None\ndef test_it(fake_provider): pass"
    assert "pip install 'modelwire[testing]'" in run_pytest(source)


def test_the_fake_provider_fixture_gets_requests_for_any_provider(fake_provider):
    import modelwire as mw

    fake_provider.script("Hello.")
    with mw.Client() as client:
        assert client.complete("anthropic/claude-opus-5-5", "Hi").text == "Hello."


AGENT = """
import pytest
import modelwire as mw
from modelwire.testing import FakeProvider

@pytest.mark.parametrize("prompt", ["a/b", "a:b"])
def test_it(cassette, prompt):
    with FakeProvider({reply}) as real, mw.Client() as client:
        assert client.complete(real.model(), {question}).text == prompt
"""


def test_the_cassette_fixture_records_only_when_told_and_then_replays(run_pytest, tmp_path):
    live = AGENT.format(reply="prompt", question="prompt")
    assert "record it with pytest --modelwire-record" in run_pytest(live)
    assert "2 passed" in run_pytest(live, "--modelwire-record")
    assert len(list((tmp_path / "cassettes" / "test_agent").glob("test_it*.jsonl"))) == 2
    assert "2 passed" in run_pytest(AGENT.format(reply="'not this'", question="prompt"))
    changed = run_pytest(AGENT.format(reply="prompt", question="'Changed'"))
    assert "2 failed" in changed and '"content": "Changed"' in changed
