"""The contenders, and the environments that they run in."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
FOLDER = Path(sys.prefix) / "peers"

REQUIREMENTS = {
    "modelwire": [f"{ROOT}[aiohttp]"],
    "lm15": ["lm15==1.5.0"],
    "sdks": ["openai", "anthropic", "google-genai"],
    "pydantic-ai": ["pydantic-ai-slim[openai,anthropic,google]"],
    "litellm": ["litellm"],
}
QUIET = {
    "PYTHONPATH": str(ROOT),
    "PYTHONWARNINGS": "ignore",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}
"""The whole of a contender's environment, so that it sees no key and no proxy."""


class Contender(NamedTuple):
    environment: str
    client: str
    package: str


CONTENDERS = {
    "modelwire": Contender("modelwire", "modelwire_sync", "modelwire"),
    "modelwire, async": Contender("modelwire", "modelwire_async", "modelwire"),
    "modelwire, aiohttp": Contender("modelwire", "modelwire_aiohttp", "modelwire"),
    "lm15": Contender("lm15", "lm15_sync", "lm15"),
    "lm15, async": Contender("lm15", "lm15_async", "lm15"),
    "official SDKs": Contender("sdks", "sdks", "openai"),
    "pydantic-ai": Contender("pydantic-ai", "pydantic_ai_direct", "pydantic_ai.direct"),
    "litellm": Contender("litellm", "litellm_completion", "litellm"),
    "raw socket": Contender("lm15", "raw_socket", "socket"),
}


def python(environment):
    return str(FOLDER / environment / "bin" / "python")


def install():
    """Peers are installed once. modelwire is installed every time, as users get it and not editable."""
    for environment, requirements in REQUIREMENTS.items():
        stamp = FOLDER / environment / ".installed"
        if environment == "modelwire" or not stamp.exists():
            subprocess.run([sys.executable, "-m", "venv", FOLDER / environment], check=True)
            pip = [python(environment), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, *requirements], check=True)
            stamp.touch()


def versions():
    for environment, requirements in REQUIREMENTS.items():
        names = [name.partition("[")[0].partition("=")[0] for name in requirements]
        for name in ["modelwire"] if environment == "modelwire" else names:
            code = f"from importlib.metadata import version; print(version({name!r}))"
            yield f"{name} {subprocess.check_output([python(environment), '-c', code], text=True).strip()}"
