"""`Context`: what a running handler can learn of its attempt, and its steps."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar, overload

from ._native import ContextCore

_T = TypeVar("_T")


class Context:
    """One attempt at an event. A handler gets it if it has a second required parameter."""

    __module__ = "hookseal"
    __slots__ = ("_core",)

    def __init__(self, core: ContextCore) -> None:
        self._core = core

    @property
    def attempt(self) -> int:
        """The attempt's number, from 1. A receiver's is always 1."""
        return self._core.attempt

    @property
    def cancelled(self) -> bool:
        """Whether the handler has been told to stop: by its timeout, a lost lease or `stop`."""
        return self._core.cancelled

    @property
    def in_request(self) -> bool:
        """Whether the handler runs inside its request, as a receiver's and an inline one do."""
        return self._core.in_request

    def step(self, name: str, function: Callable[[], _T], *, at_most_once: bool = False) -> _T:
        """Call `function` and store its result, which a later attempt gets without the call.

        The result must be JSON, and every attempt gets it as `json.loads` reads it back. With
        `at_most_once` the intent is stored first: if the process dies inside the call, the event
        is dead with `step_in_doubt`. A function that raises anything but `InDoubt` may be
        called again.
        """
        _check(name, function)
        if not (stored := self._core.begin_step(at_most_once, name)):
            try:
                result = function()
            except Exception as error:
                self._core.fail_step(name, error)
                raise
            if inspect.iscoroutine(result):
                result.close()
                self._core.fail_step(name, None)
                raise TypeError(f"the step {name!r} is async, so use `await context.step_async`")
            self._core.finish_step(name, stored := self._encode(name, result))
        value: _T = json.loads(stored)
        return value

    @overload
    async def step_async(
        self, name: str, function: Callable[[], Awaitable[_T]], *, at_most_once: bool = False
    ) -> _T: ...
    @overload
    async def step_async(
        self, name: str, function: Callable[[], _T], *, at_most_once: bool = False
    ) -> _T: ...
    async def step_async(
        self, name: str, function: Callable[[], object], *, at_most_once: bool = False
    ) -> Any:
        """Like `step`, but it awaits what `function` returns, and does not block the event loop."""
        import asyncio

        from . import _loops

        _check(name, function)
        try:
            stored = await _loops.wait(partial(self._core.begin_step, at_most_once), name)
        except asyncio.CancelledError:
            self._core.fail_step(name, None)
            raise
        if not stored:
            # A cancellation is not an `Exception`, so the core hears of no end to the step. That
            # leaves an at-most-once step in doubt, which is right: it may have had its effect.
            try:
                if inspect.isawaitable(result := function()):
                    result = await result
            except Exception as error:
                self._core.fail_step(name, error)
                raise
            stored = self._encode(name, result)
            await _loops.wait(partial(self._core.finish_step, name), stored)
        return json.loads(stored)

    def __repr__(self) -> str:
        return f"<Context attempt={self.attempt}>"

    def _encode(self, name: str, result: object) -> str:
        try:
            return json.dumps(result, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError, RecursionError) as error:
            self._core.refuse_result(name, str(error))


def _check(name: str, function: object) -> None:
    if not callable(function):
        if inspect.iscoroutine(function):
            function.close()
        raise TypeError(f"the step {name!r} needs a function to call, such as `lambda: work()`")
