"""Requests through one server process, on 16 connections.

usage: servers.py python whole_requests.py flask|fastapi
"""

import os
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import SECRET, alternate
from inbox import fresh

CONNECTIONS = 16
SECONDS = 0.3
SERVERS = {
    "flask": "gunicorn --threads 16 --log-level error --bind fd://{fd} apps:on_flask()",
    "fastapi": "uvicorn --log-level error --fd {fd} --factory apps:on_fastapi",
}
CASES = [("Receiver", "receive", "memory")] + [
    (kind, work, store)
    for store in ("sqlite", "redis", "postgres")
    for kind, work in (("Inbox", "accept"), ("Receiver", "receive"))
]


def rate(address: tuple[str, int], path: str, seconds: float = SECONDS) -> float:
    requests = []
    for body, headers in fresh(int(12_000 * seconds) + CONNECTIONS):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"POST {path} HTTP/1.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n"
        requests.append(head.encode() + body)
    with selectors.DefaultSelector() as selector:
        connections = [socket.create_connection(address) for _ in range(CONNECTIONS)]
        answered, started = 0, time.perf_counter()
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ)
            connection.sendall(requests.pop())
        while selector.get_map():
            ready = selector.select(30)
            assert ready, f"{path} does not answer"
            for key, _ in ready:
                connection = key.fileobj
                # A reply has no body, so it arrives whole.
                reply = connection.recv(4096)
                assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"\r\n\r\n"), reply
                answered += 1
                if requests and time.perf_counter() - started < seconds:
                    connection.sendall(requests.pop())
                else:
                    selector.unregister(connection)
                    connection.close()
    return answered / (time.perf_counter() - started)


def main(framework: str, folder: str) -> None:
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(
            [sys.executable, "-m", *SERVERS[framework].format(fd=listener.fileno()).split()],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": paths, "BENCH_SECRET": SECRET},
            pass_fds=[listener.fileno()],
        ) as server,
    ):
        try:
            for kind, work, store in CASES:
                routes = {
                    "hookseal": f"/hookseal/{work}/{store}",
                    "by hand": f"/hand/{work}/{store}",
                    "empty route": "/empty",
                }
                rates = {
                    name: partial(rate, listener.getsockname(), routes[name]) for name in routes
                }
                for warm_up in rates.values():
                    warm_up(0.03)
                alternate("http", f"{framework}, {kind} on {store}", "per_s", rates, rounds=3)
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], folder)
