import pytest

import modelwire as mw
from tests.support.live import live_client

pytestmark = pytest.mark.live


def test_a_round_stopped_on_one_protocol_is_finished_on_another(ollama, tmp_path):
    asked = []

    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        asked.append(city)
        return "Sunny, 21 degrees"

    for protocol, rounds in [("responses", 1), ("anthropic", 2)]:
        with live_client() as client, mw.Conversation(tmp_path / "talk.db") as conversation:
            if not conversation.history:
                conversation.append("What is the weather in Paris?")
            reply = conversation.run(
                client,
                ollama.model(protocol),
                tools=[get_weather],
                max_rounds=rounds,
                temperature=0,
                max_tokens=60,
            )
    assert (asked, reply.stop_reason, reply.origin.protocol) == (["Paris"], "stop", "anthropic")
