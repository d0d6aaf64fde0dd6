"""Code that wraps every handler."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from typing import Any, TypeAlias

from ._context import Context
from ._errors import ConfigError
from ._native import Attempt, Event

MiddlewareFunction: TypeAlias = Callable[
    [list[Event[Any]], Context],
    Iterator[object]
    | AsyncIterator[object]
    | AbstractContextManager[object]
    | AbstractAsyncContextManager[object],
]

_SHAPE = (
    "invalid middleware: it must take (events, context), and `yield` where the handler is to run, "
    "or return a context manager"
)


class Middleware:
    """An inbox's or a receiver's layers, the outermost first."""

    def __init__(self) -> None:
        self.layers: list[Callable[..., Any]] = []
        self._has_async_layer = False
        self._has_blocking_handler = False

    def add(self, function: Callable[..., Any]) -> None:
        try:
            inspect.signature(function).bind([], None)
        except TypeError:
            raise ConfigError(_SHAPE, "invalid_option") from None
        if inspect.iscoroutinefunction(function):
            raise ConfigError(_SHAPE, "invalid_option")
        self._check(inspect.isasyncgenfunction(inspect.unwrap(function)), False)
        if inspect.isgeneratorfunction(function):
            function = contextmanager(function)
        elif inspect.isasyncgenfunction(function):
            function = asynccontextmanager(function)
        self.layers.append(function)

    def admit(self, is_async: bool) -> None:
        """Note a new handler. A `def` one is refused if an async layer would have to wrap it."""
        self._check(False, not is_async)

    def call(self, attempt: Attempt, run: Callable[[], object]) -> object:
        """Call `run` inside every layer. The result is `None` if one swallows its exception."""
        with ExitStack() as stack:
            for layer in self.layers:
                stack.enter_context(_opened(layer, attempt))
            return run()
        return None

    async def call_async(self, attempt: Attempt, start: Callable[[], Awaitable[object]]) -> object:
        async with AsyncExitStack() as stack:
            for layer in self.layers:
                if isinstance(manager := _opened(layer, attempt), AbstractAsyncContextManager):
                    await stack.enter_async_context(manager)
                else:
                    stack.enter_context(manager)
            return await start()
        return None

    def _check(self, is_async_layer: bool, is_blocking_handler: bool) -> None:
        has_async_layer = self._has_async_layer or is_async_layer
        has_blocking_handler = self._has_blocking_handler or is_blocking_handler
        if has_async_layer and has_blocking_handler:
            message = "invalid middleware: an async one cannot wrap a `def` handler; use `def`"
            raise ConfigError(message, "invalid_option")
        self._has_async_layer, self._has_blocking_handler = has_async_layer, has_blocking_handler


def _opened(layer: Callable[..., Any], attempt: Attempt) -> Any:
    manager = layer(attempt.events, Context(attempt.context))
    if not isinstance(manager, (AbstractContextManager, AbstractAsyncContextManager)):
        raise ConfigError(_SHAPE, "invalid_option")
    return manager
