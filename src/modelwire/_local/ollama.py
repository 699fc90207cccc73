"""A private Ollama server that holds the local model. It touches no Ollama data or server of the user's."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from modelwire._core.errors import missing_extra
from modelwire._local.cache import SetupError, announce, cache_folder, setting_up
from modelwire._local.conda import install_program
from modelwire._local.model import MODEL_ID
from modelwire._local.server import HOST, free_port, last_line, running
from modelwire._local.weights import FILES, download_weights

VERSION = "0.24.0"
OLDEST_VERSION = (0, 14)
"""The first that speaks Anthropic Messages."""

# The model's own template drops tools, and a model this small needs a worked example to call one.
_MODELFILE = Path(__file__).with_name("Modelfile")


@contextmanager
def serve_ollama() -> Iterator[str]:
    """Set up whatever is missing, and yield the base URL of a server that stops on leaving."""
    program = set_up()
    with _server(program) as port:
        yield f"http://{HOST}:{port}/v1"


def set_up() -> str:
    """Make sure of Ollama and the model, and give the program's path. No finished step is repeated."""
    if not all(map(find_spec, ("huggingface_hub", "rattler"))):
        raise missing_extra("the local model", "local")
    program = _on_path() or install_program("ollama", VERSION, "ollama")
    folder, recipe = model_folder(), _MODELFILE.read_bytes()
    made_from = folder / "Modelfile.imported"
    with setting_up(MODEL_ID):
        if not made_from.exists() or made_from.read_bytes() != recipe:
            download_weights(folder / "weights")
            (folder / "Modelfile").write_bytes(recipe)
            _import_model(program)
            (folder / "Modelfile").replace(made_from)
        # Ollama now has the model in its own format; the download and its copy of it would triple the size.
        shutil.rmtree(folder / "weights", ignore_errors=True)
        for file in FILES:
            (folder / "models" / "blobs" / f"sha256-{file.sha256}").unlink(missing_ok=True)
    return program


def model_folder() -> Path:
    return cache_folder() / MODEL_ID


def _on_path() -> str | None:
    program = shutil.which("ollama")
    if program is None:
        return None
    # It asks its server's version too, so it is pointed at a port where there is none.
    output = _run([program, "--version"], free_port()).stdout
    found = re.search(rb"(\d+)\.(\d+)\.\d+", output)
    return program if found and tuple(map(int, found.groups())) >= OLDEST_VERSION else None


def _import_model(program: str) -> None:
    announce("Importing the model into Ollama. This is done once, and takes about 20 seconds.")
    with _server(program) as port:
        result = _run([program, "create", MODEL_ID, "-f", str(model_folder() / "Modelfile")], port)
    if result.returncode:
        raise SetupError(f"{program} could not import the model: {last_line(result.stdout)}")


@contextmanager
def _server(program: str) -> Iterator[int]:
    port = free_port()
    with running([program, "serve"], port=port, ready_path="/api/version", env=_environment(port)):
        yield port


def _run(command: list[str], port: int) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        command,
        env=_environment(port),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def _environment(port: int) -> dict[str, str]:
    folder = model_folder()
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")},
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "OLLAMA_HOST": f"{HOST}:{port}",
        "OLLAMA_MODELS": str(folder / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
