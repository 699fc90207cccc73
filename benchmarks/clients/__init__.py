"""One module for each contender, run in that contender's own environment.

`connect(protocol, url, history)` returns a function, plain or async, that sends one streamed request and
returns how many characters of text and of call arguments it was given. `history` is None for a one-line
question, else the tools and the tool rounds of `benchmarks.histories`.
"""

MODELS = {
    "responses": "gpt-4.1",
    "chat": "gpt-4.1",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
}
KEY = "not-a-key"
