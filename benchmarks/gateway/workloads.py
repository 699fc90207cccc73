"""The routes and the sizes of the work, which the load and the upstream must agree on."""

PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages"}
MODELS = {"chat": "gpt-4o", "messages": "claude-sonnet-4-6"}
WORDS = {"chat": "zqc", "messages": "zqm"}
"""A reply's text shows which upstream protocol wrote it."""
ROUTES = ("messages>chat", "chat>messages", "chat>chat", "messages>messages")
WORKLOADS = ("small_json", "small_stream", "history", "new_history", "burst", "paced")
KEY = "sk-benchmark-0123456789abcdef"

SMALL = 5
"""The deltas in a small reply."""
AT_ONCE = 4
"""The small requests that are in flight together."""
BURST = 2000
"""The deltas in a burst."""
ROUNDS_OF_HISTORY = 100
STREAMS = 200
"""The streams that are paced together."""
RATE = 10
"""The deltas a second on each paced stream."""
PACED = 10
"""The paced deltas on each stream."""

LIMITS = {
    "translating": {"small_json": 4, "small_stream": 4, "burst": 3, "paced": 1.5, "history": 7},
    "same protocol": {"small_json": 2.5, "small_stream": 2.5, "burst": 2.5, "paced": 1.3, "history": 3},
}
"""The most CPU that modelwire may use, as a multiple of the relay's. `new_history` has no limit."""


def kind_of(route):
    inbound, upstream = route.split(">")
    return "same protocol" if inbound == upstream else "translating"
