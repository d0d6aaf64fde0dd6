"""An inbox's workers in one process. They start each attempt as soon as the core hands it over."""

from __future__ import annotations

import sys
import threading
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, cast

from . import _threads
from ._handlers import Outcome
from ._native import Attempt, Report

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._inbox import Inbox


class Workers:
    def __init__(self, inbox: Inbox, loop: AbstractEventLoop | None) -> None:
        self.loop = loop
        self._inbox = inbox
        self._finishing: set[Attempt] = set()
        self._failing = threading.Lock()

    def is_announcing(self) -> bool:
        """Whether a report has yet to reach the log and the hooks."""
        return bool(self._finishing) or self._inbox._reporter.has_backlog()

    def take(self, attempts: list[Attempt], reports: list[Report]) -> None:
        """Start what the core has handed over. The dispatcher calls this, so it must not block."""
        self._inbox._reporter.announce_later(reports, {}, self.loop)
        for attempt in attempts:
            if self._inbox._handlers[attempt.handler].is_async:
                from . import _loops

                _loops.spawn(self.loop, partial(self._run_async, attempt))
            else:
                _threads.submit(partial(self._run, attempt))

    def _run(self, attempt: Attempt) -> None:
        try:
            with self._inbox._on_thread():
                handler = self._inbox._handlers[attempt.handler]
                outcome = handler.call(attempt, self.loop)
                # Finishing frees the attempt's place for another before its failure is logged. So
                # failures finish one at a time, or threads would pile up behind a slow log.
                with nullcontext() if outcome.error is None else self._failing:
                    self._finish(attempt, outcome)
        finally:
            # This does nothing to a finished attempt. Any other is failed, to be tried again.
            attempt.interrupt()

    async def _run_async(self, attempt: Attempt) -> None:
        try:
            self._finish(attempt, await self._inbox._handlers[attempt.handler].call_async(attempt))
        finally:
            attempt.interrupt()

    def _finish(self, attempt: Attempt, outcome: Outcome) -> None:
        # `stop` may wake as soon as the attempt is finished, and must still wait for its report.
        self._finishing.add(attempt)
        try:
            if report := cast(Report | None, attempt.finish(outcome)):
                errors = {} if outcome.error is None else {attempt.event.dedup_key: outcome.error}
                self._inbox._reporter.announce_later([report], errors, self.loop)
        finally:
            self._finishing.discard(attempt)


def running_loop() -> AbstractEventLoop | None:
    """This thread's event loop, found without importing asyncio."""
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
