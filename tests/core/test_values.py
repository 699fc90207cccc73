"""Messages and blocks as values, and the history format."""

import dataclasses
import json
import pickle

import pytest

import modelwire as mw

ORIGIN = mw.Origin("acme", "chat", "m")
PICTURE = mw.Image(b"\x89PNG", "image/png", name="a.png")
HISTORY = [
    mw.SystemMessage(
        "Hi.",
        tools_added=[mw.Tool("ls", "List.", {}), mw.NativeTool("gemini", {"googleSearch": {}})],
        tools_removed=["x"],
    ),
    mw.UserMessage(
        [
            "See\u2028this\x85",
            PICTURE,
            mw.File.from_url("https://example.com/a.pdf"),
            mw.File.from_id("f", provider="acme"),
        ]
    ),
    mw.AssistantMessage(
        [
            mw.Thinking("hm", replay={"signature": "S"}),
            mw.Thinking("", redacted=True),
            mw.Text("So.", citations=({"url": "u"},)),
            mw.Opaque("chat", {"type": "new"}),
            mw.ToolCall("a", "ls", {"n": 10**30}),
            mw.IncompleteToolCall("b", "ls", '{"p'),
        ],
        origin=ORIGIN,
        stop_reason="error",
        usage=mw.Usage(1, 2, 3, 4, reasoning_tokens=1, cost=0.5),
        error=mw.ErrorInfo("server", "down", status=500),
    ),
    mw.ToolResult("a", "no", is_error=True),
    mw.MediaDescription(PICTURE, "A cat.", origin=ORIGIN, usage=mw.Usage(1)),
    mw.Compaction("We talked.", keep=1, origin=ORIGIN),
]


def test_values_are_frozen_comparable_and_picklable():
    assert pickle.loads(pickle.dumps(HISTORY)) == HISTORY
    with pytest.raises(dataclasses.FrozenInstanceError):
        HISTORY[1].content = ()


def test_values_work_in_match():
    match mw.ToolResult("a", "ok"):
        case mw.ToolResult(id, (mw.Text(text),)):
            assert (id, text) == ("a", "ok")
        case _:
            pytest.fail("no match")


def test_assistant_message_shows_only_what_is_readable_and_whole():
    turn = HISTORY[2]
    assert (turn.text, turn.thinking, [call.id for call in turn.tool_calls]) == ("So.", "hm", ["a"])
    assert mw.AssistantMessage(turn.content).stop_reason == "tool_use"
    assert mw.AssistantMessage("Hi").stop_reason == "stop"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mw.UserMessage({"role": "user"}), "cannot hold a dict"),
        (lambda: mw.UserMessage([mw.ToolCall("a", "ls", {})]), "cannot hold a ToolCall"),
        (lambda: mw.ToolResult(mw.ToolCall("a", "ls", {}), "ok"), "the call's id"),
        (lambda: mw.Image("a.png", "image/png"), "from_path"),
        (lambda: mw.dumps([{"role": "user"}]), "from_wire"),
    ],
)
def test_common_slips_are_named(build, message):
    with pytest.raises(TypeError, match=message):
        build()


def test_round_trip_with_one_line_a_message():
    text = mw.dumps(HISTORY)
    assert len(text.splitlines()) == len(HISTORY)
    assert mw.loads(text) == HISTORY == mw.loads(mw.dumps(HISTORY[:2]) + mw.dumps(HISTORY[2:]))


def test_unknown_fields_and_types_survive():
    records = [
        {"version": 1, "type": "bookmark", "label": "here"},
        {"version": 1, "type": "system", "content": [{"type": "section", "name": "rules"}]},
        {
            "version": 1,
            "type": "user",
            "content": [{"type": "text", "text": "Hi", "tone": 1}, {"type": "smell"}],
            "at": 5,
        },
        {
            "version": 1,
            "type": "assistant",
            "content": [],
            "stop_reason": "bored",
            "usage": {"audio_tokens": 2},
        },
    ]
    again = mw.dumps(mw.loads("\n".join(map(json.dumps, records))))
    assert [json.loads(line) for line in again.splitlines()] == records


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"version": 2, "type": "user"}', "upgrade"),
        ('{"role": "user", "content": "Hi"}', "from_wire"),
        ('{"version": 1, "type": "tool_result", "content": []}', "no call_id"),
        ('{"version": 1, "type": "user", "content": [{"type": "text", "text": 1}]}', "Text.text"),
        ('{"version": 1, "ty', "not valid JSON"),
        ('{"version": 1,}', "trailing comma"),
        ("// a note", "no comments"),
        ("```json", "Markdown fence"),
        ("{'version': 1}", "json.dumps"),
    ],
)
def test_unreadable_line_is_named(line, cause):
    with pytest.raises(mw.FormatError, match=rf"line 2\b.*{cause}"):
        mw.loads(mw.dumps("Hi") + line)
