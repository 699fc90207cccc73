import lm15
from lm15.transports import StdlibAsyncTransport

from benchmarks.clients import KEY
from benchmarks.clients.lm15_sync import CLASSES, build


def connect(protocol, url, history):
    transport = StdlibAsyncTransport(max_connections=10_000)
    client = getattr(lm15, f"Async{CLASSES[protocol]}")(api_key=KEY, base_url=url, transport=transport)
    request = build(protocol, history)

    async def send():
        size = 0
        async for event in client.stream(request):
            if isinstance(event, lm15.StreamDeltaEvent):
                delta = event.delta
                size += len(delta.text if isinstance(delta, lm15.TextDelta) else delta.input)
        return size

    return send
