import runpy
import sys
from pathlib import Path

import pytest

import modelwire as mw
from modelwire.testing import Fail
from tests.conversation.helpers import outcomes

AGENT = Path(__file__).parents[2] / "examples" / "agent.py"


def test_the_agent_edits_inside_its_folder_and_goes_on_after_a_failure(
    fake_provider, tmp_path, monkeypatch, capsys
):
    def agent(model, *task):
        monkeypatch.setattr(sys, "argv", [str(AGENT), model, str(folder), *task])
        runpy.run_path(str(AGENT), run_name="__main__")

    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "notes.txt").write_bytes(b"Helo\r\n")
    (tmp_path / "outside.txt").write_text("Private")
    fake_provider.script(
        [
            mw.ToolCall("a", "read_file", {"path": "notes.txt"}),
            mw.ToolCall("b", "read_file", {"path": "../outside.txt"}),
        ],
        mw.ToolCall("c", "edit_file", {"path": "notes.txt", "old": "l", "new": "ll"}),
        Fail("quota"),
        "Fixed.",
    )
    with pytest.raises(mw.QuotaError):
        agent("openai/gpt-6.1-sol", "Fix the typo.")
    agent("anthropic/claude-opus-5-5")
    assert ((folder / "notes.txt").read_bytes(), capsys.readouterr().out) == (b"Hello\r\n", "Fixed.\n")
    assert outcomes(fake_provider.requests[-1].history) == [
        ("Helo\r\n", False),
        ("PermissionError: ../outside.txt is outside the working folder", True),
        ("Edited notes.txt.", False),
    ]


def test_with_no_arguments_the_agent_says_how_to_run_it(monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(AGENT)])
    with pytest.raises(SystemExit, match="FOLDER"):
        runpy.run_path(str(AGENT), run_name="__main__")
