"""The request bytes of a tool loop, over HTTP and over the WebSocket, as a loopback server counts them.

python -m benchmarks.websocket_bytes
"""

from itertools import accumulate

import modelwire as mw
from tests.support.responses_socket import Reply, ResponsesServer

ROUNDS = 50
SHOWN = (1, 10, 20, 30, 40, 50)
INSTRUCTIONS = "Work carefully. " * 125
RESULT = "A line of a file.\n" * 111


def read_file(path: str) -> str:
    """Read a text file."""
    return RESULT


def measure(websocket: bool) -> list[int]:
    """The bytes sent up to and including each round: bodies or frames, without headers or compression."""
    history = [mw.SystemMessage(INSTRUCTIONS, tools_added=[read_file]), mw.UserMessage("Read every file.")]
    with ResponsesServer() as server, mw.Client(websocket=websocket) as client:
        server.replies += [Reply(("reasoning", "call"))] * ROUNDS
        for _ in range(ROUNDS):
            reply = client.complete(server.model(), history, session_id="loop")
            history += [reply, *(mw.ToolResult(c.id, read_file(**c.arguments)) for c in reply.tool_calls)]
        # The server must have seen the whole conversation either way.
        assert len(server.received[-1].context["input"]) == 1 + 3 * (ROUNDS - 1)
        return list(accumulate(request.size for request in server.received))


if __name__ == "__main__":
    http, socket = measure(websocket=False), measure(websocket=True)
    print(f"{'rounds':>6} {'HTTP':>12} {'WebSocket':>12} {'ratio':>6}")
    for rounds in SHOWN:
        whole, new = http[rounds - 1], socket[rounds - 1]
        print(f"{rounds:>6} {whole:>12,} {new:>12,} {whole / new:>6.1f}")
