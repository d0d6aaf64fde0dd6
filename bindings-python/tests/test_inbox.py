import asyncio
import threading
import time

import pytest
from deliveries import SECRET, daval, raises
from hookseal import Counts, Inbox
from servers import Postgres, Redis, wait_until

EMPTY = Counts(pending=0, running=0, dead=0, unhandled=0, oldest_age=None)


def test_events_wait_for_the_workers_and_run_once(store):
    inbox, seen = Inbox("daval", SECRET, **store), []
    inbox.on("quotation.approved")(lambda event: seen.append((event.id, event.json()["data"])))
    replies = [inbox.handle(*daval(id, n=n)) for n, id in enumerate("aba")]
    assert [reply.disposition for reply in replies] == ["accepted", "accepted", "duplicate"]
    assert (inbox.counts().pending, seen) == (2, [])
    with inbox:
        wait_until(lambda: len(seen) == 2, "both events")
    assert sorted(seen) == [("a", {"n": 0}), ("b", {"n": 1})]
    assert inbox.counts() == EMPTY


def test_failing_event_dies_and_can_be_replayed(store, caplog):
    inbox, failures, seen = (
        Inbox("daval", SECRET, max_attempts=2, retry_delay=0.01, **store),
        [],
        [],
    )
    inbox.on_failed(failures.append)

    @inbox.on("*")
    async def fail_twice(event):
        seen.append(event.id)
        if len(seen) <= 2:
            raise SystemExit("no price")

    body, headers = daval()
    with inbox:
        inbox.handle(body, headers)
        [entry] = wait_until(lambda: inbox.list("dead"), "the event's death")
        assert (entry.id, entry.type, entry.attempts) == ("evt_1", "quotation.approved", 2)
        assert (entry.error, entry.body) == ("SystemExit: no price", None)
        assert inbox.show("evt_1").body == body
        assert inbox.replay("evt_1")
        wait_until(lambda: inbox.counts() == EMPTY, "the replay")
    assert sorted((it.attempt, it.dead, it.retry_in is None) for it in failures) == [
        (1, False, False),
        (2, True, True),
    ]
    assert caplog.text.count("in fail_twice") == 2


def test_unhandled_events_are_kept(sqlite):
    inbox, seen = Inbox("daval", SECRET, store=sqlite), []
    with inbox:
        for id in "abc":
            inbox.handle(*daval(id))
        wait_until(lambda: inbox.counts().unhandled == 3, "the shelving")
        inbox.on("*")(lambda event: seen.append(event.id))
        assert (inbox.discard("b"), inbox.discard("b"), inbox.show("b")) == (True, False, None)
        assert len(inbox.list(limit=1)) == 1
        assert inbox.replay_all("unhandled") == 2
        wait_until(lambda: sorted(seen) == ["a", "c"], "the replay")
    with raises("invalid_option"):
        inbox.list("done")


def test_concurrency_is_reached_and_not_passed():
    inbox = Inbox("daval", SECRET, store="memory:", concurrency=3)
    started, finish = [], threading.Event()
    inbox.on("*")(lambda event: (started.append(event.id), finish.wait(60)))
    for id in "abcde":
        inbox.handle(*daval(id))
    with inbox:
        wait_until(lambda: len(started) == 3, "three handlers")
        assert (inbox.counts().running, inbox.counts().pending) == (3, 2)
        finish.set()
        wait_until(lambda: len(started) == 5, "the rest")


def test_hung_handler_times_out_and_blocks_no_other():
    options = {"concurrency": 1, "handler_timeout": 0.2, "max_attempts": 1}
    inbox = Inbox("daval", SECRET, store="memory:", **options)
    failures, finish, cancelled = [], threading.Event(), threading.Event()
    inbox.on_failed(failures.append)
    inbox.on("def")(lambda _: finish.wait(60))

    @inbox.on("async def")
    async def hang(_):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    with inbox:
        for id, type in enumerate(["def", "def", "async def"]):
            inbox.handle(*daval(id, type))
        wait_until(lambda: len(failures) == 3, "the timeouts")
        assert cancelled.wait(60)
    finish.set()
    assert [failure.code for failure in failures] == ["handler_timeout"] * 3


def test_handler_slower_than_its_lease_runs_once(sqlite):
    inboxes = [Inbox("daval", SECRET, store=sqlite, lease=1, poll_interval=0.02) for _ in range(2)]
    runs = []
    for inbox in inboxes:
        inbox.on("*")(lambda event: (runs.append(event.id), time.sleep(2.2)))
    with inboxes[0], inboxes[1]:
        inbox.handle(*daval())
        wait_until(lambda: inbox.counts() == EMPTY, "the handler")
    assert runs == ["evt_1"]


def test_stop_waits_for_running_handlers_up_to_its_timeout():
    inbox = Inbox("daval", SECRET, store="memory:")
    started, finish = threading.Event(), threading.Event()
    inbox.on("*")(lambda _: (started.set(), finish.wait(60)))
    inbox.start()
    inbox.handle(*daval("a"))
    assert started.wait(60)
    assert not inbox.stop(timeout=0.01)
    assert inbox.handle(*daval("b")).status == 200
    assert (inbox.counts().running, inbox.counts().pending) == (1, 1)
    threading.Timer(0.05, finish.set).start()
    assert inbox.stop()
    assert (inbox.counts().running, inbox.counts().pending) == (0, 1)


def test_handler_may_stop_the_inbox_that_runs_it():
    inbox = Inbox("daval", SECRET, store="memory:")
    inbox.on("*")(lambda _: inbox.stop(timeout=600))
    inbox.handle(*daval())
    inbox.run()
    assert inbox.counts() == EMPTY


@pytest.mark.parametrize("kind", [Redis, Postgres])
def test_outage_gives_503_and_passes_without_a_restart(kind):
    with kind() as server:
        inbox, seen = Inbox("daval", SECRET, store=server.url, namespace="a"), []
        inbox.on("*")(lambda event: seen.append(event.id))
        assert inbox.handle(*daval("before")).status == 200
        server.stop()
        with inbox:
            assert inbox.handle(*daval("during")).status == 503
            server.start()
            wait_until(lambda: inbox.handle(*daval("during")).status == 200, "the recovery")
            wait_until(lambda: len(seen) == 2, "both events")
    assert sorted(seen) == ["before", "during"]
