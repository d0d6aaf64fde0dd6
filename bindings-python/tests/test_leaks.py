"""What is dropped is freed, on both sides of the binding."""

import gc
import sys
import weakref

import hookseal
from deliveries import SECRET, daval

SOAK = """
    import contextlib, hookseal, psutil
    from deliveries import SECRET, daval

    body, headers = daval(notes="x" * 1000)

    def use():
        event = hookseal.Verifier("daval", [SECRET, "k" * 200]).verify(bytearray(body), headers)
        return event.id, event.json(), event.split(), hookseal.Signer("daval", SECRET).sign(b"")

    def refuse():
        with contextlib.suppress(hookseal.VerificationError):
            hookseal.Verifier("daval", "other").verify(b"", {"REQUEST_METHOD": "POST"})

    def growth(rounds, keep):
        before = psutil.Process().memory_info().rss
        kept = [keep((use(), refuse())) for _ in range(rounds)]
        return (psutil.Process().memory_info().rss - before) // rounds

    growth(1000, bool)
    print(growth(4000, bool), growth(500, list))
"""


def test_memory_levels_off(output_of):
    bytes_each_when_dropped, bytes_each_when_kept = map(int, output_of(SOAK).split())
    assert bytes_each_when_dropped < 48 < 1000 < bytes_each_when_kept


def test_arguments_are_released():
    body, headers = daval()
    watched = [body, headers, *headers.values()]
    before = [sys.getrefcount(each) for each in watched]
    receiver = hookseal.Receiver("daval", SECRET, store="memory:")
    for _ in range(10):
        assert hookseal.Verifier("daval", SECRET).verify(body, headers).body is body
        assert receiver.handle(body, headers).status == 200
    assert [sys.getrefcount(each) for each in watched] == before


def test_stopped_inbox_is_collected(sqlite):
    inbox = hookseal.Inbox("daval", SECRET, store=sqlite)
    with inbox:
        inbox.handle(*daval())
    reference = weakref.ref(inbox)
    del inbox
    gc.collect()
    assert reference() is None
