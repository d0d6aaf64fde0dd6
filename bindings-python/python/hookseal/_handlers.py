"""Calling the application's handlers, whether they are `def` or `async def`."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _dispatcher
from ._context import Context
from ._errors import ConfigError
from ._middleware import Middleware
from ._native import Attempt, ContextCore, Reply

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

current_context: ContextVar[ContextCore | None] = ContextVar("hookseal_context", default=None)
"""The running handler's context. `claim` passes it on, to tie the key to that handler's event."""


class Outcome(NamedTuple):
    """How a handler ended."""

    reply: Reply | None = None
    error: BaseException | None = None


DONE = Outcome()


class Handler:
    """A registered function. Nothing that it raises escapes, except its task's cancellation."""

    def __init__(
        self,
        function: Callable[..., Any],
        middleware: Middleware,
        *,
        replies: bool,
        takes_list: bool,
    ) -> None:
        is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        if is_generator or not callable(function):
            message = "invalid handler: it must be a function, and must not yield"
            raise ConfigError(message, "invalid_option")
        self.is_async = inspect.iscoroutinefunction(function)
        middleware.admit(self.is_async)
        self._function = function
        self._middleware = middleware
        self._takes_context = _takes_context(function)
        self._replies = replies
        self._takes_list = takes_list

    def call(self, attempt: Attempt, loop: AbstractEventLoop | None) -> Outcome:
        """Run the handler on this thread. If it returns an awaitable, await that on `loop`."""
        token = current_context.set(attempt.context)
        try:
            if self._middleware.layers:
                result = self._middleware.call(attempt, lambda: self._result(attempt, loop))
            else:
                result = self._result(attempt, loop)
            return DONE if result is None else self._returned(result)
        except BaseException as error:
            return Outcome(error=error)
        finally:
            current_context.reset(token)

    async def call_async(self, attempt: Attempt) -> Outcome:
        """Run an `async def` handler on this loop."""
        token = current_context.set(attempt.context)
        try:
            start = partial(self._start, attempt)
            if self._middleware.layers:
                start = partial(self._middleware.call_async, attempt, start)
            return await self._await(attempt, start)
        finally:
            current_context.reset(token)

    def _result(self, attempt: Attempt, loop: AbstractEventLoop | None) -> object:
        result = self._start(attempt)
        if result is None or not inspect.isawaitable(result):
            return result
        from . import _loops

        reply, error = _loops.block_on(loop, self._await(attempt, lambda: result))
        if error is not None:
            raise error
        return reply

    def _start(self, attempt: Attempt) -> Any:
        given = attempt.events if self._takes_list else attempt.event
        if self._takes_context:
            return self._function(given, Context(attempt.context))
        return self._function(given)

    async def _await(self, attempt: Attempt, start: Callable[[], Awaitable[object]]) -> Outcome:
        import asyncio

        from . import _loops

        # The timeout starts with no deadline, because the core decides when the handler must stop.
        # `expire` then makes it due at once, and asyncio cancels the handler as for any timeout.
        loop, deadline, is_running = asyncio.get_running_loop(), asyncio.timeout(None), True

        def expire() -> None:
            if is_running and deadline.when() is None:
                deadline.reschedule(0)

        try:
            async with deadline:
                attempt.on_cancel(_dispatcher.listener(lambda: _loops.call_soon(loop, expire)))
                return self._returned(await start())
        except asyncio.CancelledError as error:
            # If our own task is being cancelled, that must go on. Otherwise the handler awaited
            # something else that was cancelled, which is a failure like any other.
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                raise
            return Outcome(error=error)
        except (Exception, SystemExit) as error:
            return Outcome(error=error)
        finally:
            is_running = False

    def _returned(self, result: object) -> Outcome:
        if self._replies and isinstance(result, Reply):
            return Outcome(result)
        if self._replies and isinstance(result, (dict, list, str, bytes)):
            return Outcome(Reply(result))
        return DONE


def _takes_context(function: Callable[..., object]) -> bool:
    """Whether it has a second required parameter.

    A decorator that takes `*args` may fill that parameter itself, so behind one it must be named
    `context`.
    """
    try:
        outer = inspect.signature(function, follow_wrapped=False)
        inner = inspect.signature(function)
    except ValueError:  # Some built-in functions have no signature.
        return False
    is_open = any(each.kind is each.VAR_POSITIONAL for each in outer.parameters.values())
    return len(_required(outer)) > 1 or (is_open and _required(inner)[1:2] == ["context"])


def _required(signature: inspect.Signature) -> list[str]:
    return [
        name
        for name, each in signature.parameters.items()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
