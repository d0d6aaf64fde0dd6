"""The threads on which handlers run."""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from . import _native

_IDLE_SECONDS = 30


class _Pool:
    """Runs each task at once, on an idle thread or else a new one.

    Its callers bound the concurrency. Unlike `ThreadPoolExecutor` it never queues a task behind a
    handler that hangs, nor waits for one at exit.
    """

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._lock = threading.Lock()
        self._idle = 0

    def submit(self, task: Callable[[], object]) -> None:
        if not self._reserve_idle_thread():
            threading.Thread(target=self._work, name="hookseal-handler", daemon=True).start()
        self._tasks.put(task)

    def _reserve_idle_thread(self) -> bool:
        with self._lock:
            if self._idle == 0:
                return False
            self._idle -= 1
            return True

    def _work(self) -> None:
        while (task := self._next()) is not None:
            task()
            del task
            with self._lock:
                self._idle += 1

    def _next(self) -> Callable[[], object] | None:
        while True:
            try:
                return self._tasks.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._reserve_idle_thread():
                    return None


_pool = _Pool()


def submit(task: Callable[[], object]) -> None:
    """Run `task` on another thread."""
    _pool.submit(task)


def _forget_parents_threads() -> None:
    global _pool
    _native.after_fork()
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork,
        after_in_child=_forget_parents_threads,
    )
