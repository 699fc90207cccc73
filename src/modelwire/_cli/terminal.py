"""Showing text that a model, a server or a file wrote, so that it stays text.

Characters are replaced one at a time, so an escape sequence that is split between deltas is disarmed too.
"""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from modelwire._core.blocks import ToolCall
from modelwire._core.events import Retry
from modelwire._core.messages import AssistantMessage
from modelwire._core.usage import Usage

if TYPE_CHECKING:
    from rich.console import Console

REDACTED_THINKING = "[redacted thinking]"

_UNFINISHED = {"length": "the reply was cut at the length limit", "refusal": "the model refused to answer"}
_CONTROL_PICTURES = 0x2400
# DEL, the C1 controls, and the marks that reorder text so that it reads as something else.
_OTHER_CONTROLS = [*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {
    **{code: chr(_CONTROL_PICTURES + code) for code in range(0x20) if chr(code) not in "\n\t"},
    **dict.fromkeys([*_OTHER_CONTROLS, *range(0xD800, 0xE000)], "\ufffd"),
    ord("\r"): "",
}
_JSON_ESCAPES = {
    code: f"\\u{code:04x}" for code in [*_OTHER_CONTROLS, *range(0xD800, 0xE000), 0x2028, 0x2029]
}


def safe(text: str) -> str:
    """`text` with each control character, but for line feed and tab, made visible and harmless."""
    return text.translate(_VISIBLE)


def one_line(text: str) -> str:
    return " ".join(safe(text).split())


def safe_json(value: Any, indent: int | None = None) -> str:
    """JSON that is harmless on a terminal and still reads back as exactly `value`."""
    return json.dumps(value, ensure_ascii=False, indent=indent).translate(_JSON_ESCAPES)


def write(text: str) -> None:
    """Write to stdout at once: made safe for a terminal, and unchanged for a file or pipe."""
    sys.stdout.write(safe(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def note(text: str, *, end: str = "\n") -> None:
    """Write a dimmed remark to stderr."""
    click.secho(safe(text) + end, err=True, nl=False, dim=True)


def describe_call(call: ToolCall) -> str:
    return f"{one_line(call.name)}({safe_json(call.arguments)})"


def describe_usage(usage: Usage | None) -> str:
    if usage is None:
        return "usage not reported"
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    reasoning = f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens else ""
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out{reasoning}"


def describe_retry(retry: Retry) -> str:
    attempts = f"attempt {retry.attempt} of {retry.max_attempts}"
    return f"{attempts} failed, trying again in {retry.delay:.1f} s: {one_line(retry.error.message)}"


def require_whole(reply: AssistantMessage) -> None:
    """Fail the command, with the reason, if the model stopped before it had answered."""
    if reply.stop_reason not in ("stop", "tool_use"):
        reason = _UNFINISHED.get(reply.stop_reason, "the reply is not finished")
        raise click.ClickException(f"{reason} ({one_line(reply.raw_stop_reason or reply.stop_reason)})")


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup and passes all it draws through `safe`."""
    return _console_class()(stderr=stderr, markup=False, emoji=False, highlight=False)


@cache
def _console_class() -> type["Console"]:
    # rich takes longer to import than `ask` takes to send its request.
    from rich.console import Console

    class SafeConsole(Console):
        def render(self, *args: Any, **kwargs: Any) -> Any:
            for segment in super().render(*args, **kwargs):
                if segment.style and segment.style.link:  # Its address would go inside an escape sequence.
                    segment = segment._replace(style=segment.style.update_link(None))
                yield segment if segment.control else segment._replace(text=safe(segment.text))

        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    return SafeConsole
