"""The command line. Each command is the `command` of its own module, imported only when it is run."""

from modelwire._cli.main import main

__all__ = ["main"]
