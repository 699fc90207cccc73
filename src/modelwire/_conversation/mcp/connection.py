"""The connection to one MCP server.

The SDK is async, and must open and close a connection in one task. So each connection has a thread and an
event loop of its own, and any run on any loop or thread can use it.
"""

import asyncio
import json
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.stdio import get_default_environment, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import Tool as McpTool

from modelwire._conversation.mcp.address import Address
from modelwire._conversation.mcp.content import to_blocks
from modelwire._conversation.tools.results import ToolFailure, describe_exception, redacted
from modelwire._core.blocks import Block
from modelwire._core.errors import ConfigurationError
from modelwire._core.support.display import safe
from modelwire._core.support.redaction import Redactor
from modelwire._core.tool_context import ToolContext

T = TypeVar("T")

START_SECONDS = 60
"""Long enough for `npx` or `uvx` to download a server."""
LIST_SECONDS = 10
MAX_PAGES = 1000

_log = logging.getLogger("modelwire.mcp")


class McpConnection:
    """Making one starts or reaches the server, and lists its tools. It blocks."""

    def __init__(self, name: str, address: Address) -> None:
        self._name = name
        self._address = address
        self._redactor = Redactor(address.secrets())
        self._last_errors: deque[str] = deque(maxlen=10)
        self._error_reader: threading.Thread | None = None
        self.is_lost = False
        try:
            with ExitStack() as stack:
                self._portal = stack.enter_context(start_blocking_portal())
                self._client = stack.enter_context(self._portal.wrap_async_context_manager(self._connect()))
                self.tools = self._portal.call(self._list, START_SECONDS)
                self._stack = stack.pop_all()
        except Exception as error:
            if self._error_reader:
                self._error_reader.join(1)
            cause = "\n".join([describe_exception(error), *self._last_errors])
            raise ConfigurationError(f"cannot use MCP server {name!r}: {self._clean(cause)}") from None

    def close(self) -> None:
        self.is_lost = True
        with suppress(Exception):  # A connection that broke reports that once more as it is closed.
            self._stack.close()

    async def refresh(self) -> None:
        """List the tools again. If the server does not answer, the last list stands."""
        try:
            self.tools = await self._on_own_loop(self._list, LIST_SECONDS)
        except Exception as error:
            self.is_lost |= isinstance(error, ConnectionClosedError | SessionNotFoundError)
            _log.warning(
                "MCP server %r did not list its tools: %s", self._name, self._clean(describe_exception(error))
            )

    async def call(self, tool: str, arguments: dict[str, Any], context: ToolContext) -> list[Block]:
        """Call a tool and return its content. Raises `ToolFailure` for an error result."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            message = message and self._redactor.result(message)
            context.report({"progress": progress, "total": total, "message": message})

        if self.is_lost:
            raise ToolFailure(f"MCP server {self._name!r} is not running, so the call was not run.")
        try:
            # The run times the call, and cancels it here.
            result = await self._on_own_loop(self._client.call_tool, tool, arguments, float("inf"), report)
        except Exception as error:
            cause = self._clean(describe_exception(error))
            if isinstance(error, MCPError) and not isinstance(
                error, ConnectionClosedError | RequestTimeoutError
            ):
                raise ToolFailure(cause) from None
            raise ToolFailure(
                f"MCP server {self._name!r} gave no usable answer ({cause}). The call may have run."
            ) from None
        redact = self._redactor.text if result.is_error else self._redactor.result
        blocks = redacted(to_blocks(result), redact)
        if result.is_error:
            raise ToolFailure(blocks)
        return blocks

    async def _on_own_loop(self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._portal.start_task_soon(function, *arguments))

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[mcp.Client]:
        address = self._address
        async with AsyncExitStack() as stack:
            if address.url is None:
                reading, writing = os.pipe()
                errors = stack.enter_context(os.fdopen(writing, "w"))
                self._error_reader = threading.Thread(target=self._read_errors, args=[reading], daemon=True)
                self._error_reader.start()
                transport = stdio_client(_launch_parameters(address), errors)
            else:
                http = httpx2.AsyncClient(
                    headers=dict(address.headers), timeout=httpx2.Timeout(30, read=None)
                )
                await stack.enter_async_context(http)
                transport = streamable_http_client(
                    address.url, http_client=http, keep_open_on_network_error=True
                )
            async with mcp.Client(transport, read_timeout_seconds=START_SECONDS, cache=None) as client:
                yield client

    async def _list(self, seconds: float) -> list[McpTool]:
        if self._client.server_capabilities.tools is None:
            return []
        tools: dict[str, McpTool] = {}
        cursor = None
        with anyio.fail_after(seconds):
            for _ in range(MAX_PAGES):
                page = await self._client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools}
                if not (cursor := page.next_cursor):
                    return list(tools.values())
        raise ValueError(f"its list of tools has more than {MAX_PAGES} pages")

    def _read_errors(self, descriptor: int) -> None:
        """Log what the server writes to its standard error, and keep the end of it for an error message."""
        with os.fdopen(descriptor, encoding="utf-8", errors="replace") as errors:
            while line := errors.readline(10_000):
                self._last_errors.append(line.rstrip())
                _log.debug("%s: %s", self._name, self._clean(line.rstrip()))

    def _clean(self, text: str) -> str:
        return safe(self._redactor.text(text))


def _launch_parameters(address: Address) -> mcp.StdioServerParameters:
    command = [os.fspath(word) for word in address.command or ()]
    if sys.platform != "win32":  # On Windows the SDK puts the server in a job, which ends with our process.
        variables = json.dumps([*get_default_environment(), *address.env])
        keeper = str(Path(__file__).with_name("keeper.py"))
        command = [sys.executable, "-I", "-S", keeper, str(os.getpid()), variables, *command]
    cwd = None if address.cwd is None else os.path.expanduser(address.cwd)
    return mcp.StdioServerParameters(command=command[0], args=command[1:], env=dict(address.env), cwd=cwd)
