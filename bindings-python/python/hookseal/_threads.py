"""The threads on which handlers and hooks run."""

import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from . import _processes

_T = TypeVar("_T")
_IDLE_SECONDS = 30


class _Pool:
    """Runs each task at once, on an idle thread or else a new one.

    Its callers bound the concurrency. Unlike `ThreadPoolExecutor` it never queues a task behind a
    handler that hangs, nor waits for one at exit.
    """

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self._idle = 0

    def submit(self, task: Callable[[], object]) -> None:
        if not self._reserve_idle_thread():
            threading.Thread(target=self._work, name="hookseal-handler", daemon=True).start()
        self._tasks.put(task)

    def _reserve_idle_thread(self) -> bool:
        with self.lock:
            if self._idle == 0:
                return False
            self._idle -= 1
            return True

    def _work(self) -> None:
        while (task := self._next()) is not None:
            task()
            del task
            with self.lock:
                self._idle += 1

    def _next(self) -> Callable[[], object] | None:
        while True:
            try:
                return self._tasks.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                # A thread may end only if it can take itself off the idle count. If that is zero,
                # `submit` has counted on this thread, and its task is about to arrive.
                if self._reserve_idle_thread():
                    return None


# It is made on first use and not at import, so that gevent can patch `threading` first.
_pool = cache(_Pool)
_processes.on_fork(_pool.cache_clear)


def submit(task: Callable[[], object]) -> None:
    """Run `task` on another thread."""
    _pool().submit(task)


class Backlog:
    """Runs tasks one after another on one thread, and drops the oldest when too many wait."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pid = 0

    def add(self, task: Callable[[], object]) -> None:
        with _pool().lock:
            # The queue is made on first use, and again in a forked child, which has no thread.
            if self._pid != os.getpid():
                self._tasks: deque[Callable[[], object]] = deque(maxlen=self._limit)
                self._pid, self._has_thread = os.getpid(), False
            self._tasks.append(task)
            had_thread, self._has_thread = self._has_thread, True
        if not had_thread:
            self._resume()

    def is_busy(self) -> bool:
        return self._pid == os.getpid() and self._has_thread

    def _resume(self) -> None:
        try:
            submit(self._work)
        except RuntimeError:
            self._has_thread = False
            raise

    def _work(self) -> None:
        while (task := self._next()) is not None:
            try:
                task()
            except BaseException:
                # This thread ends with the exception, so another takes over the waiting tasks.
                self._resume()
                raise

    def _next(self) -> Callable[[], object] | None:
        with _pool().lock:
            self._has_thread = bool(self._tasks)
            return self._tasks.popleft() if self._tasks else None


def blocking(call: Callable[[], _T]) -> _T:
    """Make a native call that waits indefinitely, which under gevent needs a real thread."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("threading"):
        return call()
    result: _T = sys.modules["gevent"].get_hub().threadpool.apply(call)
    return result
