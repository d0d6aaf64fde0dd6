"""Telling the application what went wrong: in the log, and through its hooks."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _threads
from ._errors import Retry, VerificationError
from ._native import Event, Report

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

logger = logging.getLogger("hookseal")

# Hooks that fall this far behind miss the oldest reports.
_MAX_BACKLOG = 1024
# How long an asynchronous request waits for its hooks.
_REQUEST_WAIT_SECONDS = 1

is_in_hook: ContextVar[bool] = ContextVar("hookseal_is_in_hook", default=False)

Errors = Mapping[str, BaseException]
"""What handlers raised, by the dedup key of their events."""


@dataclass(frozen=True, slots=True)
class Failure:
    """A failed attempt at an event."""

    event: Event[Any] | None
    """Of a burst, the first. `None` for a key that you claimed yourself."""
    code: str
    """`handler_failed`, `handler_timeout`, `handler_interrupted`, `claim_not_completed`,
    `retry_requested`, `gave_up` or `step_in_doubt`."""
    error: BaseException | None
    """What the handler raised, if it did."""
    attempt: int
    retry_in: float | None
    """The seconds until an inbox tries again."""
    dead: bool
    """Whether an inbox has given up, until the event is replayed."""


# One hook and its argument.
_Call = tuple[Callable[[Any], object], object]


class Reporter:
    """Passes the core's reports to the log and the hooks. A hook that raises is only logged."""

    def __init__(self, on_thread: Callable[[], AbstractContextManager[object]]) -> None:
        self.rejection_hooks: list[Callable[[VerificationError], object]] = []
        self.failure_hooks: list[Callable[[Failure], object]] = []
        self._on_thread = on_thread
        self._backlog = _threads.Backlog(_MAX_BACKLOG)

    def announce(
        self, reports: Iterable[Report], errors: Errors, loop: AbstractEventLoop | None
    ) -> None:
        """Log the reports and call the hooks on this thread; `async def` hooks run on `loop`."""
        _call(self._log(reports, errors), loop)

    def announce_later(
        self,
        reports: Iterable[Report],
        errors: Errors,
        loop: AbstractEventLoop | None,
        then: Callable[[], object] = object,
    ) -> bool:
        """Like `announce`, but one other thread calls the hooks, in order, and then calls `then`.

        It returns False, and never calls `then`, if there is no hook to call.
        """
        calls = self._log(reports, errors)

        def call() -> None:
            token = is_in_hook.set(True)
            try:
                with self._on_thread():
                    _call(calls, loop)
            finally:
                is_in_hook.reset(token)
                then()

        if calls:
            self._backlog.add(partial(copy_context().run, call))
        return bool(calls)

    async def announce_async(self, reports: Iterable[Report], errors: Errors) -> None:
        """Like `announce`, but a slow hook blocks neither the loop nor, for long, the request."""
        import asyncio

        from . import _loops

        loop = asyncio.get_running_loop()
        called: asyncio.Future[None] = loop.create_future()
        if self.announce_later(
            reports, errors, loop, lambda: _loops.call_soon(loop, called.set_result, None)
        ):
            await asyncio.wait([called], timeout=_REQUEST_WAIT_SECONDS)

    def has_backlog(self) -> bool:
        return self._backlog.is_busy()

    def _log(self, reports: Iterable[Report], errors: Errors) -> list[_Call]:
        calls: list[_Call] = []
        for report in reports:
            event = report.event
            error = errors.get(event.dedup_key) if event and report.failure else None
            if report.is_logged:
                extra = {"hookseal_code": report.code}
                cause = None if isinstance(error, Retry) else error
                logger.log(report.level, "%s", report.message, exc_info=cause, extra=extra)
            if self.rejection_hooks and (rejection := report.rejection):
                calls += [(hook, rejection) for hook in self.rejection_hooks]
            if report.failure:
                failure = Failure(event, report.code, error, *report.failure)
                calls += [(hook, failure) for hook in self.failure_hooks]
        return calls


def _call(calls: Iterable[_Call], loop: AbstractEventLoop | None) -> None:
    for hook, argument in calls:
        try:
            if inspect.isawaitable(result := hook(argument)):
                from . import _loops

                _loops.block_on(loop, result)
        except Exception:
            logger.exception("a hook raised an exception")
