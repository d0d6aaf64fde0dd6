"""A server under test, on a loopback port that it keeps across restarts."""

import os
import signal
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
from servers import reserve_port, wait_until

ROOT = Path(__file__).parents[2]
BUILT = ROOT / "target/debug"
HOOKSEAL = BUILT / "hookseal"
MIB = 1 << 20


class Process:
    def __init__(self, lab):
        self.lab = lab
        self._reservation = reserve_port()
        self.port = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._child = None

    def command(self):
        """The arguments, and what to add to the environment."""
        raise NotImplementedError

    def spawn(self):
        arguments, environment = self.command()
        self._child = subprocess.Popen(
            arguments,
            env=os.environ | environment,
            cwd=self.lab.folder,
            stdin=subprocess.DEVNULL,
            stdout=self.lab.transcript.writer,
            stderr=subprocess.STDOUT,
            pass_fds=[self.lab.journal.writer],
            process_group=0,
            # SIGXFSZ stays ignored, so that a write past the file size limit only fails.
            restore_signals=False,
        )
        self.pid = self._child.pid

    def start(self):
        self.spawn()
        wait_until(self._answers, f"port {self.port}")
        return self

    def is_running(self):
        return self._child.poll() is None

    def kill(self):
        """SIGKILL, for it and its workers."""
        if self._child and self.is_running():
            os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()

    def restart(self):
        self.kill()
        self.start()

    def close(self):
        self.kill()
        self._reservation.close()

    def family(self):
        parent = psutil.Process(self.pid)
        return [parent, *parent.children(recursive=True)]

    def memory(self, field="VmRSS"):
        """In MiB. `VmHWM` is the most that it ever had."""
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in self.family())
        return sum(int(status.split(f"{field}:")[1].split()[0]) for status in statuses) / 1024

    def descriptors(self):
        return sum(each.num_fds() for each in self.family())

    def request(self, method, path, body=None, headers=None, *, may_show_secret=False):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            content = response.read()
        if not may_show_secret:
            self.lab.transcript.take(f"{response.getheaders()} ".encode() + content + b"\n")
        return response.status, content

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def _answers(self):
        assert self.is_running(), f"it exited with {self._child.returncode}"
        with suppress(ConnectionRefusedError):
            return self.request("GET", "/health")
