"""`Inbox`: the event is stored, the request is answered, and the handler runs afterwards."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

from . import _dispatcher, _processes, _threads
from ._context import Context
from ._endpoint import Function
from ._handlers import current_context
from ._native import Burst, Event, InboxCore, Reply
from ._options import InboxOptions
from ._reports import is_in_hook
from ._stored import StoredEvents
from ._workers import Workers, running_loop

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._lookup import LookupFunction
    from ._native import _Request, _Scheme, _Seconds, _Secrets

_BurstFunction = TypeVar(
    "_BurstFunction",
    bound=Callable[[list[Event[Any]]], object] | Callable[[list[Event[Any]], Context], object],
)

# Inside the 30 seconds that gunicorn and Kubernetes allow before they kill a process.
_STOP_SECONDS = 25.0
# How long a stop waits for the hooks of the last attempts.
_HOOK_SECONDS = 2.0


class Inbox(StoredEvents):
    """Verifies a request, stores its event durably, answers, and runs the handler afterwards.

    One conversation's events run one at a time, in order. A handler that raises is tried again with
    backoff, until its event is dead. `store` is `sqlite:PATH`, `redis[s]://…`, `postgres://…` or
    `memory:`. Times are seconds or a `timedelta`, and `None` means the default.

    `secrets` may be a function from a tenant to its secrets, or to `None` for an unknown one.
    """

    _core: InboxCore

    def __init__(
        self,
        scheme: _Scheme,
        secrets: _Secrets | LookupFunction,
        *,
        store: str,
        **options: Unpack[InboxOptions],
    ) -> None:
        self._core = InboxCore((scheme, secrets, store, options))
        super().__init__(secrets)
        # Whether the workers were last told to start or to stop. It is kept apart from `_running`
        # because a forked child inherits the wish, but not the workers.
        self._wish: Literal["started", "stopped"] | None = None

    def on_burst(
        self,
        pattern: str,
        /,
        *patterns: str,
        quiet: _Seconds | None = None,
        max_wait: _Seconds | None = None,
        max_events: int | None = None,
    ) -> Callable[[_BurstFunction], _BurstFunction]:
        """Like `on`, for a handler that gets a conversation's waiting events as one list.

        It is called once the conversation has been `quiet` (2 seconds), the first event has waited
        `max_wait` (10 seconds, or five times `quiet`), or there are `max_events` (100).
        """
        burst = Burst({"quiet": quiet, "max_wait": max_wait, "max_events": max_events})
        return self._register((pattern, *patterns), burst)

    def on_inline(self, pattern: str, /, *patterns: str) -> Callable[[Function], Function]:
        """Like `on`, for a handler that runs inside the request and may return the reply."""
        return self._register((pattern, *patterns), True)

    def drain(self, *, skip_waits: bool = False) -> None:
        """Run what is due, and return when nothing is.

        With `skip_waits`, which is for tests, retries and bursts are due at once. Workers that
        were not running are stopped again afterwards.
        """
        if self._blocks_handlers(_running.get(self)):
            raise RuntimeError(
                "drain would wait for its own caller: never call it in a handler or a hook, "
                "and on the handlers' event loop use `await inbox.drain_async()`"
            )
        with self._working(None) as workers:
            _threads.blocking(partial(self._core.drain, skip_waits))
        self._announce_the_rest(workers, _HOOK_SECONDS)

    async def drain_async(self, *, skip_waits: bool = False) -> None:
        """Like `drain`, while this event loop runs the `async def` handlers."""
        from . import _loops

        with self._working(_loops.running()):
            await _loops.in_thread(partial(self.drain, skip_waits=skip_waits))

    def start(self) -> None:
        """Run the workers in the background until `stop` or exit. Register handlers first.

        Without this call the first request starts them, if there is a handler.
        `async def` handlers run on the caller's event loop, if it has one. Under
        `gunicorn --preload` the workers run in each server process, and not in the master. Any
        other forked child starts workers of its own with its first request.
        """
        if _processes.is_gunicorn_master():
            self._wish = "started"
            _processes.start_in_children(self._work_in_child)
        else:
            self._start(running_loop())

    def stop(self, timeout: _Seconds = _STOP_SECONDS) -> bool:
        """Take no more events, and wait up to `timeout` seconds for the running handlers.

        False if some are unfinished. They are then cancelled, and their events run again later.
        """
        with _lock:
            self._wish = "stopped"
            self._core.stop()
            workers = _running.pop(self, None)
        if self._blocks_handlers(workers):
            self._announce_the_rest(None, 0)
            return self._core.is_idle()
        return self._finish(
            workers, timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        )

    async def stop_async(self, timeout: _Seconds = _STOP_SECONDS) -> bool:
        """Like `stop`, without blocking the event loop."""
        from . import _loops

        return await _loops.in_thread(lambda: self.stop(timeout))

    def close(self, timeout: _Seconds = _STOP_SECONDS) -> bool:
        """`stop`, then give up this inbox's share of the store. Later requests get 503."""
        finished = self.stop(timeout)
        self._core.close()
        return finished

    def run(self) -> None:
        """Run the workers until Ctrl-C, SIGTERM or `stop`, then let running handlers finish."""
        is_main = threading.current_thread() is threading.main_thread()
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
        try:
            self._start(None)
            workers = _running.get(self)
            while self._core.is_started():
                time.sleep(0.1)
            self._finish(workers, _STOP_SECONDS)
        except KeyboardInterrupt:
            self.stop()
        finally:
            if previous is not None:
                signal.signal(signal.SIGTERM, previous)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop_async()

    def _handle(self, request: _Request) -> Reply:
        if self not in _running:
            self._ensure_workers(None)
        return super()._handle(request)

    async def _handle_async(self, request: _Request) -> Reply:
        if self not in _running:
            self._ensure_workers(running_loop())
        return await super()._handle_async(request)

    def _starts_on_request(self) -> bool:
        return self._wish != "stopped"

    def _ensure_workers(self, loop: AbstractEventLoop | None) -> None:
        # Without handlers this process only acknowledges, and must leave the events to another.
        if self._handlers and self not in _running:
            self._resume(loop)
        elif loop is not None and (workers := _running.get(self)) and workers.loop is None:
            workers.loop = loop

    def _blocks_handlers(self, workers: Workers | None) -> bool:
        """Whether the caller would hold up the very handlers that it wants to wait for.

        That is so inside a handler or a hook, and on the event loop that runs the async handlers.
        """
        return (
            current_context.get() is not None
            or is_in_hook.get()
            or (
                workers is not None
                and workers.loop is not None
                and workers.loop is running_loop()
                and any(handler.is_async for handler in self._handlers.values())
            )
        )

    @contextmanager
    def _working(self, loop: AbstractEventLoop | None) -> Iterator[Workers | None]:
        """Have the workers run for as long as the block, if they are not running anyway."""
        with _lock:
            wish, was_running = self._wish, self in _running
            self._start(loop)
            self._wish = wish
        try:
            yield _running.get(self)
        finally:
            with _lock:
                if not was_running and self._wish == wish:
                    self._core.stop()
                    _running.pop(self, None)

    def _finish(self, workers: Workers | None, timeout: float) -> bool:
        """Wait for the running handlers, and say whether all their outcomes are stored."""
        deadline = time.monotonic() + timeout
        if not (finished := _wait_until(self._core.is_idle, deadline)):
            _threads.blocking(self._core.cancel_handlers)
        self._announce_the_rest(workers, min(deadline - time.monotonic(), _HOOK_SECONDS))
        return finished

    def _announce_the_rest(self, workers: Workers | None, timeout: float) -> None:
        """Wait for the hooks that are under way, then announce the reports left in the core."""
        if workers is not None:
            _wait_until(lambda: not workers.is_announcing(), time.monotonic() + timeout)
        self._reporter.announce(self._core.reports(), {}, None)

    def _resume(self, loop: AbstractEventLoop | None) -> None:
        """Start the workers, unless the application has stopped them."""
        with _lock:
            if self._wish != "stopped":
                self._start(loop)

    def _work_in_child(self) -> None:
        self._resume(None)
        # Under gevent the workers are greenlets, which need the thread that started them.
        while _dispatcher.is_running() or not self._core.is_idle():
            time.sleep(1)

    def _start(self, loop: AbstractEventLoop | None) -> None:
        with _lock:
            self._wish = "started"
            workers = _running.get(self) or Workers(self, loop)
            workers.loop = loop or workers.loop
            if self._core.start(_dispatcher.listener(workers.take)):
                _running[self] = workers
                _processes.before_exit(_stop_all)


# The inboxes whose workers run in this process.
_running: dict[Inbox, Workers] = {}
# Reentrant, since a signal handler may stop an inbox.
_lock = threading.RLock()


def _wait_until(holds: Callable[[], bool], deadline: float) -> bool:
    """Unlike a wait in the core, polling lets Ctrl-C through, and lets gevent run handlers."""
    while not (held := holds()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return held


def _stop_all() -> None:
    inboxes, deadline = [*_running], time.monotonic() + _STOP_SECONDS
    for inbox in inboxes:
        inbox._core.stop()
    for inbox in inboxes:
        inbox.stop(max(0, deadline - time.monotonic()))


def _forget_parents_workers() -> None:
    global _lock
    _lock = threading.RLock()
    _running.clear()


_processes.on_fork(_forget_parents_workers)
