"""The applications that `whole_requests.py` loads: one route for each subject."""

import asyncio
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import by_hand
import fastapi
import flask
import hookseal
import psycopg
import redis.asyncio
from harness import SECRET

CONNECTIONS = 16
REDIS, POSTGRES = os.environ["REDIS_URL"], os.environ["POSTGRES_URL"]
URLS = {"memory": "memory:", "sqlite": "sqlite:ours.db", "redis": REDIS, "postgres": POSTGRES}


def endpoints(handler: Callable[[hookseal.Event], object]) -> dict[str, hookseal.Endpoint]:
    """The inboxes have no handlers, since the code by hand only acknowledges too."""
    found: dict[str, hookseal.Endpoint] = {}
    for name, url in URLS.items():
        options: Any = {"store": url, "namespace": uuid.uuid4().hex}
        found[f"/hookseal/accept/{name}"] = hookseal.Inbox("daval", SECRET, **options)
        found[f"/hookseal/receive/{name}"] = hookseal.Receiver("daval", SECRET, **options)
        found[f"/hookseal/receive/{name}"].on("*")(handler)
    return found


def on_flask() -> flask.Flask:
    app = flask.Flask(__name__)
    for path, endpoint in endpoints(lambda _: None).items():
        hookseal.flask.mount(app, path, endpoint)

    def view(store: Callable[[str, bytes], None]) -> str:
        body = flask.request.get_data()
        store(by_hand.verified_id(body, flask.request.headers), body)
        return ""

    for name, store in {
        "memory": by_hand.Memory(),
        "sqlite": by_hand.Sqlite("theirs.db"),
        "redis": by_hand.Redis(REDIS),
        "postgres": by_hand.Postgres(POSTGRES, CONNECTIONS),
    }.items():
        for work in {"accept", "receive"} & set(dir(store)):
            path = f"/hand/{work}/{name}"
            app.add_url_rule(path, path, partial(view, getattr(store, work)), methods=["POST"])
    app.add_url_rule("/empty", "empty", lambda: flask.request.get_data()[:0], methods=["POST"])
    return app


def on_fastapi() -> fastapi.FastAPI:
    memory, sqlite = by_hand.Memory(), by_hand.Sqlite("theirs.db")
    client: Any = redis.asyncio.Redis.from_url(REDIS)
    script, idle = client.register_script(by_hand.REDIS_ACCEPT), []
    by_hand.Postgres(POSTGRES, 1)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        for _ in range(CONNECTIONS):
            idle.append(await psycopg.AsyncConnection.connect(POSTGRES, autocommit=True))
        yield

    async def execute(sql: str, *parameters: object) -> None:
        connection = idle.pop()
        await connection.execute(sql, parameters, prepare=True)
        idle.append(connection)

    async def nothing(_: object) -> None:
        pass

    async def receive_memory(id: str, body: bytes) -> None:
        memory.receive(id, body)

    async def receive_redis(id: str, _body: bytes) -> None:
        await client.set(id, "claimed", nx=True, ex=30)
        await client.set(id, "done", ex=35 * 86400)

    async def receive_postgres(id: str, _body: bytes) -> None:
        await execute(by_hand.INSERT, id, None, time.time() + 30)
        await execute(by_hand.COMPLETE, id)

    def view(store: Callable[[str, bytes], Awaitable[object]] | None) -> Any:
        async def respond(request: fastapi.Request) -> fastapi.Response:
            body = await request.body()
            if store is not None:
                await store(by_hand.verified_id(body, request.headers), body)
            return fastapi.Response()

        return respond

    views = {
        "/hand/receive/memory": view(receive_memory),
        "/hand/accept/sqlite": view(partial(asyncio.to_thread, sqlite.accept)),
        "/hand/receive/sqlite": view(partial(asyncio.to_thread, sqlite.receive)),
        "/hand/accept/redis": view(lambda id, body: script([id], [body])),
        "/hand/receive/redis": view(receive_redis),
        "/hand/accept/postgres": view(lambda id, it: execute(by_hand.INSERT, id, it, time.time())),
        "/hand/receive/postgres": view(receive_postgres),
    }
    # Routes are tried in order, so each of ours comes straight after its peer.
    app = fastapi.FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_route("/empty", view(None), ["POST"])
    for path, endpoint in endpoints(nothing).items():
        if (peer := path.replace("hookseal", "hand")) in views:
            app.add_route(peer, views[peer], ["POST"])
            hookseal.fastapi.mount(app, path, endpoint)
    return app
