import pytest
from click.testing import CliRunner

from modelwire._cli.main import cli


@pytest.fixture
def run():
    """Runs the command line in this process. A traceback fails the test."""
    return lambda *arguments, input=None: CliRunner().invoke(
        cli, list(map(str, arguments)), input=input, catch_exceptions=False
    )
