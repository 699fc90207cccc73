"""A reply that is rewritten keeps its values, and its deltas spell what the whole reply holds."""

import json
from decimal import Decimal

import pytest

import modelwire as mw
from modelwire._client.building import build_request
from modelwire._wire.schemas import fitting
from modelwire._wire.schemas.dialects import DIALECTS
from modelwire._wire.schemas.plain import needs_no_fitting
from modelwire.testing import FakeProvider
from tests.protocols.decoders.reading import read
from tests.protocols.writers.relaying import make_writer, relay
from tests.support.wire import PROTOCOLS, plain

NUMBERS = {"type": "array", "items": {"type": "integer"}}
PROPERTIES = {
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "ids": NUMBERS,
    "inner": {"type": "object", "properties": {"ids": {"anyOf": [NUMBERS, {"type": "null"}]}}},
}
TOOL = mw.Tool("tag", "Tag.", {"type": "object", "properties": PROPERTIES})


def chat_stream(arguments, size):
    def event(delta, finish=None):
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"

    parts = [{"id": "a", "function": {"name": "tag"}}]
    parts += [{"function": {"arguments": arguments[at : at + size]}} for at in range(0, len(arguments), size)]
    events = [event({"tool_calls": [{"index": 0, **part}]}) for part in parts]
    return [text.encode() for text in (*events, event({}, "tool_calls"), "data: [DONE]\n\n")]


def restorer():
    return build_request(plain("chat"), "Go.", {"tools": [TOOL]}).restorer


def fragments(arguments, size):
    events = read("chat", chat_stream(arguments, size), restorer=restorer()).events
    return [event.fragment for event in events if isinstance(event, mw.ToolCallDelta)]


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"note": 'é "ids": "x', "ids": "[1, 2]"}, {"note": 'é "ids": "x', "ids": [1, 2]}),
        ({"inner": {"ids": "[1]"}, "note": "[2]"}, {"inner": {"ids": [1]}, "note": "[2]"}),
        ({"ids": "not a list"}, {"ids": "not a list"}),
    ],
)
def test_a_stringified_argument_is_corrected_in_the_deltas_and_for_every_writer(written, meant, size):
    text = json.dumps(written, indent=1)
    assert json.loads("".join(fragments(text, size))) == meant
    for protocol in PROTOCOLS:
        _, stream = relay("chat", chat_stream(text, size), make_writer(protocol), restorer=restorer())
        assert [call.arguments for call in read(protocol, stream).message.tool_calls] == [meant], protocol


def test_a_call_without_that_mistake_is_not_held():
    text = json.dumps({"note": 'About "ids": "these"', "ids": [1, 2]})
    assert fragments(text, 1) == list(text)


@pytest.mark.parametrize("format", ["json_schema", "prompt"])
def test_an_answer_that_is_rewritten_keeps_every_digit(format):
    digits = "[0.10, 12345678901234567.89]"
    with (
        FakeProvider(digits if format == "prompt" else f'{{"value": {digits}}}') as fake,
        mw.Client() as client,
    ):
        model = fake.model("chat", switches={"output_format": format})
        amounts = client.complete(model, "Go.", output_schema=list[Decimal]).parse(list[Decimal])
    assert list(map(str, amounts)) == ["0.10", "12345678901234567.89"]


@pytest.mark.parametrize("server", ["openai", "anthropic", "bedrock", "gemini", "llama.cpp"])
def test_the_quick_look_at_a_plain_schema_agrees_with_the_fitter(server, monkeypatch):
    properties = {
        "a": {"type": "string", "title": "A", "enum": ["", "x"], "minLength": 0, "maxLength": 1},
        "b": {"type": "number", "description": "B", "minimum": 0.5, "maximum": 2, "default": None},
        "c": {**NUMBERS, "minItems": 2, "maxItems": 3, "default": [1, 2]},
        "d": {"type": "object", "additionalProperties": True},
    }
    schema = {"type": "object", "properties": properties, "required": ["a"], "additionalProperties": False}
    rules = DIALECTS[server].loose
    assert needs_no_fitting(schema, rules)
    monkeypatch.setattr(fitting, "needs_no_fitting", lambda schema, rules: False)
    assert fitting._fit_anew(json.dumps(schema).encode(), rules, "parameters") == fitting.Fitted(schema)
