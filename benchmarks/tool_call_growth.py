"""Shows that a call costs time in proportion to its size: python -m benchmarks.tool_call_growth"""

import json

from benchmarks.made_up_streams import FRAGMENT, STREAMS, call_fragments, time_reading


def seconds(protocol, size):
    pieces = call_fragments(size)
    text = "".join(pieces)
    best, message = time_reading(protocol, STREAMS[protocol](pieces, call=True), repeats=15)
    # Gemini streams values and not JSON text, so there the whole text is the value.
    assert message.tool_calls[0].arguments == (
        {"content": text} if protocol == "gemini" else json.loads(text)
    )
    return best


if __name__ == "__main__":
    print(f"CPU time to read one call in {FRAGMENT}-byte fragments, best of 15")
    print(f"{'protocol':<10} {'100 KB':>10} {'1 MB':>10} {'ratio':>6}")
    for protocol in STREAMS:
        small, large = seconds(protocol, 100_000), seconds(protocol, 1_000_000)
        print(f"{protocol:<10} {small * 1000:>7.1f} ms {large * 1000:>7.1f} ms {large / small:>6.1f}")
