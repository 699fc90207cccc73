"""The time of one durable append, in a short conversation and in a long one.

python -m benchmarks.append
"""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import modelwire as mw

LENGTHS = (100, 10_000)
FILES = 20
APPENDS = 10
MESSAGE = mw.UserMessage("word " * 200)


def measure() -> dict[str, float]:
    """Median milliseconds. The cases take turns, so a busy moment falls on them all alike."""
    line = mw.dumps([MESSAGE])
    samples: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FILES):  # New files, so that the short conversation stays short.
            with ExitStack() as stack:
                cases = {}
                for length in LENGTHS:
                    conversation = stack.enter_context(mw.Conversation(Path(folder, f"{length}-{number}.db")))
                    conversation.restore(line * length)
                    cases[f"append at {length:,} messages"] = lambda c=conversation: c.append(MESSAGE)
                plain = stack.enter_context(open(Path(folder, "plain"), "ab", buffering=0))
                cases["bare write and fsync"] = lambda f=plain: (f.write(line.encode()), os.fsync(f.fileno()))
                for _ in range(APPENDS):
                    for name, case in cases.items():
                        start = time.perf_counter()
                        case()
                        samples.setdefault(name, []).append(time.perf_counter() - start)
            for file in Path(folder).glob("*.db"):
                file.unlink()
    return {name: statistics.median(times) * 1000 for name, times in samples.items()}


def main() -> None:
    for name, milliseconds in measure().items():
        print(f"{name:28}{milliseconds:6.2f} ms")


if __name__ == "__main__":
    main()
