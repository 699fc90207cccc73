from urllib.parse import quote

import pytest

import modelwire as mw
from modelwire.testing import Fail, FakeProvider
from tests.conversation.helpers import calls, only, outcomes
from tests.conversation.version_1 import PICTURE

KEY = "sk-first-0123456789abcdef"
PRIVATE = {"extra_headers": {"x-gateway-token": KEY}, "extra_body": {"tenant_token": KEY}}


@pytest.fixture
def second():
    with FakeProvider(lambda history: "Fine.") as provider:
        yield provider


def holds_key(request):
    return [KEY in str(request.headers), KEY in str(request.body)]


def test_a_fallback_at_another_provider_gets_no_private_options(run, fake, second):
    heard = []
    fake.script(Fail("quota"), Fail("quota"))
    run(fallback=[fake.model(id="sibling"), second.model()], on_event=heard.append, **PRIVATE)
    assert [holds_key(request) for request in fake.requests] == [[True, True]] * 2
    assert [holds_key(request) for request in second.requests] == [[False, False]]
    withheld = [one.path for event in only(mw.Adjusted, heard) for one in event.adjustments]
    assert {"options.extra_headers", "options.extra_body"} <= set(withheld)


def test_nor_does_its_summary_or_a_vision_model(run, fake, second, conversation):
    conversation.append(mw.AssistantMessage("Yes."))
    conversation.append(mw.UserMessage([PICTURE, "And this?"]))
    fake.script(Fail("quota"))
    second.script("A picture.", Fail("context_overflow"), "A summary.", "Fine.")
    run(fake.model(images=False), fallback=second.model(), vision=second.model(), **PRIVATE)
    assert only(mw.Compaction, conversation.history)
    assert [holds_key(request) for request in second.requests] == [[False, False]] * 4


def test_nor_does_a_model_that_the_hook_picks(run, second):
    run(before_request=lambda request: {**request.options, "model": second.model()}, **PRIVATE)
    assert holds_key(second.requests[0]) == [False, False]


@pytest.mark.parametrize("place", ["key", "function", "fallback", "header", "variable", "url"])
def test_a_secret_in_a_tool_exception_is_neither_stored_nor_logged(
    place, run, fake, conversation, caplog, monkeypatch
):
    def work(x: str):
        raise RuntimeError(f"postgres://ana:{KEY}@db/shop refused" if place == "url" else f"{KEY} refused")

    if place == "variable":
        monkeypatch.setenv("GROQ_API_KEY", KEY)
    options = {
        "key": {"model": fake.provider(api_key=KEY).model("m")},
        "function": {"model": fake.provider(api_key=lambda rejected: KEY).model("m")},
        "fallback": {"fallback": fake.provider(api_key=KEY).model("m")},
        "header": {"extra_headers": {"x-gateway-token": KEY}},
    }
    fake.script(calls("work", "a"), "Done.")
    run(tools=[work], **options.get(place, {}))
    [(text, is_error)] = outcomes(conversation.history)
    assert is_error and "[redacted]" in text and text.endswith("refused")
    assert "Traceback" in caplog.text and "in work" in caplog.text
    assert KEY not in conversation.export() + caplog.text


@pytest.mark.parametrize("wrap", [str, lambda text: {"output": text}, lambda text: [text, PICTURE]])
def test_a_key_that_a_tool_prints_is_neither_stored_nor_sent(wrap, run, fake, conversation, monkeypatch):
    own, other = "sk-proj-a1B2c3D4e5F6g7H8", "gsk_Z9y8X7w6V5u4T3s2"
    monkeypatch.setenv("GROQ_API_KEY", other)
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed-here")

    def work(x: str):
        return wrap(f"A={own} B={other} C=not-needed-here D=postgres://ana:pass@db E={own[:14]}")

    fake.script(calls("work", "a"), "Done.")
    run(fake.provider(api_key=own).model("m"), tools=[work])
    [(text, is_error)] = outcomes(conversation.history)
    assert f"A=[redacted] B=[redacted] C=not-needed-here D=postgres://ana:pass@db E={own[:14]}" in text
    assert not is_error
    assert not any(key in conversation.export() + str(fake.requests[1].body) for key in (own, other))


@pytest.mark.parametrize("variable", ["GROQ_API_KEY", "AWS_SECRET_ACCESS_KEY", "MODELWIRE_GATEWAY_KEY"])
def test_a_key_that_begins_like_a_path_is_redacted_but_a_key_file_is_not(
    variable, run, fake, conversation, monkeypatch, tmp_path
):
    key, key_file = "/a1B2c3D4e5F6+g7H8i9J0", tmp_path / "k1L2m3N4o5P6.json"
    key_file.touch()
    monkeypatch.setenv(variable, key)

    def work(x: str):
        return f"A={key} B={quote(key, safe='')} C={key_file}"

    fake.script(calls("work", "a"), "Done.")
    run(tools=[work], extra_headers={"x-key-file": str(key_file)})
    assert outcomes(conversation.history) == [(f"A=[redacted] B=[redacted] C={key_file}", False)]
