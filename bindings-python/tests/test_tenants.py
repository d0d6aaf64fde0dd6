"""Secrets that are looked up by tenant. tests/e2e tries each adapter, and the core each limit."""

import asyncio
import logging
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import hookseal
import psutil
import pytest
from deliveries import daval, daval_headers


def signed(secret, id="7"):
    body, _ = daval(id)
    return body, daval_headers(body, secret)


def as_async(function):
    async def lookup(tenant):
        await asyncio.sleep(0)
        return function(tenant)

    return lookup


def send_async(endpoint, *request, **options):
    return asyncio.run(endpoint.handle_async(*request, **options))


@pytest.mark.parametrize("kind", [hookseal.Inbox, hookseal.Receiver])
@pytest.mark.parametrize("wrap", [lambda it: it, as_async, lambda it: lambda x: as_async(it)(x)])
@pytest.mark.parametrize("send", [lambda it, *a, **k: it.handle(*a, **k), send_async])
def test_any_lookup_serves_any_caller(kind, wrap, send, caplog):
    number, id = 7, uuid.uuid4()
    secrets = {"7": "whsec_a", str(id): ["whsec_b", b"whsec_c"], None: "whsec_d", "bad": 7.5}
    endpoint = kind(
        "daval", wrap(lambda it: 1 / 0 if it == "!" else secrets.get(it)), store="memory:"
    )
    seen = []
    endpoint.on("*")(lambda event: seen.append((event.tenant, event.dedup_key)))

    def status(tenant, secret):
        return send(endpoint, *signed(secret), tenant=tenant).status

    assert [status(number, "whsec_a"), status(id, "whsec_c"), status("", "whsec_d")] == [200] * 3
    assert [status(number, "whsec_b"), status("nobody", "whsec_a"), status("\ud800", "x")] == [
        401
    ] * 3
    assert [status("!", "whsec_a"), status("bad", "whsec_a")] == [503, 503]
    codes = [it.hookseal_code for it in caplog.records if it.levelno == logging.ERROR]
    assert codes == ["lookup_failed", "invalid_secret"]
    assert "ZeroDivisionError" in caplog.text and "7.5" not in caplog.text
    secrets["7"] = "whsec_rotated"
    assert status(number, "whsec_rotated") == 200
    getattr(endpoint, "drain", object)()
    assert {tenant for tenant, _ in seen} == {"7", str(id), None}
    assert len({key for _, key in seen}) == len(seen) == 3


def test_the_keys_that_handlers_claim_are_each_tenants_own():
    inbox, won = hookseal.Inbox("daval", lambda tenant: "whsec_a", store="memory:"), []

    @inbox.on("*")
    def welcome(event):
        with inbox.claim("welcome") as claim:
            if claim:
                won.append(event.tenant)

    for tenant in ["a", "b", None]:
        assert inbox.handle(*signed("whsec_a"), tenant=tenant).status == 200
        inbox.drain()
    assert won == ["a", "b", None]
    assert inbox.claim("welcome").state == "finished"


def test_each_tenant_has_its_own_verify_token():
    found = {"a": {"secrets": "s", "verify_token": "t"}, "typo": {"secret": "s"}}
    receiver = hookseal.Receiver("meta", found.get, store="memory:")
    url = "/?hub.mode=subscribe&hub.challenge=7&hub.verify_token=t"
    replies = [
        receiver.handle(b"", {}, method="GET", url=url, tenant=it) for it in ["a", "b", "typo"]
    ]
    assert [(it.status, it.body) for it in replies] == [(200, b"7"), (403, b""), (503, b"")]


def test_a_slow_lookup_is_shared_and_holds_up_only_its_own_tenant():
    calls, asked, release = [], threading.Event(), threading.Event()

    def lookup(tenant):
        calls.append(tenant)
        if tenant == "slow":
            asked.set()
            release.wait(60)
        return "whsec_a"

    inbox = hookseal.Inbox("daval", lookup, store="memory:")
    with ThreadPoolExecutor(8) as pool:
        slow = [pool.submit(inbox.handle, *signed("whsec_a"), tenant="slow") for _ in range(8)]
        assert asked.wait(60)
        assert inbox.handle(*signed("whsec_a"), tenant="other").status == 200
        release.set()
    assert [it.result().status for it in slow] == [200] * 8
    assert calls == ["slow", "other"]


def test_blocking_lookups_that_hang_get_a_limited_number_of_threads(monkeypatch, caplog):
    monkeypatch.setattr("hookseal._lookup._MAX_THREADS", 2)
    calls, asked, release = [], threading.Semaphore(0), threading.Event()

    def lookup(tenant):
        calls.append(tenant)
        asked.release()
        release.wait(60)
        return "whsec_a"

    inbox = hookseal.Inbox("daval", lookup, store="memory:")

    async def status(tenant):
        return (await inbox.handle_async(*signed("whsec_a"), tenant=tenant)).status

    async def main():
        hung = []
        for tenant in ["first", "second"]:
            hung.append(asyncio.create_task(status(tenant)))
            assert await asyncio.to_thread(asked.acquire, timeout=60)
        refused = await status("third")
        release.set()
        await asyncio.gather(*hung)
        return refused, await status("later")

    assert asyncio.run(main()) == (503, 200)
    assert calls == ["first", "second", "later"]
    assert "2 earlier calls have not returned" in caplog.text


def test_a_tenant_costs_no_thread_and_no_connection(store):
    inbox, seen = hookseal.Inbox("daval", as_async(lambda it: f"whsec_{it}"), **store), set()

    @inbox.on("*")
    async def handle(event):
        seen.add(event.tenant)

    async def serve(tenants):
        for some in (tenants[at : at + 200] for at in range(0, len(tenants), 200)):
            replies = (inbox.handle_async(*signed(f"whsec_{it}"), tenant=it) for it in some)
            assert {it.status for it in await asyncio.gather(*replies)} == {200}
        await inbox.drain_async()
        return psutil.Process().num_threads(), psutil.Process().num_fds()

    async def main():
        one, many = await serve(range(1)), await serve(range(1, 2000))
        assert await inbox.stop_async()
        return one, many

    (threads, descriptors), later = asyncio.run(main())
    assert len(seen) == 2000
    # The timers' thread and a commit's thread come and go. Listening for notifications begins after
    # a second, on PostgreSQL with two connections of four descriptors each.
    assert later[0] <= threads + 2 and later[1] <= descriptors + 8
