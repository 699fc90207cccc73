"""One Ollama and one llama.cpp server for the whole run, each started when a test first asks for it."""

import pytest

from tests.support.live import SERVERS, serve


@pytest.fixture(scope="session")
def ollama():
    with serve("ollama") as server:
        yield server


@pytest.fixture(scope="session")
def llama():
    with serve("llama.cpp") as server:
        yield server


@pytest.fixture(scope="session", params=SERVERS)
def server(request):
    return request.getfixturevalue({"ollama": "ollama", "llama.cpp": "llama"}[request.param])
