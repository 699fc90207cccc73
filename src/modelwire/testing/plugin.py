"""Fixtures for pytest. Every run loads this module, so it imports nothing until a fixture is used."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator

    from modelwire.testing import Cassette, FakeProvider


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("modelwire").addoption(
        "--modelwire-record",
        action="store_true",
        help="send the requests of tests that use the `cassette` fixture for real, and record them",
    )


@pytest.fixture
def fake_provider() -> Iterator[FakeProvider]:
    """A fake provider that gets every request of the test. Give it replies with `.script(...)`."""
    from modelwire.testing import FakeProvider

    with FakeProvider() as fake, fake.divert():
        yield fake


@pytest.fixture
def cassette(request: pytest.FixtureRequest) -> Iterator[Cassette]:
    """Replays `cassettes/<test file>/<test>.jsonl`, beside the test. `--modelwire-record` records it."""
    from modelwire.testing import Cassette

    name = _file_name(request.node.nodeid.partition("::")[2])
    path = request.path.parent / "cassettes" / request.path.stem / f"{name}.jsonl"
    with Cassette(path, record=request.config.getoption("modelwire_record")) as playing:
        yield playing


def _file_name(test: str) -> str:
    """A name that any file system takes, and that no other test of the file gets."""
    import hashlib

    name = test.replace("::", ".")
    safe = re.sub(r"[^A-Za-z0-9_.\[\]-]", "_", name)[:100]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
