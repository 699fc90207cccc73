"""Made-up requests for the log, and small helpers for real ones."""

import secrets
import time

import modelwire as mw
from modelwire.gateway import RequestRecord
from modelwire.gateway._keys.spend import spending
from modelwire.gateway._log.entries import entry_for
from modelwire.gateway._log.reading import latest_requests
from modelwire.gateway._log.writing import write_entries

PRICES = {"input": 0, "output": 1000}
"""A tenth of a cent for each token of output."""
_PROVIDER = mw.Provider("acme", protocol="chat", base_url="http://127.0.0.1:9/v1")


def record(model="big", **fields):
    usual = {
        "id": f"mw0{secrets.token_hex(12)}",
        "started": time.time(),
        "protocol": "chat",
        "action": "reply",
        "caller": "ana",
        "model": model and _PROVIDER.model(model),
        "status": 200,
        "outcome": "stop",
        "usage": mw.Usage(10, 80, 10, 5),
        "cost": 0.25,
    }
    fields = usual | fields
    usage, cost = fields.pop("usage"), fields.pop("cost")
    made = RequestRecord(**fields)
    if usage:
        made.charge(usage, cost, estimated=made.estimated)
    return made


def write(database, *records):
    database.write(lambda transaction: write_entries(transaction, [entry_for(each) for each in records]))


def logged(gateway, database, count):
    """Return the log's rows, oldest first, once the gateway has finished `count` requests."""
    gateway.record(count)
    gateway.app._storage.log.flush()
    return latest_requests(database, 1000)[::-1]


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def spent(gateway, database, requests=1):
    """Stop the gateway after that many requests, and return what the only key has spent."""
    gateway.record(requests)
    gateway.close_app()
    [dollars] = spending(database).values()
    return dollars
