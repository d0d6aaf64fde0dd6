"""Calling the application's handlers, whether they are `def` or `async def`."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ._errors import ConfigError
from ._native import Event, Reply

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Outcome(NamedTuple):
    """How a handler ended."""

    reply: Reply | None = None
    error: BaseException | None = None
    timed_out: bool = False


DONE = Outcome()


class Handler:
    """A registered function. Nothing that it raises escapes, except a cancellation."""

    def __init__(
        self, function: Callable[[Event[Any]], object], timeout: float, *, replies: bool
    ) -> None:
        is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        if is_generator or not callable(function):
            message = "invalid handler: it must be a function, and must not yield"
            raise ConfigError(message, "invalid_option")
        self.is_async = inspect.iscoroutinefunction(function)
        self._function = function
        self._timeout = timeout
        self._replies = replies

    def call(self, event: Event[Any], loop: AbstractEventLoop | None) -> Outcome:
        """Run it on this thread. If it gives something to await, do that on `loop`."""
        try:
            result = self._function(event)
            if result is None:
                return DONE
            if not inspect.isawaitable(result):
                return self._returned(result)
            from . import _loops

            return _loops.block_on(loop, self._await(lambda: result))
        except BaseException as error:
            return Outcome(error=error)

    async def call_async(self, event: Event[Any]) -> Outcome:
        """Run an `async def` handler on this loop."""
        function: Callable[[Event[Any]], Any] = self._function
        return await self._await(lambda: function(event))

    async def _await(self, start: Callable[[], Awaitable[object]]) -> Outcome:
        import asyncio

        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                return self._returned(await start())
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                raise
            return Outcome(error=error)
        except (Exception, SystemExit) as error:
            return Outcome(error=error, timed_out=deadline.expired())

    def _returned(self, result: object) -> Outcome:
        if self._replies and isinstance(result, Reply):
            return Outcome(result)
        if self._replies and isinstance(result, (dict, list, str, bytes)):
            return Outcome(Reply(result))
        return DONE
