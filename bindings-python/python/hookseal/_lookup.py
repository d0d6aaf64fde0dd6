"""Calling the application's lookup of secrets, when the core asks for it."""

from __future__ import annotations

import inspect
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, NotRequired, TypeAlias, TypedDict

from ._native import LOOKUP_SECONDS, Attempt, EndpointCore, LookupCall, Reply

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._native import _Request, _Secret, _Secrets, _Step

    _Found: TypeAlias = "_Secrets | Credentials"
    LookupFunction: TypeAlias = Callable[[str | None], _Found | Awaitable[_Found]]

# A blocking lookup cannot be cancelled, so each call that hangs keeps its thread. Without a limit,
# every request for a new name would add a thread for as long as the application's database hangs.
_MAX_THREADS = 1000


class Credentials(TypedDict):
    """What a lookup returns for a tenant with its own audience, or token for Meta's challenge."""

    secrets: _Secrets
    verify_token: NotRequired[_Secret]
    audience: NotRequired[str | int | None]


class Lookup:
    """Offers a request to the core until its secrets are known."""

    def __init__(
        self,
        core: EndpointCore,
        function: LookupFunction,
        on_thread: Callable[[], AbstractContextManager[object]],
    ) -> None:
        self._core = core
        self._function = function
        self._on_thread = on_thread
        self._calls_on_threads: set[LookupCall] = set()

    def resume(self, request: _Request, step: _Step) -> Attempt | Reply:
        """Do what `step` asks for and offer the request again, until the core has its secrets.

        The core asks either for a call of the lookup or, if another request has made that call, for
        a wait. A blocking lookup runs on this thread, for as long as it takes.
        """
        began = time.monotonic()
        while not isinstance(step, (Attempt, Reply)):
            if isinstance(step, LookupCall):
                self._call(step, None)
            else:
                time.sleep(step)
            step = self._core.begin((*request[:5], time.monotonic() - began))
        return step

    async def resume_async(self, request: _Request, step: _Step) -> Attempt | Reply:
        """Like `resume`, but a blocking lookup gets another thread, so the request can time out."""
        import asyncio

        from . import _loops

        began = time.monotonic()
        while not isinstance(step, (Attempt, Reply)):
            if isinstance(step, LookupCall):
                # The call goes on if this request is cancelled, since others may be waiting for it.
                await asyncio.wait([_loops.keep(self._call_async(step))], timeout=LOOKUP_SECONDS)
            else:
                await asyncio.sleep(step)
            step = await _loops.wait(self._core.begin, (*request[:5], time.monotonic() - began))
        return step

    def _call(self, call: LookupCall, loop: AbstractEventLoop | None) -> None:
        try:
            if inspect.isawaitable(found := self._function(call.tenant)):
                from . import _loops

                found = _loops.block_on(loop, _in_time(found))
        except Exception as error:
            self._core.supply(call, None, error)
        else:
            self._core.supply(call, found, None)

    def _call_on_thread(self, call: LookupCall, loop: AbstractEventLoop) -> None:
        self._calls_on_threads.add(call)
        try:
            with self._on_thread():
                self._call(call, loop)
        finally:
            self._calls_on_threads.discard(call)

    async def _call_async(self, call: LookupCall) -> None:
        from . import _loops

        if not inspect.iscoroutinefunction(self._function):
            if len(self._calls_on_threads) >= _MAX_THREADS:
                message = f"{_MAX_THREADS} earlier calls have not returned; give it a timeout"
                return self._core.supply(call, None, TimeoutError(message))
            return await _loops.in_thread(partial(self._call_on_thread, call, _loops.running()))
        try:
            found = await _in_time(self._function(call.tenant))
        except Exception as error:
            self._core.supply(call, None, error)
        else:
            self._core.supply(call, found, None)


async def _in_time(found: Awaitable[_Found]) -> _Found:
    """Allow twice as long as a request waits, since a late answer still serves the next request."""
    import asyncio

    return await asyncio.wait_for(found, 2 * LOOKUP_SECONDS)
