"""Changes of instructions, tools and effort in the middle of a conversation."""

from dataclasses import replace

import pytest

import modelwire as mw
from tests.support import sdk_types
from tests.support.wire import ASK, CAT, LS, PROTOCOLS, call, kinds, named, plain, said, send, text, turns

CLAUDE, GPT = named("anthropic/claude-opus-5-5"), named("openai/gpt-6.1-sol")
START = (mw.SystemMessage("Be brief.", tools_added=[LS]), ASK, said(None, "Hi."))
SEARCH = mw.NativeTool("anthropic", {"type": "web_search_20250305", "name": "web_search"})


def roles(model, history, **options):
    return [turn.get("role") or turn["type"] for turn in turns(model, history, **options)]


def test_removals_apply_first_and_a_repeated_name_replaces():
    newer = replace(LS, description="newer")
    assert mw.current_tools(
        [mw.SystemMessage(tools_added=[LS, CAT]), mw.SystemMessage(tools_added=[newer])]
    ) == [newer, CAT]
    assert mw.current_tools([*START, mw.SystemMessage(tools_added=[newer], tools_removed=["ls"])]) == [newer]
    assert (
        mw.current_tools(
            [mw.SystemMessage(tools_added=[SEARCH]), mw.SystemMessage(tools_removed=["web_search"])]
        )
        == []
    )


def test_native_tools_of_one_name_serve_a_protocol_each():
    others = mw.NativeTool("responses", {"type": "web_search"})
    assert send(plain("anthropic"), "Hi", tools=[SEARCH, others], cache="none").body["tools"] == [
        SEARCH.definition
    ]
    assert send(plain("responses"), "Hi", tools=[SEARCH, others]).body["tools"] == [others.definition]
    request = send(plain("chat"), "Hi", tools=[SEARCH, others])
    assert "tools" not in request.body and kinds(request) == ["tool_dropped"] * 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_options_are_short_for_a_leading_system_message(protocol):
    model = plain(protocol)
    assert send(model, [ASK], system="Be brief.", tools=[LS]) == send(model, START[:2])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_changes_are_folded_into_the_head_by_default(protocol):
    change = mw.SystemMessage("Be kind.", tools_added=[CAT], tools_removed=["ls"])
    request = send(plain(protocol), [*START, change, ASK])
    folded = [mw.SystemMessage("Be brief.\n\nBe kind.", tools_added=[CAT]), *START[1:], ASK]
    assert request.body == send(plain(protocol), folded).body
    assert set(kinds(request)) == {"system_folded"}


def test_declaring_the_same_tool_again_is_no_change():
    assert send(plain("chat"), [*START, mw.SystemMessage(tools_added=[LS]), ASK]).adjustments == ()


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("chat", ["system", "user", "assistant", "tool", "system", "user"]),
        ("responses", ["user", "function_call", "function_call_output", "developer", "user"]),
        ("anthropic", ["user", "assistant", "user", "user", "system"]),
    ],
)
def test_instructions_inside_a_round_wait_for_its_results(protocol, expected):
    history = [*START[:2], said(None, call("a")), mw.SystemMessage("Be kind."), mw.ToolResult("a", "ok"), ASK]
    assert roles(plain(protocol, mid_conversation_system=True), history) == expected


def test_messages_changes_tools_in_place():
    request = send(
        CLAUDE, [*START, mw.SystemMessage("Be kind.", tools_added=[CAT], tools_removed=["ls"]), ASK]
    )
    assert [tool["name"] for tool in request.body["tools"]] == ["ls"] and request.adjustments == ()
    removal, addition, instruction = request.body["messages"][-1]["content"]
    assert removal == {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "ls"}}
    assert addition["tool"]["definition"]["name"] == "cat" and instruction["text"] == "Be kind."
    assert (
        request.headers["anthropic-beta"]
        == "mid-conversation-tool-changes-2026-07-01,inline-tools-2026-09-15"
    )
    assert sdk_types.faults("anthropic", request.body) == []


def test_responses_adds_tools_in_place_and_folds_a_removal():
    added = [*START, mw.SystemMessage(tools_added=[CAT]), ASK]
    request = send(GPT, added, tool_choice="cat")
    assert [tool["name"] for tool in request.body["tools"]] == ["ls"]
    assert request.body["input"][2]["type"] == "additional_tools"
    assert sdk_types.faults("responses", request.body) == []
    request = send(GPT, [*added, mw.SystemMessage(tools_removed=["ls"])])
    assert [tool["name"] for tool in request.body["tools"]] == ["cat"] and "additional_tools" not in text(
        request
    )


def test_chat_adds_tools_in_place():
    message = turns(
        plain("chat", mid_conversation_tools=True), [*START, mw.SystemMessage(tools_added=[CAT]), ASK]
    )[-2]
    assert message["role"] == "system" and message["tools"][0]["function"]["name"] == "cat"


def test_first_tools_always_go_to_the_head():
    assert "tools" in send(CLAUDE, [ASK, said(None, "Hi."), mw.SystemMessage(tools_added=[CAT]), ASK]).body


def test_gateway_does_not_inherit_the_makers_abilities():
    request = send(
        plain("anthropic", CLAUDE.id),
        [*START, mw.SystemMessage("Be kind."), ASK],
        reasoning="low",
        cache="long",
    )
    assert "system" not in [message["role"] for message in request.body["messages"]]
    assert "anthropic-beta" not in request.headers
    assert not any(word in text(request) for word in ("eager_input_streaming", "1h", "block_binding"))


@pytest.mark.parametrize(("model", "head"), [(CLAUDE, "output_config"), (GPT, "reasoning")])
def test_effort_changes_in_place_and_the_head_holds(model, head):
    history = [ASK, said(model, "One.", reasoning_level="low"), ASK]
    second = send(model, history, reasoning="high", cache="none")
    assert second.body[head]["effort"] == "low"
    assert turns(model, history, reasoning="high")[-1][head] == {"effort": "high"}
    assert sdk_types.faults(model.provider.protocol, second.body) == []
    longer = [*history, said(model, "Two.", reasoning_level="high"), ASK]
    assert turns(model, longer, reasoning="high")[:-2] == turns(model, history, reasoning="high")
    assert len(turns(model, history, reasoning="low")) == 3


def test_effort_in_place_brings_its_beta():
    request = send(CLAUDE, [ASK, said(CLAUDE, "One.", reasoning_level="low"), ASK], reasoning="high")
    assert "mid-conversation-output-config-2026-07-01" in request.headers["anthropic-beta"]


def test_effort_goes_to_the_head_on_other_models():
    model = plain("responses")
    history = [ASK, said(model, "One.", reasoning_level="low"), ASK]
    assert send(model, history, reasoning="high").body["reasoning"]["effort"] == "high"
