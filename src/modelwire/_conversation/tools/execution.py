"""The one place where tools are run. No call runs before its start is stored, so none runs twice.

Each call's start is stored just before that call begins, and its result as soon as it ends, by the thread or
task that ran it. Only the run itself talks to the host: workers post their events to it.
"""

import logging
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from modelwire._conversation.run.cancellation import Cancellation
from modelwire._conversation.run.drivers import ToolTimeoutError, Workers
from modelwire._conversation.run.journal import Journal
from modelwire._conversation.run.progress import OpenCall
from modelwire._conversation.run.sync_driver import SyncRunDriver, finish
from modelwire._conversation.tools.results import (
    ToolFailure,
    describe_exception,
    redacted,
    to_content,
    to_the_end,
)
from modelwire._core.blocks import Text
from modelwire._core.events import ToolProgress, ToolStart
from modelwire._core.messages import AssistantMessage, Message, ToolResult, ToolUsage
from modelwire._core.schema.functions import takes_context
from modelwire._core.support.display import safe
from modelwire._core.tool_context import ToolContext
from modelwire._core.tools import Tool
from modelwire._providers.cost import billed_replies, usage_records

_log = logging.getLogger("modelwire.tools")
_CALLERS = ("modelwire", "asyncio", "concurrent")

Notice = ToolProgress | ToolResult | BaseException
"""What a worker posts: any progress, and last its result or the reason that it has none."""


@dataclass(frozen=True)
class ReadyCall:
    """A call whose arguments have been checked."""

    open_call: OpenCall
    tool: Tool
    ticket: str
    invoke: Callable[[ToolContext], Callable[[], object]]
    """Takes the context, and returns the function with all of its arguments."""


class Batch:
    """Runs some approved calls at once."""

    def __init__(self, journal: Journal, deps: Any) -> None:
        self._journal = journal
        self._driver = journal.driver
        self._deps = deps
        self._storing = threading.Lock()
        self._abandoned = False
        self._failed = False

    async def run(self, calls: Sequence[ReadyCall]) -> None:
        """Run the calls and store their results. Steering or a failure keeps the rest from starting."""
        if len(calls) == 1 and self._may_run_in_this_thread(calls[0].tool):
            await self._run_in_this_thread(calls[0])
            return
        workers: Workers[Notice] = self._driver.workers()
        try:
            failure = await self._run_in_workers(calls, workers)
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C, or a cancelled task.
                self._driver.cancellation.set()
            raise
        finally:
            try:
                await workers.join()
            finally:
                # After a second Ctrl-C tools may still be running, while another run answers their calls.
                with self._storing:
                    self._abandoned = True
        if failure:
            raise failure

    def _may_run_in_this_thread(self, tool: Tool) -> bool:
        """A tool stays in the caller's thread, unless an iterator has to yield its progress meanwhile."""
        reports_to_iterator = self._driver.hand_over is not None and takes_context(tool)
        return isinstance(self._driver, SyncRunDriver) and not reports_to_iterator

    async def _run_in_this_thread(self, ready: ReadyCall) -> None:
        if await self._start(ready):
            result = await self._execute(ready, lambda progress: finish(self._journal.emit(progress)))
            await self._journal.emit(result)

    async def _run_in_workers(
        self, calls: Sequence[ReadyCall], workers: Workers[Notice]
    ) -> BaseException | None:
        """Return the first failure that left a call without a result."""
        running = 0
        for ready in calls:
            if not await self._start(ready):
                break
            workers.start(self._work(ready, workers))
            running += 1
        failure = None
        while running:
            notice = await workers.next_notice()
            if not isinstance(notice, ToolProgress):
                running -= 1
            if isinstance(notice, BaseException):
                failure = failure or notice
            else:
                await self._journal.emit(notice)
        return failure

    async def _work(self, ready: ReadyCall, workers: Workers[Notice]) -> None:
        try:
            workers.post(await self._execute(ready, workers.post))
        except BaseException as error:
            # A tool that interrupts the run leaves the others be, but none may start after a failed write.
            self._failed = self._failed or isinstance(error, Exception)
            workers.post(error)

    async def _start(self, ready: ReadyCall) -> bool:
        """Announce a call and store its start. Return False if it must not start after all."""
        journal, one = self._journal, ready.open_call
        if not await self._may_start():
            return False
        if journal.on_event or self._driver.hand_over:
            await journal.emit(ToolStart(one.call, ready.ticket))
            if not await self._may_start():
                return False
        if one.approval:  # This goes in the history, so that a copy cannot use the approval again.
            await journal.append(replace(one.approval, state="used"))
        else:
            await self._driver.run_storage(journal.store.mark_started, journal.id, one.place, ready.ticket)
        return True

    async def _may_start(self) -> bool:
        steered = await self._journal.is_steered()
        return not (steered or self._failed or self._driver.cancellation.is_set())

    async def _execute(self, ready: ReadyCall, on_progress: Callable[[ToolProgress], object]) -> ToolResult:
        """Call the tool and store its result."""
        one = ready.open_call
        stop = Cancellation()
        spending: list[ToolUsage] = []
        over = False

        def report(progress: Any) -> None:
            if not over:
                on_progress(ToolProgress(one.call, ready.ticket, progress))

        def add_usage(spent: AssistantMessage | Sequence[Message], providers: Any) -> None:
            for reply in billed_replies([spent] if isinstance(spent, AssistantMessage) else spent):
                self._driver.meter.add(reply, providers)
                spending.extend(usage_records(reply))

        context = ToolContext(one.call, ready.ticket, self._deps, report, add_usage, stop.is_set)
        try:
            with self._driver.cancellation.calling(stop.set):
                work = self._result_of(ready, context, stop)
                tracer, redact = self._driver.tracer, self._driver.secrets.redact
                result = await (tracer.tool(work, one.call, redact) if tracer else work)
        except BaseException:
            if spending:  # The call has no result, but what it spent was paid for.
                await self._driver.run_storage(self._store, one, [*spending])
            raise
        finally:
            over = True
        if one.approval and one.approval.reason:
            note = Text(f"\n[The user allowed this call, and said: {one.approval.reason}]")
            result = replace(result, content=(*result.content, note))
        await self._driver.run_storage(self._store, one, [*spending, result])
        return result

    async def _result_of(self, ready: ReadyCall, context: ToolContext, stop: Cancellation) -> ToolResult:
        call, timeout = context.call, ready.tool.timeout
        redact = self._driver.secrets.redact
        try:
            value = await self._driver.call(to_the_end(ready.invoke(context)), stop, timeout)
        except ToolTimeoutError:
            text = f"The tool did not finish within {timeout:g} seconds. It may have run."
            return ToolResult(call.id, text, is_error=True)
        except ToolFailure as failure:
            return ToolResult(call.id, redacted(failure.content, redact), is_error=True)
        except Exception as error:
            # As text and not as exc_info, which a log handler would write with the keys still in it.
            trace = redact(_traceback_from_the_tool(error))
            _log.warning("tool %r raised an exception:\n%s", call.name, safe(trace).rstrip())
            return ToolResult(call.id, redact(describe_exception(error)), is_error=True)
        return ToolResult(call.id, redacted(to_content(value), self._driver.secrets.redact_result))

    def _store(self, one: OpenCall, messages: list[Message]) -> None:
        journal = self._journal
        with self._storing:
            if self._abandoned:
                return
            try:
                journal.store.append(journal.id, messages)
            except KeyboardInterrupt:  # It may have come before the commit, or after it.
                if any(other.place == one.place for other in journal.read_open_calls()):
                    journal.store.append(journal.id, messages)
                raise


def _traceback_from_the_tool(error: Exception) -> str:
    """Format an exception without the frames that only led to the tool's call."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _CALLERS:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))
