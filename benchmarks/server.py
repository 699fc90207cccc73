"""A loopback server that sends one HTTP chunk for each event, and prints its port.

The URL says what to send: `/text/20000/v1/...` is that many deltas in a burst, `/call/1000000/v1/...` one
call of that many bytes, and `/paced/100/v1/...` that many deltas at 50 a second.
"""

import asyncio
import re
from contextlib import suppress
from functools import cache

from benchmarks.made_up_streams import STREAMS, call_fragments, words

PACE = 1 / 50
ENDPOINTS = {"/responses": "responses", "/chat/": "chat", "/messages": "anthropic", "/models/": "gemini"}
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


@cache
def writes(path):
    _, kind, size, _ = path.split("/", 3)
    protocol = next(protocol for part, protocol in ENDPOINTS.items() if part in path)
    pieces = call_fragments(int(size)) if kind == "call" else words(int(size))
    chunks = [
        b"%x\r\n%b\r\n" % (len(event), event) for event in STREAMS[protocol](pieces, call=kind == "call")
    ]
    chunks[0], chunks[-1] = HEAD + chunks[0], chunks[-1] + b"0\r\n\r\n"
    return chunks if kind == "paced" else [b"".join(chunks)]


async def serve(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            await reader.readexactly(int(re.search(r"(?i)content-length: (\d+)", head)[1]))
            for number, data in enumerate(writes(head.split()[1])):
                if number:
                    await asyncio.sleep(PACE)
                writer.write(data)
                await writer.drain()
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=8192)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
