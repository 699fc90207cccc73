"""How long the gateway's page takes to open in Chromium, on a log of a million requests.

    python -m benchmarks.page [ROWS]

The rows are spread evenly over 30 days, 20 keys and 8 models, in SQLite. A figure is the time from asking
for the page, with nothing cached, until its charts and requests have been painted. Beside it is the CPU time
that this took, which other work on the machine hardly changes. It exits with status 1 if a median by the
clock is over a second.
"""

import random
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil

from modelwire.gateway._log.entries import entry_for
from modelwire.gateway._log.writing import write_entries
from modelwire.gateway._requests.prompt import PromptDigests
from modelwire.gateway._tables import open_gateway_database
from modelwire.testing import FakeProvider
from tests.gateway.operating.rows import record
from tests.gateway.page.browser import chromium, sign_in
from tests.gateway.serving import KEY, Served

LIMIT_MS = 1000
BATCH = 20_000
TIME_OF_PAINT = """selector => new Promise(resolve => {
    const look = () => document.querySelector(selector)
        ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
        : requestAnimationFrame(look);
    look();
})"""


def fill(path, rows):
    usual = entry_for(record(digests=PromptDigests(1, 2, 3, tuple(range(12)))))
    step = 30 * 86400 / rows
    first = time.time() - rows * step
    with closing(open_gateway_database(path)) as database:
        for start in range(0, rows, BATCH):
            entries = [
                usual._replace(
                    id=f"mw{number:024x}",
                    started=first + number * step,
                    caller=f"key-{random.randrange(20)}",
                    model=f"acme/model-{random.randrange(8)}",
                    conversation=f"{number // 20:016x}",
                    error="overloaded" if number % 100 == 0 else None,
                    first_output_seconds=random.lognormvariate(0, 0.6),
                )
                for number in range(start, min(start + BATCH, rows))
            ]
            database.write(partial(write_entries, entries=entries))


def browser_cpu():
    """Return the seconds of CPU that Chromium's processes and Playwright's have used, ended ones included."""
    seconds = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:4])
    return seconds


def open_once(page, address, view):
    """Return the milliseconds that a view took by the clock, of this process's CPU and of the browser's."""
    selector = "body:has(.plot rect):has(#requests tr)" + (":has(.tiles)" if "request=" in view else "")
    page.goto("about:blank")
    browser_before, own_before = browser_cpu(), time.process_time()
    page.goto(f"{address}/page/#{view}", wait_until="commit")
    clock = page.evaluate(TIME_OF_PAINT, selector)
    return clock, 1000 * (time.process_time() - own_before), 1000 * (browser_cpu() - browser_before)


def main(rows):
    views = {
        "as it opens (24 hours)": "",
        "7 days": "range=7d",
        "30 days": "range=30d",
        "errors of one key and model": "key=key-3&model=acme/model-1&errors=only",
        "one request": f"request=mw{rows // 2:024x}",
    }
    with tempfile.TemporaryDirectory() as folder, FakeProvider() as fake, Served() as gateway:
        fill(Path(folder) / "gateway.db", rows)
        gateway.route(fake.model(), db=Path(folder) / "gateway.db")
        print(f"The page on {rows:,} requests, in ms: the medians of 5")
        print(f"  {'':30}{'clock':>9}{'gateway CPU':>14}{'browser CPU':>14}")
        medians = []
        with chromium() as browser:
            page = browser.new_page()
            sign_in(page, gateway.url, KEY)
            for name, view in views.items():
                runs = [open_once(page, gateway.url, view) for _ in range(5)]
                clock, own, browsers = map(statistics.median, zip(*runs, strict=True))
                medians.append(clock)
                print(f"  {name:30}{clock:9.0f}{own:14.0f}{browsers:14.0f}", flush=True)
        gateway.close_app()
    return max(medians) > LIMIT_MS


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
