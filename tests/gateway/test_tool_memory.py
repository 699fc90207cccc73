"""Clients choose the tools, so what is remembered of those is bounded by size."""

import gc
import tracemalloc

import pytest

import modelwire as mw
from modelwire._client.operations.reply import build_for_sending
from modelwire._core.support import sized_cache


@pytest.mark.parametrize("place", ["description", "parameters"])
def test_large_tools_do_not_pile_up(fake, monkeypatch, place):
    monkeypatch.setattr(sized_cache, "MOST_BYTES", 250_000)

    def send(number):
        text = f"{number} " + "word " * 20_000
        schema = {"type": "object", "description": text if place == "parameters" else ""}
        tool = mw.Tool(f"tool_{number}", text if place == "description" else "", schema)
        build_for_sending(fake.model(), [mw.SystemMessage("", tools_added=[tool]), mw.UserMessage("Hi")], {})

    send(0)
    tracemalloc.start()
    try:
        for number in range(1, 30):
            send(number)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 2_500_000
    finally:
        tracemalloc.stop()
