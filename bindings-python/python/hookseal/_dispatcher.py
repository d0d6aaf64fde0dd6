"""The one thread in each process that receives new attempts and cancellations from the core.

The core's own threads must never wait for the GIL, so they only put messages on a channel. This
thread reads the channel, and calls the Python function that each message is for.
"""

import logging
import threading
from collections.abc import Callable
from functools import cache, partial

from . import _processes, _threads
from ._native import Channel, Listener

# The thread ends once nobody has listened for this long.
_IDLE_SECONDS = 1


class _Dispatcher:
    def __init__(self) -> None:
        self.is_running = False
        self._channel = Channel()
        # Reentrant, since a signal handler may start an inbox.
        self._lock = threading.RLock()

    def listener(self, function: Callable[..., object]) -> Listener:
        with self._lock:
            listener = self._channel.listener(function)
            if not self.is_running:
                threading.Thread(target=self._run, name="hookseal-inbox", daemon=True).start()
                self.is_running = True
        return listener

    def _run(self) -> None:
        while True:
            if self._serve(_IDLE_SECONDS):
                continue
            with self._lock:
                # A listener may have sent a last message and gone since the wait ended, so the
                # channel is read once more before the thread ends.
                if not self._channel.has_listeners() and not self._serve(0):
                    self.is_running = False
                    return

    def _serve(self, seconds: int) -> bool:
        calls = _threads.blocking(partial(self._channel.receive, seconds))
        for function, arguments in calls:
            try:
                function(*arguments)
            except RuntimeError:
                # Each attempt that is dropped here counts as interrupted, and is tried again.
                logging.getLogger("hookseal").exception("could not start a handler's thread")
        return bool(calls)


# It is made on first use and not at import, so that gevent can patch `threading` first.
_dispatcher = cache(_Dispatcher)
_processes.on_fork(_dispatcher.cache_clear)


def listener(function: Callable[..., object]) -> Listener:
    """Wrap `function` so that the core can have it called by the dispatcher. It must not block."""
    return _dispatcher().listener(function)


def is_running() -> bool:
    return _dispatcher().is_running
