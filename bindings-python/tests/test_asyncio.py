"""Nothing blocks the event loop, and a cancellation neither loses nor repeats an event."""

import asyncio
import contextvars
import gc
import signal
import threading

import psutil
import pytest
from deliveries import SECRET, daval
from hookseal import Inbox, Receiver


async def until(holds):
    async with asyncio.timeout(60):
        while not holds():
            await asyncio.sleep(0.005)


def test_inbox_runs_async_handlers_on_the_applications_loop(store):
    async def main():
        inbox, started, loops = Inbox("daval", SECRET, **store), [], []

        @inbox.on("*")
        async def note(event):
            started.append(event.id)
            await asyncio.sleep(0.01)
            loops.append(asyncio.get_running_loop())

        async with inbox:
            copies = (inbox.handle_async(*daval(n % 20)) for n in range(60))
            replies = await asyncio.gather(*copies)
            await until(lambda: len(started) == 20)
        assert sum(reply.disposition == "accepted" for reply in replies) == 20
        assert loops == [asyncio.get_running_loop()] * 20

    asyncio.run(main())


@pytest.mark.parametrize("kind", [Inbox, Receiver])
def test_loop_runs_while_the_store_is_stalled(kind, redis):
    async def main():
        endpoint = kind("daval", SECRET, store=redis.url, namespace=f"stall {kind.__name__}")
        endpoint.on("*")(lambda _: None)
        redis.process.send_signal(signal.SIGSTOP)
        asyncio.get_running_loop().call_later(0.1, redis.process.send_signal, signal.SIGCONT)
        assert (await endpoint.handle_async(*daval())).status == 200

    try:
        asyncio.run(main())
    finally:
        redis.process.send_signal(signal.SIGCONT)


def test_blocking_handler_runs_off_the_loop_in_the_requests_context(sqlite):
    receiver, tenant = Receiver("daval", SECRET, store=sqlite), contextvars.ContextVar("tenant")
    loop_ran = threading.Event()
    receiver.on("*")(lambda _: loop_ran.wait(60) and tenant.get())

    async def main():
        tenant.set("acme")
        asyncio.get_running_loop().call_later(0.05, loop_ran.set)
        return await receiver.handle_async(*daval())

    assert asyncio.run(main()).body == b"acme"


def test_cancelled_request_keeps_the_claim_of_a_blocking_handler(sqlite):
    receiver, runs, finish = Receiver("daval", SECRET, store=sqlite), [], threading.Event()
    receiver.on("*")(lambda event: (runs.append(event.id), finish.wait(60)))

    async def main():
        request = asyncio.create_task(receiver.handle_async(*daval()))
        await until(lambda: runs)
        request.cancel()
        await asyncio.wait([request])
        assert (await receiver.handle_async(*daval())).disposition == "in_progress"
        finish.set()
        await until(lambda: receiver.handle(*daval()).disposition == "duplicate")

    asyncio.run(main())
    assert runs == ["evt_1"]


@pytest.mark.parametrize("when", ["claiming", "handling"])
def test_cancelled_request_releases_an_async_handlers_claim(sqlite, when):
    receiver, runs = Receiver("daval", SECRET, store=sqlite, lease=600), []
    delay = 600

    @receiver.on("*")
    async def slow_at_first(event):
        runs.append(event.id)
        await asyncio.sleep(delay)

    async def main():
        nonlocal delay
        request = asyncio.create_task(receiver.handle_async(*daval()))
        await (until(lambda: runs) if when == "handling" else asyncio.sleep(0))
        request.cancel()
        await asyncio.wait([request])
        delay = 0
        await until(lambda: receiver.handle(*daval()).disposition == "handled")

    asyncio.run(main())


def test_slow_async_handler_is_cancelled_at_its_timeout():
    receiver, failures = Receiver("daval", SECRET, store="memory:", handler_timeout=0.05), []
    receiver.on("*")(lambda _: asyncio.sleep(600))
    receiver.on_failed(failures.append)
    with receiver:
        assert asyncio.run(receiver.handle_async(*daval())).status == 500
    assert [failure.code for failure in failures] == ["handler_timeout"]


def test_inbox_outlives_the_loop_that_started_it():
    inbox, handled = Inbox("daval", SECRET, store="memory:"), threading.Event()

    @inbox.on("*")
    async def note(_):
        handled.set()

    asyncio.run(inbox.__aenter__())
    inbox.handle(*daval())
    assert handled.wait(60)
    assert inbox.stop()


def test_closed_loops_leave_no_descriptors(sqlite):
    inbox = Inbox("daval", SECRET, store=sqlite)

    def descriptors_after(loops):
        for _ in range(loops):
            assert asyncio.run(inbox.handle_async(*daval())).status == 200
        gc.collect()
        return psutil.Process().num_fds()

    # The last mailbox may still be with the store's thread.
    assert descriptors_after(1) + 2 >= descriptors_after(30)


def test_blocking_call_inside_an_async_handler_fails_instead_of_hanging(caplog):
    outer, inner = (Receiver("daval", SECRET, store="memory:") for _ in range(2))
    inner.on("*")(lambda _: asyncio.get_running_loop().create_future())

    @outer.on("*")
    async def forward(_):
        return [inner.handle(*daval()).status]

    assert outer.handle(*daval()).body == b"[500]"
    assert "use handle_async" in caplog.text
