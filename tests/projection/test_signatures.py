"""Every recorded signature returns to its own model, and to no other."""

import json

import pytest

import modelwire as mw
from tests.projection.recorded import recorded_turns
from tests.support.corpus import needs_corpus
from tests.support.wire import ASK, PROTOCOLS, call, plain, said, send, text


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [text for item in value for text in strings(item)] if isinstance(value, list) else [value]


def trailing(message):
    """The strings of thinking that nothing follows, which servers refuse."""
    tail = []
    for block in reversed(message.content):
        if not isinstance(block, mw.Thinking):
            break
        tail += strings(dict(block.replay or {}))
    return tail


@needs_corpus
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_signatures_survive_storage_and_a_turn_elsewhere(protocol):
    own = plain(
        protocol, **{"reasoning_replay": "details", "thought_signatures": True} if protocol == "chat" else {}
    )
    others = [plain(other) for other in PROTOCOLS if other != protocol] + [plain(protocol, "other")]
    returned, lost = 0, []
    for case, message in recorded_turns():
        expect = case["expect"]
        if case["protocol"] != protocol or not expect["signatures"] or message.stop_reason == "error":
            continue
        results = [mw.ToolResult(block.id, "ok") for block in message.tool_calls]
        elsewhere = [said(others[0], "Also.", call("b")), mw.ToolResult("b", "ok")]
        history = mw.loads(mw.dumps([ASK, message, *results, ASK, *elsewhere]))
        for other in others:
            sent = text(send(other, history))
            assert not any(json.dumps(signature) in sent for signature in expect["signatures"]), case["id"]
        sent = strings(send(own, history).body) + (trailing(message) if protocol != "gemini" else [])
        readings = (expect["signatures"], expect.get("signatures_streamed") or expect["signatures"])
        if any(all(signature in sent for signature in reading) for reading in readings):
            returned += len(expect["signatures"])
        else:
            lost.append((case["id"], expect["features"]))
    assert lost == [] and returned
    print(protocol, returned)
