from functools import partial

from benchmarks.clients import modelwire_async

connect = partial(modelwire_async.connect, transport="aiohttp")
