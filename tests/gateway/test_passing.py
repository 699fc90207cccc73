"""What a request or a reply of the model's own protocol may not take with it."""

import json

import pytest

import modelwire as mw
from modelwire._wire.relay.envelope import Envelope, seal
from tests.gateway.serving import PROTOCOLS, events_in
from tests.protocols.decoders.reading import sse
from tests.protocols.decoders.wire import call_events, text_events
from tests.support.server import Reply, Server

QUESTION = {"role": "user", "content": "Hello"}


@pytest.mark.parametrize("inbound", PROTOCOLS)
def test_no_field_leads_to_another_model_or_address(gateway, inbound):
    fields = {
        "models": ["elsewhere"],
        "fallbacks": [{"model": "elsewhere"}],
        "Model": "elsewhere",
        "api_base": "elsewhere",
    }
    with Server(Reply([sse(*text_events(inbound, "Hi"))])) as server:
        gateway.route(server.model(inbound, body={"models": ["the owner's"]}))
        assert gateway.ask(inbound, **fields).status == 200
    (request,) = server.requests
    assert b"elsewhere" not in request.content and request.body["models"] == ["the owner's"]
    assert {f"body.{name}" for name in fields} <= {each.path for each in gateway.record().adjustments}


def test_reasoning_that_lost_its_envelope_reaches_no_other_model(gateway, fake):
    fake.script([mw.Thinking("The first model's thought."), "Hi"], "Hello")
    gateway.route(fake.model("chat", "first"))
    turn = gateway.ask("chat", stream=False).json()["choices"][0]["message"]
    assert turn.pop("reasoning_details") and "thought" in json.dumps(turn)
    gateway.route(fake.model("chat", "second"))
    assert gateway.ask("chat", messages=[QUESTION, turn, QUESTION]).status == 200
    assert fake.requests[1].body["messages"][1]["content"] == "Hi"
    assert "thought" not in json.dumps(fake.requests[1].body)


def test_a_signature_from_elsewhere_does_not_go_to_a_fallback_provider(gateway, fake):
    turn = [{"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"}, {"type": "text", "text": "Hi"}]
    fake.script("Hello")
    with Server(Reply(["{}"], 503)) as server:
        gateway.route([server.model("anthropic"), fake.model("anthropic")])
        messages = [QUESTION, {"role": "assistant", "content": turn}, QUESTION]
        assert gateway.ask("anthropic", messages=messages).status == 200
    assert b"c2lnbmVk" in server.requests[0].content
    assert not any("c2lnbmVk" in json.dumps(request.body) for request in fake.requests)


@pytest.mark.parametrize("cut", [True, False])
@pytest.mark.parametrize(
    ("inbound", "closing"), [("anthropic", "content_block_stop"), ("responses", "response.output_item.done")]
)
def test_a_call_with_no_arguments_is_closed_only_if_it_was_not_cut(gateway, inbound, closing, cut):
    events = call_events(inbound, "", cut=cut)
    with Server(Reply([sse(*events)])) as server:
        gateway.route(server.model(inbound))
        received = [event["type"] for event in events_in(gateway.ask(inbound).content)]
    assert received == [event["type"] for event in events if not (cut and event["type"] == closing)]


@pytest.mark.parametrize("inbound", ["anthropic", "responses", "chat"])
def test_nothing_after_the_last_event_is_handed_on(gateway, inbound):
    with Server(Reply([sse(*text_events(inbound, "Hi")) + b"data: afterwards\n\n"])) as server:
        gateway.route(server.model(inbound))
        response = gateway.ask(inbound)
    assert response.status == 200 and b"afterwards" not in response.content
    assert response.content.endswith(b"data: [DONE]\n\n" if inbound == "chat" else b"}\n\n")


@pytest.mark.parametrize("inbound", ["anthropic", "chat"])
def test_text_about_an_error_is_handed_on_as_it_came(gateway, inbound):
    with Server(Reply([sse(*text_events(inbound, "An error \ud83d", "\ude00"))])) as server:
        gateway.route(server.model(inbound))
        assert rb"An error \ud83d" in gateway.ask(inbound).content


def test_each_dropped_gemini_thought_is_noted_at_its_place_in_the_request(gateway, fake):
    foreign = seal(Envelope(("elsewhere", "gemini", "other"), passed=True, signature="c2ln"))
    question = {"role": "user", "parts": [{"text": "Hello"}]}
    parts = [{"text": "Hm.", "thought": thought, "thoughtSignature": foreign} for thought in (True, False)]
    first, second = ({"role": "model", "parts": [part]} for part in parts)
    fake.script("Hello")
    gateway.route(fake.model("gemini"))
    gateway.ask("gemini", contents=[question, first, question, second, question])
    assert [each.path for each in gateway.record().adjustments] == ["body.contents[1]", "body.contents[3]"]
