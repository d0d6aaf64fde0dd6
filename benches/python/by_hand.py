"""What a careful programmer writes without a library."""

import base64
import hmac
import json
import sqlite3
import threading
import time
from collections.abc import Mapping
from typing import Any

import psycopg
import redis
from harness import SECRET

DAVAL_KEY = SECRET.encode()
PROBARA_KEY = base64.b64decode(SECRET.removeprefix("whsec_"))


def verify_daval(body: bytes, headers: Mapping[str, str], key: bytes = DAVAL_KEY) -> None:
    timestamp, signatures = "", []
    for entry in headers["X-Daval-Signature"].split(","):
        name, _, value = entry.partition("=")
        if name == "t":
            timestamp = value
        elif name == "v1":
            signatures.append(value)
    if abs(time.time() - int(timestamp)) > 300:
        raise ValueError("stale")
    expected = hmac.digest(key, f"{timestamp}.".encode() + body, "sha256").hex()
    for signature in signatures:
        if hmac.compare_digest(expected, signature):
            return
    raise ValueError("no signature matches")


def verify_probara(body: bytes, headers: Mapping[str, str]) -> None:
    id, timestamp = headers["webhook-id"], headers["webhook-timestamp"]
    if abs(time.time() - int(timestamp)) > 300:
        raise ValueError("stale")
    tag = hmac.digest(PROBARA_KEY, f"{id}.{timestamp}.".encode() + body, "sha256")
    expected = "v1," + base64.b64encode(tag).decode()
    for signature in headers["webhook-signature"].split(" "):
        if hmac.compare_digest(expected, signature):
            return
    raise ValueError("no signature matches")


def verified_id(body: bytes, headers: Mapping[str, str]) -> str:
    verify_daval(body, headers)
    return str(json.loads(body)["id"])


# An inbox stores the body unless the id is known. A receiver claims the id, then completes it.
SCHEMA = [
    "CREATE TABLE IF NOT EXISTS events (id TEXT PRIMARY KEY, body BYTEA, due FLOAT)",
    "CREATE INDEX IF NOT EXISTS events_due ON events (due)",
]
INSERT = "INSERT INTO events VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
COMPLETE = "UPDATE events SET due = NULL WHERE id = %s"
REDIS_ACCEPT = """
    if redis.call('SET', KEYS[1], ARGV[1], 'NX') then redis.call('LPUSH', 'due', KEYS[1]) end
"""


class Sql:
    def execute(self, sql: str, *parameters: object) -> None:
        raise NotImplementedError

    def accept(self, id: str, body: bytes) -> None:
        self.execute(INSERT, id, body, time.time())

    def receive(self, id: str, _body: bytes) -> None:
        self.execute(INSERT, id, None, time.time() + 30)
        self.execute(COMPLETE, id)


class Sqlite(Sql):
    """One synced commit for each statement. A lock beats SQLite's own waiting."""

    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.lock = threading.Lock()
        for sql in ["PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL", *SCHEMA]:
            self.db.execute(sql)

    def execute(self, sql: str, *parameters: object) -> None:
        with self.lock:
            self.db.execute(sql.replace("%s", "?"), parameters)


class Postgres(Sql):
    """A connection for each caller, with prepared statements and autocommit."""

    def __init__(self, url: str, callers: int) -> None:
        self.idle = [psycopg.connect(url, autocommit=True) for _ in range(callers)]
        for sql in SCHEMA:
            self.execute(sql)

    def execute(self, sql: str, *parameters: object) -> None:
        connection = self.idle.pop()
        connection.execute(sql, parameters, prepare=True)
        self.idle.append(connection)


class Redis:
    def __init__(self, url: str) -> None:
        self.client: Any = redis.Redis.from_url(url)
        self.script = self.client.register_script(REDIS_ACCEPT)

    def accept(self, id: str, body: bytes) -> None:
        self.script([id], [body])

    def receive(self, id: str, _body: bytes) -> None:
        self.client.set(id, "claimed", nx=True, ex=30)
        self.client.set(id, "done", ex=35 * 86400)


class Memory:
    def __init__(self) -> None:
        self.states: dict[str, str] = {}

    def receive(self, id: str, _body: bytes) -> None:
        self.states.setdefault(id, "claimed")
        self.states[id] = "done"
