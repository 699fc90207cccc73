import modelwire as mw
from benchmarks.clients.modelwire_sync import build


def connect(protocol, url, history, **settings):
    client, (model, messages) = mw.AsyncClient(**settings), build(protocol, url, history)

    async def send():
        size = 0
        async with client.stream(model, messages) as stream:
            async for event in stream:
                if isinstance(event, mw.TextDelta):
                    size += len(event.text)
                elif isinstance(event, mw.ToolCallDelta):
                    size += len(event.fragment)
        return size

    return send
