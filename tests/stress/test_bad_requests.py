"""Each adapter ends a hostile request within its deadline and under a memory cap."""

import select
import time
from contextlib import suppress

import pytest
from events import Event
from process import MIB

STREAMING = [
    *(("python", adapter) for adapter in ["starlette", "flask", "django", "django-asgi"]),
    *(("node", adapter) for adapter in ["http", "express", "fastify", "fetch"]),
    ("wasm", "fetch"),
    ("rust", "axum"),
]
# Lambda reads and caps the request itself.
ADAPTERS = [*STREAMING, ("python", "lambda"), ("node", "lambda")]

BODY_LIMIT = 4 * MIB
DEADLINE_SECONDS = 30
MEMORY_CAP_MIB = 96
PARSING_CAP_MIB = 512
CHUNKED = b"POST /hooks HTTP/1.1\r\nHost: 127.0.0.1\r\nTransfer-Encoding: chunked\r\n\r\n"
SIZED = b"POST /hooks HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"


def start(lab, engine, adapter, kind="receiver"):
    process = lab.receiver(engine, kind, "memory:", adapter=adapter).start()
    assert process.post(Event()) == 200
    return process


def feed(process, head, piece, count, pause=0):
    """Repeat a piece of body until the server answers or hangs up.

    Gives the status, if one could be read, and the number of pieces sent.
    """
    sent = 0
    with process.connect() as link, suppress(ConnectionError):
        with suppress(ConnectionError):
            link.sendall(head)
            while not select.select([link], [], [], pause)[0]:
                assert sent < count, "the server is still reading"
                link.sendall(piece)
                sent += 1
        return int(link.recv(12)[9:] or 0) or None, sent
    return None, sent


def chunk(size):
    return b"%x\r\n%s\r\n" % (size, b"x" * size)


@pytest.mark.parametrize(("engine", "adapter"), ADAPTERS)
def test_oversized_and_nested_bodies(lab, engine, adapter, full, figures):
    process = start(lab, engine, adapter)
    before = process.memory("VmHWM")

    if (engine, adapter) in STREAMING:
        floods = [(CHUNKED, chunk(65536)), (SIZED % (1 << 40), b"x" * 65536)]
        for head, piece in floods + [(CHUNKED, chunk(16) * 4096)] * full:
            # The kernel's buffers take some MiB more. A reset can overtake the answer.
            assert feed(process, head, piece, 1024)[0] in (413, None)
    assert process.post(Event(detail=" " * (BODY_LIMIT - 200) + "1")) == 200

    depth = (BODY_LIMIT - 200) // 2
    nested = "[" * depth * 2, "[" * depth + "]" * depth, '{"":' * (depth // 2)
    for detail in nested:
        assert process.post(Event(detail=detail, secret="whsec_forged")) == 401
    strangers = process.memory("VmHWM") - before

    # Signed, so the handler runs. Its `json()` is the host's, and V8's has no limit on depth.
    balanced = 200 if engine in ("node", "wasm") else 500
    assert [process.post(Event(detail=detail)) for detail in nested] == [500, balanced, 500]
    signed = process.memory("VmHWM") - before
    figures(
        f"peak memory grew by {strangers:.0f} MiB, and by {signed:.0f} MiB once handlers parsed"
    )
    assert strangers < MEMORY_CAP_MIB
    assert signed < PARSING_CAP_MIB
    assert process.post(Event()) == 200


@pytest.mark.full_only
def test_dripping_bodies_end_at_the_deadline(lab, figures):
    def drip(process, head, piece):
        began = time.monotonic()
        status, _ = feed(process, head, piece, DEADLINE_SECONDS + 10, pause=1)
        return status, time.monotonic() - began

    processes = {names: start(lab, *names) for names in STREAMING}
    styles = {
        "sized": (SIZED % 1000, b"x"),
        "chunked": (CHUNKED, chunk(1)),
        "silent": (CHUNKED, b""),
    }
    drips = {
        (*names, style): lab.threads.submit(drip, process, *request)
        for names, process in processes.items()
        for style, request in styles.items()
    }
    time.sleep(2)
    assert {process.post(Event()) for process in processes.values()} == {200}

    ends = {name: drip.exception() or drip.result() for name, drip in drips.items()}
    assert {name: end for name, end in ends.items() if not _timed_out(end)} == {}
    longest = max(seconds for _, seconds in ends.values())
    figures(f"{len(ends)} requests to {len(processes)} adapters got 408 within {longest:.1f} s")


def _timed_out(end):
    return isinstance(end, tuple) and end[0] == 408
