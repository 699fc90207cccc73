"""The floor: a socket, a split into lines and `json.loads`, with no check of any kind."""

import json
import socket
from urllib.parse import urlsplit

PATHS = {
    "responses": "responses",
    "chat": "chat/completions",
    "anthropic": "messages",
    "gemini": "models/m:stream",
}


def _piece(event):
    if "choices" in event:
        delta = event["choices"][0]["delta"]
        return (
            delta["tool_calls"][0]["function"]["arguments"]
            if "tool_calls" in delta
            else delta.get("content", "")
        )
    if "candidates" in event:
        return event["candidates"][0]["content"]["parts"][0]["text"]
    delta = event.get("delta", "")
    return delta if isinstance(delta, str) else delta.get("text") or delta.get("partial_json", "")


def connect(protocol, url, history):
    parts = urlsplit(url)
    connection = socket.create_connection((parts.hostname, parts.port))
    lines = connection.makefile("rb")

    def send():
        body = json.dumps(history).encode()
        head = f"POST {parts.path}/{PATHS[protocol]} HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        size = 0
        for line in lines:
            if line.startswith(b"data: {"):
                size += len(_piece(json.loads(line[6:].decode())))
            elif line == b"0\r\n":
                break
        return size

    return send
