"""The durable stores, and the ways in which they fail."""

import sqlite3
from contextlib import closing, contextmanager, nullcontext


class SqliteStore:
    server = None

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:{path}"

    @contextmanager
    def outage(self):
        """Another program keeps the write lock."""
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield

    # A process that is frozen inside a transaction would keep every other out.
    between_transactions = outage


class ServerStore:
    between_transactions = nullcontext

    def __init__(self, server):
        self.server = server
        self.url = server.url

    @contextmanager
    def outage(self):
        """The server crashes, and then recovers from its files."""
        self.server.stop(crash=True)
        try:
            yield
        finally:
            self.server.start()
