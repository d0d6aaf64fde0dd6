"""Surviving a fork and the interpreter's exit. Importing this makes stores safe to fork."""

import atexit
import os
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from . import _native

# How long a child waits before it starts work. Just after the fork, gunicorn has yet to drop its
# privileges and call its `post_fork` hook.
_SETTLE_SECONDS = 0.5

_for_children: set[Callable[[], None]] = set()


def on_fork(reset: Callable[[], None]) -> None:
    """Call `reset` in every forked child, which has none of its parent's threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


@cache
def before_exit(work: Callable[[], None]) -> None:
    """Do `work` as the interpreter ends, if possible while thread pools still take tasks.

    Handlers that are finishing may need a pool, as asyncio does to resolve a host name, but pools
    shut down before `atexit` runs. So this also registers with the private hook of `threading` that
    shuts them down. That hook runs its latest entry first, so the pools are imported first.
    """
    from concurrent.futures import thread as pools

    def unless_the_program_goes_on() -> None:
        # While a thread of the application's is alive the program has not ended. Python waits for
        # that thread, and `work` is then left to `atexit`.
        others = {each for each in threading.enumerate() if not each.daemon}
        if others <= {threading.main_thread(), *pools._threads_queues}:
            work()

    atexit.register(work)
    # `threading` refuses new entries once the main thread has ended.
    with suppress(RuntimeError):
        threading._register_atexit(unless_the_program_goes_on)  # type: ignore[attr-defined]


def is_gunicorn_master() -> bool:
    """Whether `gunicorn --preload` is importing the application.

    No handler may run there: each server process would inherit the locks that it held and the
    connections that it opened.
    """
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("gunicorn.arbiter", "setup")
        for frame, _ in traceback.walk_stack(None)
    )


def start_in_children(work: Callable[[], None]) -> None:
    """Run `work` on a thread in each child of this process, but not in their children."""
    _for_children.add(work)


def _start_work() -> None:
    while _for_children:
        timer = threading.Timer(_SETTLE_SECONDS, _for_children.pop())
        timer.daemon = True
        timer.start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork,
        after_in_child=_native.after_fork,
    )
on_fork(_start_work)
