"""Everything that needs asyncio, which a program without coroutines never imports."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from . import _processes, _threads
from ._native import Mailbox

_T = TypeVar("_T")
_BACKGROUND_THREAD = "hookseal-loop"

_mailboxes: WeakKeyDictionary[asyncio.AbstractEventLoop, Mailbox] = WeakKeyDictionary()
# A loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()
_background: asyncio.AbstractEventLoop | None = None
_background_lock = threading.Lock()

running = asyncio.get_running_loop


async def wait(step: Callable[..., _T], argument: object) -> _T:
    """Make a native call that may wait for the store, without blocking the loop.

    The call is given a ticket, which is this loop's mailbox and a future. It either returns its
    result at once, or returns `None` and later posts the result to the mailbox, waking the loop.
    """
    if sys.platform == "win32":
        # Windows' default loop cannot watch a pipe.
        return await in_thread(lambda: step(argument))
    loop = asyncio.get_running_loop()
    if (mailbox := _mailboxes.get(loop)) is None:
        mailbox = _mailboxes[loop] = Mailbox()
        # The reader outlives this request, so it must not keep the request's context variables.
        contextvars.Context().run(loop.add_reader, mailbox.fileno(), _deliver, mailbox)
    future: asyncio.Future[_T] = loop.create_future()
    result = step(argument, (mailbox, future))
    return await future if result is None else result


def _deliver(mailbox: Mailbox) -> None:
    for future, result in mailbox.collect():
        _settle(future, result)


def _settle(future: asyncio.Future[Any], result: object) -> None:
    if future.cancelled():
        return
    if isinstance(result, BaseException):
        future.set_exception(result)
    else:
        future.set_result(result)


async def in_thread(work: Callable[[], _T]) -> _T:
    """Like `asyncio.to_thread`, but `work` starts at once and is never cancelled."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    future: asyncio.Future[_T] = loop.create_future()

    def perform() -> None:
        result: object
        try:
            result = context.run(work)
        except BaseException as error:
            result = error
        call_soon(loop, _settle, future, result)

    _threads.submit(perform)
    return await future


def keep(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task on this loop that runs to its end, whether or not anyone waits for it."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def spawn(
    loop: asyncio.AbstractEventLoop | None, work: Callable[[], Coroutine[Any, Any, None]]
) -> None:
    """Start `work` on `loop`, or on the background loop if that one is not running."""

    def start() -> None:
        keep(work())

    if not (loop and loop.is_running() and call_soon(loop, start)):
        call_soon(_background_loop(), start)


def block_on(loop: asyncio.AbstractEventLoop | None, awaitable: Awaitable[_T]) -> _T:
    """Await from a plain thread, on `loop` or the background loop."""
    if threading.current_thread().name == _BACKGROUND_THREAD:
        if isinstance(awaitable, Coroutine):
            awaitable.close()
        raise RuntimeError("this would block the loop that it waits for; use handle_async")
    future: Future[_T] = Future()

    async def perform() -> None:
        try:
            future.set_result(await awaitable)
        except BaseException as error:
            future.set_exception(error)

    spawn(loop, perform)
    return future.result()


def call_soon(loop: asyncio.AbstractEventLoop, call: Callable[..., None], *args: object) -> bool:
    """Have the loop make a call, from any thread. False if the loop is closed."""
    try:
        loop.call_soon_threadsafe(call, *args)
    except RuntimeError:
        return False
    return True


def _background_loop() -> asyncio.AbstractEventLoop:
    """One loop for the process, so that async handlers can keep their connections."""
    global _background
    with _background_lock:
        if _background is None:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=_BACKGROUND_THREAD, daemon=True).start()
            _background = loop
        return _background


def _forget_parents_loop() -> None:
    global _background, _background_lock
    _background, _background_lock = None, threading.Lock()


_processes.on_fork(_forget_parents_loop)
