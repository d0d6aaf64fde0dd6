"""One test's processes, and what they report."""

import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pipes import Journal, Transcript

from process import HOOKSEAL
from receiver import Receiver
from servers import PASSWORD, wait_until

from sender import Sender


class Lab(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.gates = folder / "gates"
        self.gates.mkdir()
        self.namespace = uuid.uuid4().hex
        self.journal, self.transcript = Journal(), Transcript()
        self.transcript.secrets.add(PASSWORD)
        self.callback(self.journal.close)
        self.callback(self.transcript.close)
        self.threads = self.enter_context(ThreadPoolExecutor(64))

    def adopt(self, process):
        self.callback(process.close)
        return process

    def receiver(self, *arguments, **options):
        return self.adopt(Receiver(self, *arguments, **options))

    def sender(self, profile):
        return self.adopt(Sender(self, profile))

    def start(self, *processes):
        """Start several at once."""
        return [*self.threads.map(lambda process: process.start(), processes)]

    def serve(self, handler):
        """Serve a `BaseHTTPRequestHandler` from this process, and give its URL."""
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        self.threads.submit(server.serve_forever, 0.02)
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def let_all_go(self):
        (self.gates / "all").touch()

    def run(self, command, *, stdin="", **environment):
        """Run a command to its end."""
        result = subprocess.run(
            command, env=os.environ | environment, input=stdin, capture_output=True, text=True
        )
        self.transcript.take((result.stdout + result.stderr).encode())
        return result

    def unfinished(self, store):
        """The events that this test's inbox has not finished, as `hookseal inbox` lists them."""
        result = self.run([HOOKSEAL, "inbox", "--json"], HOOKSEAL_STORE=store)
        assert result.returncode == 0, result.stderr
        inboxes = json.loads(result.stdout)["inboxes"]
        ours = (inbox for inbox in inboxes if inbox["namespace"] == self.namespace)
        return [event for inbox in ours for event in inbox["events"]]

    def settle(self, kind, store):
        """Wait until no handler is running or due, so that the journal is final."""
        if kind == "inbox":
            wait_until(lambda: not self.unfinished(store), "the inbox to empty", 120, pause=0.1)
