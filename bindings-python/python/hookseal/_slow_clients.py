"""A deadline for reading a body under WSGI, whose servers wait for one for ever."""

import contextlib
import socket
import threading
import time
from collections.abc import Mapping
from typing import Any, Self

from . import _processes, _threads

READ_SECONDS = 30.0
_TICKS = 30

_open: set["Deadline"] = set()
_watching = threading.Lock()


class Deadline:
    """Ends the reading of a request that takes too long, if its server shows the socket.

    A timeout on the socket would not do, since each byte of a dripping body starts it again.
    """

    __slots__ = ("_socket", "_time", "has_passed")

    def __init__(self, environ: Mapping[str, Any]) -> None:
        self._socket = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
        self._time = time.monotonic() + READ_SECONDS
        self.has_passed = False

    def __enter__(self) -> Self:
        if self._socket is not None:
            _open.add(self)
            if _watching.acquire(blocking=False):
                _threads.submit(_watch)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> bool:
        _open.discard(self)
        # Each server raises an error of its own when a body is cut short.
        return self.has_passed and error_type is not None and issubclass(error_type, Exception)

    def enforce(self) -> None:
        if self._socket is not None and time.monotonic() > self._time:
            self.has_passed = True
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RD)


def _watch() -> None:
    """Enforce the open deadlines until none is left. One thread does so, holding `_watching`."""
    while True:
        time.sleep(READ_SECONDS / _TICKS)
        for deadline in _open.copy():
            deadline.enforce()
        # Releasing before the check means that a request which arrives now is either seen here, or
        # gets the lock and starts a watcher of its own.
        _watching.release()
        if not _open or not _watching.acquire(blocking=False):
            return


def _forget_parents_requests() -> None:
    global _watching
    _watching = threading.Lock()
    _open.clear()


_processes.on_fork(_forget_parents_requests)
