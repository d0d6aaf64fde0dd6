"""Telling the application what went wrong: in the log, and through its hooks."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._errors import VerificationError
from ._native import Event, Report

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

logger = logging.getLogger("hookseal")

Errors = Mapping[str, BaseException]
"""What handlers raised, by the dedup key of their events."""


@dataclass(frozen=True, slots=True)
class Failure:
    """A failed attempt at an event."""

    event: Event[Any] | None
    """`None` for a key that you claimed yourself."""
    code: str
    """`handler_failed`, `handler_timeout` or `handler_interrupted`."""
    error: BaseException | None
    """What the handler raised, if it did."""
    attempt: int
    retry_in: float | None
    """The seconds until an inbox tries again."""
    dead: bool
    """Whether an inbox has given up, until the event is replayed."""


class Reporter:
    def __init__(self) -> None:
        self.rejection_hooks: list[Callable[[VerificationError], object]] = []
        self.failure_hooks: list[Callable[[Failure], object]] = []

    def announce(
        self, reports: Iterable[Report], errors: Errors, loop: AbstractEventLoop | None
    ) -> None:
        """Log the reports and call the hooks on this thread; `async def` hooks run on `loop`."""
        for report in reports:
            event = report.event
            error = errors.get(event.dedup_key) if event and report.failure else None
            extra = {"hookseal_code": report.code}
            logger.log(report.level, "%s", report.message, exc_info=error, extra=extra)
            if self.rejection_hooks and (rejection := report.rejection):
                _call(self.rejection_hooks, rejection, loop)
            if report.failure:
                failure = Failure(event, report.code, error, *report.failure)
                _call(self.failure_hooks, failure, loop)

    async def announce_async(self, reports: Iterable[Report], errors: Errors) -> None:
        """Like `announce`, but a hook that blocks does not block the loop."""
        if not (self.rejection_hooks or self.failure_hooks):
            return self.announce(reports, errors, None)
        import asyncio

        from . import _loops

        loop = asyncio.get_running_loop()
        await _loops.in_thread(lambda: self.announce(reports, errors, loop))


def _call(
    hooks: Iterable[Callable[[Any], object]], argument: object, loop: AbstractEventLoop | None
) -> None:
    for hook in hooks:
        try:
            if inspect.isawaitable(result := hook(argument)):
                from . import _loops

                _loops.block_on(loop, result)
        except Exception:
            logger.exception("a hook raised an exception")
