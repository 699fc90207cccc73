"""A model gets its own turns back exactly."""

from dataclasses import replace

import pytest

import modelwire as mw
from tests.support.wire import ASK, LS, PICTURE, call, kinds, named, plain, said, send, text, turns

CLAUDE, GPT, GEMINI = map(
    named, ("anthropic/claude-opus-5-5", "openai/gpt-6.1-sol", "gemini/gemini-3.8-flash")
)
RESULT = mw.ToolResult("a", "ok")


def signed(model, signature, *content):
    return said(model, mw.Thinking("hm", replay={"signature": signature}), *content or ["Yes."])


class TestResponses:
    ITEM = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "E", "new": 1}  # noqa: RUF012
    TURN = (
        mw.Thinking("", replay={"item": ITEM}),
        mw.Text("One", citations=({"type": "url_citation"},), replay={"id": "msg_1", "phase": "commentary"}),
        mw.Text("No.", replay={"id": "msg_1", "phase": "commentary", "type": "refusal"}),
        call("a", id="fc_1", arguments='{ "path": "." }', namespace="files"),
    )

    def test_items_return_in_their_full_shapes(self):
        parts = [
            {"type": "output_text", "text": "One", "annotations": [{"type": "url_citation"}]},
            {"type": "refusal", "refusal": "No."},
        ]
        fields = {"status": "completed", "phase": "commentary", "content": parts}
        function = {"name": "ls", "arguments": '{ "path": "." }', "namespace": "files", "status": "completed"}
        assert turns(GPT, [ASK, said(GPT, *self.TURN), RESULT])[1:4] == [
            self.ITEM,
            {"type": "message", "role": "assistant", "id": "msg_1", **fields},
            {"type": "function_call", "id": "fc_1", "call_id": "a", **function},
        ]

    def test_cancelled_turn_loses_its_ids_and_keeps_its_phase(self):
        items = turns(GPT, [ASK, said(GPT, *self.TURN, stop_reason="aborted"), RESULT])
        assert not any("id" in item for item in items) and items[1]["phase"] == "commentary"

    def test_no_item_id_is_sent_twice(self):
        items = turns(GPT, [ASK, *[said(GPT, *self.TURN), RESULT] * 2])
        assert [item["id"] for item in items if "id" in item] == ["rs_1", "msg_1", "fc_1"]

    def test_edited_arguments_win_over_the_raw_text(self):
        edited = replace(self.TURN[3], arguments={"path": "/tmp"})
        assert turns(GPT, [ASK, said(GPT, edited), RESULT])[1]["arguments"] == '{"path":"/tmp"}'

    @pytest.mark.parametrize("raw", ["", "null"])
    def test_absent_arguments_return_as_an_object(self, raw):
        turn = said(GPT, mw.ToolCall("a", "ls", {}, replay={"arguments": raw}))
        assert turns(GPT, [ASK, turn, RESULT])[1]["arguments"] == "{}"

    def test_built_in_client_call_stays_out_unless_the_server_answered_it(self):
        shell = mw.Opaque("responses", {"type": "shell_call", "call_id": "s"})
        output = mw.Opaque("responses", {"type": "shell_call_output", "call_id": "s"})
        assert turns(GPT, [ASK, said(GPT, self.TURN[0], shell), ASK]) == turns(GPT, [ASK, ASK])
        assert turns(GPT, [ASK, said(GPT, shell, output), ASK])[1:3] == [shell.data, output.data]

    def test_switches(self):
        def items(**switches):
            model = plain("responses", **switches)
            thought = mw.Thinking(
                "x", replay={"item": {"type": "reasoning", "id": "r", "content": [{"text": "x"}]}}
            )
            history = [ASK, said(model, thought, self.TURN[3], "After."), RESULT]
            return mw.prepare(model, history).body["input"][1:-1]

        assert [item["type"] for item in items()] == ["function_call", "message"]
        assert [item["type"] for item in items(calls_last=True)] == ["message", "function_call"]
        assert items(plain_reasoning_replay=True)[0]["type"] == "reasoning"
        assert "status" in items()[0] and "status" not in items(supports_item_status=False)[0]


class TestMessages:
    SEARCH = mw.Opaque(
        "anthropic", {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
    )
    FOUND = mw.Opaque("anthropic", {"type": "web_search_tool_result", "tool_use_id": "srv", "content": []})

    def test_paused_turn_goes_back_unchanged_with_its_container(self):
        paused = said(
            CLAUDE, "Looking.", self.SEARCH, stop_reason="pause", replay={"container": {"id": "box"}}
        )
        request = send(CLAUDE, [ASK, paused], cache="none")
        assert request.body["messages"][-1]["content"][-1] == self.SEARCH.data
        assert request.body["container"] == "box" and request.adjustments == ()
        resumed = turns(CLAUDE, [ASK, paused, said(CLAUDE, self.FOUND, "Found."), ASK])
        assert resumed[:2] == request.body["messages"] and resumed[2]["content"][0] == self.FOUND.data

    @pytest.mark.parametrize("ending", ["pause", "length"])
    def test_server_call_that_will_never_finish_stays_out(self, ending):
        history = [ASK, said(CLAUDE, "Looking.", self.SEARCH, stop_reason=ending), ASK]
        assert "server_tool_use" not in text(send(CLAUDE, history))

    def test_server_result_stays_out_without_its_call(self):
        history = [ASK, said(CLAUDE, self.SEARCH, stop_reason="error"), said(CLAUDE, self.FOUND, "So."), ASK]
        assert "srv" not in text(send(CLAUDE, history))

    def test_call_names_the_code_that_made_it_only_while_that_is_sent(self):
        history = [ASK, said(CLAUDE, self.SEARCH, call("a", caller={"tool_id": "srv"})), RESULT]
        assert text(send(CLAUDE, history)).count("srv") == 2
        assert "srv" not in text(send(CLAUDE, [*history, said(GPT, "Done."), ASK]))

    def test_server_blocks_and_citations_reach_no_other_model(self):
        history = [
            ASK,
            said(CLAUDE, self.SEARCH, self.FOUND, mw.Text("So.", citations=({"url": "cited"},))),
            ASK,
        ]
        assert "cited" in text(send(CLAUDE, history))
        assert turns(plain("anthropic"), history)[1]["content"] == [{"type": "text", "text": "So."}]

    def test_empty_signature_is_sent_only_where_it_is_taken(self):
        model = plain("anthropic", empty_signatures=True)
        first = turns(model, [ASK, said(model, mw.Thinking("hm"), "Yes."), ASK])[1]["content"][0]
        assert first == {"type": "thinking", "thinking": "hm", "signature": ""}

    def test_hiding_thinking_keeps_the_signature(self):
        request = send(CLAUDE, [ASK, signed(CLAUDE, "SIG"), ASK], reasoning="low", thinking_display="omitted")
        assert request.body["thinking"]["display"] == "omitted" and "SIG" in text(request)

    @pytest.mark.parametrize(
        "change",
        [
            mw.SystemMessage("Be kind."),
            mw.SystemMessage(tools_added=[LS]),
            mw.Compaction("Earlier.", keep=2),
            mw.ToolResult("a", "late"),
            mw.UserMessage([PICTURE]),
        ],
    )
    @pytest.mark.parametrize("bound", [True, False])
    def test_signatures_made_before_the_prefix_changed_stay_out_for_good(self, change, bound):
        model = plain("anthropic", prefix_bound_thinking=bound, media_count=1)
        history = [mw.UserMessage([PICTURE]), said(None, call("a")), ASK, signed(model, "OLD")]
        assert "OLD" in text(send(model, [*history, ASK]))
        request = send(model, [*history, change, ASK, signed(model, "NEW"), ASK])
        assert "NEW" in text(request)
        assert ("OLD" not in text(request)) == ("thinking_dropped" in kinds(request)) == bound

    def test_server_is_asked_to_drop_signatures_that_an_option_voided(self):
        request = send(CLAUDE, [ASK, signed(CLAUDE, "SIG"), ASK], system="It is noon.")
        assert request.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
        assert request.headers["anthropic-beta"] == "thinking-binding-controls-2026-08-01"

    def test_budgeted_thinking_waits_for_a_foreign_round_to_end(self):
        model = named("anthropic/claude-sonnet-4-5")

        def kind(*history):
            return send(model, [ASK, *history], reasoning="low").body["thinking"]["type"]

        assert kind(said(GPT, call("a")), RESULT) == "disabled"
        assert kind(said(GPT, call("a")), RESULT, said(model, "Done."), ASK) == "enabled"
        assert (
            kind(signed(model, "S", call("a")), RESULT, said(model, call("b")), mw.ToolResult("b", ""))
            == "enabled"
        )


class TestGemini:
    def test_every_part_keeps_its_own_signature(self):
        blocks = [
            kind(words, replay={"thoughtSignature": words + "S"})
            for kind, words in [(mw.Thinking, "hm"), (mw.Text, "Hi"), (mw.Text, "")]
        ]
        assert turns(GEMINI, [ASK, said(GEMINI, *blocks), ASK])[1]["parts"] == [
            {"text": "hm", "thought": True, "thoughtSignature": "hmS"},
            {"text": "Hi", "thoughtSignature": "HiS"},
            {"text": "", "thoughtSignature": "S"},
        ]

    @pytest.mark.parametrize(
        ("switch", "ids"), [("issued", ["a", None]), ("all", ["a", "b"]), ("none", [None, None])]
    )
    def test_ids_go_on_call_and_response_alike(self, switch, ids):
        model = plain("gemini", function_call_ids=switch)
        _, calls, responses = turns(
            model, [ASK, said(model, replace(call("a"), replay={"id": "a"}), call("b"))]
        )
        assert [part["functionCall"].get("id") for part in calls["parts"]] == ids
        assert [part["functionResponse"].get("id") for part in responses["parts"]] == ids

    def test_signatures_can_be_turned_off(self):
        model = plain("gemini", "gemini-2.5-flash", thought_signatures=False)
        assert "thoughtSignature" not in text(
            send(model, [ASK, said(model, call("a", thoughtSignature="S"))])
        )


class TestChat:
    DETAILS = ({"type": "reasoning.text", "text": "hm", "signature": "S"},)

    def message(self, replay, author=None, **switches):
        model = plain("chat", **switches)
        return turns(model, [ASK, said(author or model, mw.Thinking("hm", replay=replay), "Yes."), ASK])[1]

    @pytest.mark.parametrize(
        ("style", "replay", "fields"),
        [
            ("none", {"field": "reasoning"}, {}),
            ("field", {"field": "reasoning"}, {"reasoning": "hm"}),
            ("field", {"field": "reasoning_content"}, {"reasoning_content": "hm"}),
            (
                "details",
                {"field": "reasoning", "reasoning_details": DETAILS},
                {"reasoning_details": [*DETAILS]},
            ),
            ("details", {"field": "reasoning"}, {"reasoning": "hm"}),
            ("tags", {"field": "tags"}, {"content": "<think>hm</think>Yes."}),
            (
                "parts",
                {"field": "parts"},
                {
                    "content": [
                        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
                        {"type": "text", "text": "Yes."},
                    ]
                },
            ),
        ],
    )
    def test_reasoning_returns_in_the_models_style(self, style, replay, fields):
        bare = {"role": "assistant", "content": "Yes."}
        assert self.message(replay, reasoning_replay=style) == {**bare, **fields}
        assert self.message(replay, author=GPT, reasoning_replay=style) == bare

    def test_required_reasoning_content_is_never_another_models(self):
        assert self.message(None, requires_reasoning_content=True)["reasoning_content"] == "hm"
        assert self.message(None, author=GPT, requires_reasoning_content=True)["reasoning_content"] == ""

    def test_signature_of_a_turn_with_no_calls_returns_to_its_model(self):
        history = [ASK, said(plain("chat"), "Yes.", replay={"extra_content": {"google": "S"}}), ASK]
        assert turns(plain("chat"), history)[1]["extra_content"] == {"google": "S"}
        assert "extra_content" not in turns(plain("chat", "other"), history)[1]

    def test_foreign_calls_get_the_placeholder_where_signatures_are_checked(self):
        first, second = turns(plain("chat", thought_signatures=True), [ASK, said(GPT, call("a"), call("b"))])[
            1
        ]["tool_calls"]
        assert first["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
        assert "extra_content" not in second


def test_a_call_made_by_a_program_names_it_while_the_program_is_sent():
    caller = {"type": "program", "caller_id": "p"}
    program = mw.Opaque("responses", {"type": "program", "id": "cm_1", "call_id": "p", "code": "ls()"})
    turn = said(GPT, program, call("a", caller=caller))
    assert [item.get("caller") for item in turns(GPT, [ASK, turn, RESULT])] == [None, None, caller, caller]
    assert "caller" not in text(send(GPT, [ASK, replace(turn, stop_reason="aborted"), RESULT]))
    assert "caller" not in text(send(plain("responses"), [ASK, turn, RESULT]))


def test_an_imported_chat_turn_returns_its_own_signature():
    model = plain("chat")
    signed = {"role": "assistant", "content": "Hi.", "extra_content": {"google": {"thought_signature": "S"}}}
    messages = [{"role": "user", "content": "Go."}, signed, {"role": "user", "content": "Go."}]
    assert turns(model, mw.from_wire("chat", messages, origin=model)) == messages


def test_reasoning_that_is_sent_keeps_the_id_of_its_item_when_other_reasoning_is_left_out():
    bare = mw.Thinking("", replay={"item": {"type": "reasoning", "id": "rs_1"}})
    sealed = mw.Thinking("", replay={"item": {"type": "reasoning", "id": "rs_2", "encrypted_content": "E"}})
    turn = said(GPT, bare, mw.Text("Looking.", replay={"id": "msg_1"}), sealed, call("a", id="fc_1"))
    ids = [item.get("id") for item in turns(GPT, [ASK, turn, RESULT])]
    assert ids == [None, None, "rs_2", "fc_1", None]
