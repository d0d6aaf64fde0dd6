"""An inbox's workers in one process: a thread that takes jobs, and starts each at once."""

from __future__ import annotations

import sys
import threading
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

from . import _threads
from ._handlers import Outcome
from ._native import Job, Report
from ._reports import Errors, logger

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._inbox import Inbox

is_worker: ContextVar[bool] = ContextVar("hookseal_is_worker", default=False)
"""True inside a handler or a hook, which must not wait for itself to finish."""


class Workers:
    """They run from their construction until the inbox's core is stopped."""

    def __init__(self, inbox: Inbox, loop: AbstractEventLoop | None) -> None:
        self.loop = loop
        self._inbox = inbox
        self._announcing: set[object] = set()
        self.is_dispatching = True
        threading.Thread(target=self._dispatch, name="hookseal-inbox", daemon=True).start()

    def is_announcing(self) -> bool:
        """Whether a report has yet to reach the log and the hooks."""
        return bool(self._announcing)

    def _dispatch(self) -> None:
        while (work := _threads.blocking(self._inbox._core.next)) is not None:
            jobs, reports = work
            try:
                while jobs:
                    self._start(jobs.pop(0))
                if reports:
                    self._announce_later(reports, {})
            except RuntimeError:
                # Each job that is dropped here counts as interrupted, and is tried again.
                logger.exception("could not start a handler's thread")
            del work, jobs, reports
        self.is_dispatching = False

    def _start(self, job: Job) -> None:
        if self._inbox._handlers[job.handler].is_async:
            from . import _loops

            _loops.spawn(self.loop, partial(self._run_async, job))
        else:
            _threads.submit(partial(self._run, job))

    def _run(self, job: Job) -> None:
        token = is_worker.set(True)
        try:
            with self._inbox._on_thread():
                self._finish(job, self._inbox._handlers[job.handler].call(job.event, self.loop))
        finally:
            job.abandon()
            is_worker.reset(token)

    async def _run_async(self, job: Job) -> None:
        is_worker.set(True)
        try:
            self._finish(job, await self._inbox._handlers[job.handler].call_async(job.event))
        finally:
            job.abandon()

    def _finish(self, job: Job, outcome: Outcome) -> None:
        # `stop` may wake as soon as the job is finished, and must then find a report to wait for.
        self._announcing.add(job)
        try:
            if report := job.finish(outcome):
                errors = {} if outcome.error is None else {job.event.dedup_key: outcome.error}
                self._announce_later([report], errors)
        finally:
            self._announcing.discard(job)

    def _announce_later(self, reports: list[Report], errors: Errors) -> None:
        def announce() -> None:
            token = is_worker.set(True)
            try:
                with self._inbox._on_thread():
                    self._inbox._reporter.announce(reports, errors, self.loop)
            finally:
                is_worker.reset(token)
                self._announcing.discard(announce)

        self._announcing.add(announce)
        _threads.submit(announce)


def running_loop() -> AbstractEventLoop | None:
    """This thread's event loop, found without importing asyncio."""
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
