import re

import pytest

import modelwire as mw
from modelwire._local import ollama
from modelwire._local.cache import DownloadError


@pytest.fixture(autouse=True)
def _download_is_refused(monkeypatch):
    def refuse():
        raise DownloadError.of("the model", "refused")

    monkeypatch.setattr(ollama, "set_up", refuse)


def test_offline_is_labelled_and_crosses_all_four_protocols(run):
    result = run("demo", "--offline")
    assert result.exit_code == 0
    assert result.stdout.startswith("SCRIPTED")
    titles = re.findall(r"^\d\. (.*)", result.stdout, re.MULTILINE)
    assert titles == ["Chat Completions", "Anthropic Messages", "OpenAI Responses", "Gemini"]
    assert re.findall(r"The square root is (\d+)", result.stdout) == ["1234", "999"]


def test_it_uses_the_local_model_even_when_a_paid_one_is_the_default(run, fake_provider, monkeypatch):
    monkeypatch.setenv("MODELWIRE_MODEL", "openai/gpt-6.1-sol")
    result = run("demo")
    assert (result.exit_code, fake_provider.requests) == (1, [])
    assert "modelwire demo --offline" in result.stderr


def test_another_model_is_told_of_its_bad_calls(run, fake_provider):
    calls = [
        mw.ToolCall("call_1", "square_root", {"number": 144}),
        mw.ToolCall("call_2", "square_root", {"x": 1}),
        mw.ToolCall("call_3", "cube_root", {"number": 8}),
    ]
    fake_provider.script(calls, "Twelve.\x1b[2J", "I know that one.")
    result = run("demo", "-m", "anthropic/claude-opus-5-5")
    results = [message for message in fake_provider.requests[1].history if isinstance(message, mw.ToolResult)]
    assert [message.is_error for message in results] == [False, True, True]
    assert results[0].text == "12"
    assert "Twelve.␛[2J" in result.stdout
    assert "3 requests, 3 tool calls, sent over: anthropic." in result.stdout


def test_a_model_that_never_stops_calling_is_stopped(run, fake_provider):
    fake_provider.script(lambda history: mw.ToolCall(f"call_{len(history)}", "square_root", {"number": 4}))
    result = run("demo", "-m", "openai/gpt-6.1-sol")
    assert (result.exit_code, len(fake_provider.requests)) == (1, 4)


def test_offline_takes_no_model(run):
    assert run("demo", "--offline", "-m", "local").exit_code == 2
