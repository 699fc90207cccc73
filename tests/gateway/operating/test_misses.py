"""Saying why a request missed the prompt cache."""

import pytest

import modelwire as mw
from modelwire._protocols.importing import read_head
from modelwire.gateway._log.misses import explain_cache
from modelwire.gateway._log.reading import latest_requests
from modelwire.gateway._requests.prompt import conversation_of, digests_of
from tests.gateway.operating.rows import logged, record, write
from tests.gateway.serving import PROTOCOLS, request_for

SCHEMA = {"type": "object", "properties": {}}
MISS = mw.Usage(5000, 0, 0, 5)
MARKER = {"cache_control": {"type": "ephemeral"}}


def history(system="Be brief.", tool="ls", turns=("One", "A", "Two")):
    roles = (mw.UserMessage, mw.AssistantMessage)
    messages = [roles[number % 2](text) for number, text in enumerate(turns)]
    return [mw.SystemMessage(system, tools_added=[mw.Tool(tool, "A tool.", SCHEMA)]), *messages]


def report_on(database, *requests):
    """Log these requests of one conversation, and explain the last. Each is a body and a record's fields."""
    for number, (body, fields) in enumerate(requests):
        digests = digests_of(read_head("anthropic", body))
        usual = {"started": number, "conversation": "c", "digests": digests, "usage": MISS}
        write(database, record(**usual | fields))
    return explain_cache(database, latest_requests(database)[0])


def body(*texts, **fields):
    return {"model": "m", "messages": [{"role": "user", "content": text} for text in texts], **fields}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_part_that_changed_is_named(gateway, fake, file, protocol):
    fake.script(lambda history: mw.AssistantMessage("Hi.", usage=MISS))
    gateway.route(fake.model(protocol), db=file.name)
    longer = ("One", "A", "Two", "B", "Three")
    steps = [
        (history(), ["first"]),
        (history(turns=longer), ["provider"]),
        (history("It is noon.", turns=longer), ["instructions"]),
        (history("It is one.", "cat", longer), ["tools", "instructions"]),
        (history("It is one.", "cat", ("One", "A", "2", "B", "Three")), ["turns"]),
    ]
    with mw.Client() as client:
        for messages, _ in steps:
            client.complete(gateway.model(protocol), messages)

    reports = [explain_cache(file, row) for row in logged(gateway, file, len(steps))]
    assert [[cause.part for cause in report.causes] for report in reports] == [parts for _, parts in steps]
    assert reports[-1].causes[0].explanation == "Turn 3 of the previous 5 was changed or removed."


@pytest.mark.parametrize(
    ("first", "second", "parts"),
    [
        ({}, {"model": "small"}, ["model"]),
        ({}, {"started": 900}, ["expired"]),
        ({"usage": mw.Usage(200)}, {}, ["short"]),
        ({}, {"usage": mw.Usage(200, 4900)}, []),
        ({"usage": mw.Usage(100_000)}, {"usage": mw.Usage(4000, 97_000)}, []),
        ({"usage": mw.Usage(100_000)}, {"usage": mw.Usage(16_000, 85_000)}, ["provider"]),
        ({"usage": None}, {}, ["first"]),
    ],
)
def test_causes_outside_the_prompt(database, first, second, parts):
    report = report_on(database, (body("a"), first), (body("a", "b"), second))
    assert [cause.part for cause in report.causes] == parts
    assert report.is_hit == (not parts)


def test_a_change_of_thinking_is_a_cause(file):
    thinking = {"type": "enabled", "budget_tokens": 2000}
    report = report_on(file, (body("a"), {}), (body("a", "b", thinking=thinking), {}))
    assert [cause.part for cause in report.causes] == ["options"]


@pytest.mark.parametrize("count", [1, 60])
def test_side_requests_are_not_taken_for_the_previous_one(file, count):
    sides = [(body("Name this chat.", system="Titles."), {})] * count
    report = report_on(file, (body("a"), {}), *sides, (body("a", "b"), {}))
    assert (report.previous.started, report.shared_turns) == (0, 1)


def test_a_hit_is_not_judged_by_a_request_that_shares_no_turn(file):
    side, main = {"usage": mw.Usage(9000)}, {"usage": mw.Usage(93_000, 8000)}
    assert not report_on(file, (body("Name this chat."), side), (body("a"), main)).is_hit


def test_counts_that_are_estimates_get_no_verdict(file):
    assert report_on(file, (body("a"), {}), (body("a", "b"), {"estimated": True})) is None


def test_a_first_turn_is_the_same_however_it_is_spelled():
    spellings = [
        "a",
        [{"content": "a", "role": "user"}],
        [{"type": "message", "role": "user", "content": "a"}, {"role": "assistant", "content": "b"}],
        [{"role": "user", "content": [{"text": "a", "type": "input_text"}]}],
    ]
    heads = [read_head("responses", {"model": "m", "input": turns}) for turns in spellings]
    assert len({conversation_of(head, "ana") for head in heads}) == 1


def test_moving_markers_and_billing_lines_are_no_change():
    def head(stamp, *contents):
        line = {"type": "text", "text": f"x-anthropic-billing-header: cch={stamp};"}
        return read_head("anthropic", body(*contents, system=[line, {"type": "text", "text": "Be brief."}]))

    block = {"type": "text", "text": "a"}
    heads = [head(1, [block | MARKER]), head(2, [block]), head(3, "a")]
    assert len({digests_of(each) for each in heads}) == 1
    assert len({conversation_of(each, "ana") for each in heads}) == 1


def test_a_marker_on_a_result_or_a_tool_is_no_change():
    def digests(outer, inner):
        result = {
            "type": "tool_result",
            "tool_use_id": "1",
            "content": [{"type": "text", "text": "a", **inner}],
        }
        tools = [{"name": "ls", "input_schema": SCHEMA, **outer}]
        return digests_of(read_head("anthropic", body([result | outer], tools=tools)))

    assert digests({}, {}) == digests(MARKER, {}) == digests({}, MARKER)


def test_a_conversation_is_its_session_or_else_its_first_turn():
    def fingerprint(text, caller="ana", **headers):
        _, request = request_for("chat", text=text)
        request["messages"].insert(0, {"role": "system", "content": "The same for all."})
        return conversation_of(read_head("chat", request, headers=headers), caller)

    assert (
        len({fingerprint("a"), fingerprint("b"), fingerprint("a", "bo"), fingerprint("a", session_id="s")})
        == 4
    )
    assert fingerprint("a", session_id="s") == fingerprint("b", session_id="s")


@pytest.mark.parametrize("turns", [None, 3, [], [None, [], {"role": []}], [{"content": [10**40, "\ud800"]}]])
def test_a_malformed_request_has_digests_too(turns):
    head = read_head("chat", {"model": "m", "messages": turns})
    assert len(conversation_of(head, "ana")) == 16
    assert digests_of(head) != digests_of(read_head("chat", body("a")))
