"""Crashes, forks, signals and exits, each in an interpreter of its own."""

import signal
import textwrap

import pytest
from servers import reserve_port

PRELUDE = """
        import asyncio, os, sys, time, hookseal
        from deliveries import SECRET, daval
        from servers import wait_until
        inbox = hookseal.Inbox("daval", SECRET, store="sqlite:hooks.db", lease=1)
        say = lambda word: os.write(1, f"{word}\\n".encode())
"""


def test_acknowledged_events_are_handled_after_a_kill(python, output_of):
    victim = python(f"""{PRELUDE}
        inbox.on("*")(lambda event: time.sleep(600))
        inbox.start()
        assert all(inbox.handle(*daval(n)).status == 200 for n in range(30))
        wait_until(lambda: inbox.counts().running, "a handler")
        say("acknowledged")
        time.sleep(600)
    """)
    assert victim.stdout.readline() == "acknowledged\n"
    victim.kill()
    handled = output_of(f"""{PRELUDE}
        inbox.on("*")(lambda event: say(event.id))
        with inbox:
            wait_until(lambda: not inbox.list(), "the backlog")
    """)
    assert sorted(map(int, handled.split())) == list(range(30))


@pytest.mark.parametrize(
    "handler",
    [
        'def handler(event): say("started"); time.sleep(0.3); say("finished")',
        'async def handler(event): say("started"); await asyncio.sleep(0.3); say("finished")',
    ],
    ids=["def", "async def"],
)
def test_exit_without_stop_lets_the_handler_finish(output_of, handler):
    said = output_of(f"""{PRELUDE}
        said, write = [], say
        say = lambda word: (write(word), said.append(word))
        {handler}
        inbox.on("*")(handler)
        inbox.start()
        inbox.handle(*daval())
        wait_until(lambda: said, "the handler")
    """)
    assert said.split() == ["started", "finished"]
    assert output_of(f"{PRELUDE}\n        print(inbox.list())") == "[]"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_run_ends_gracefully_on_a_signal(python, number):
    worker = python(f"""{PRELUDE}
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        inbox.on("*")(lambda event: (say("started"), time.sleep(0.3), say("finished")))
        inbox.handle(*daval())
        inbox.run()
        print(inbox.list())
    """)
    assert worker.stdout.readline() == "started\n"
    worker.send_signal(number)
    assert worker.communicate(timeout=60) == ("finished\n[]\n", "")
    assert worker.returncode == 0


def test_children_forked_from_a_busy_inbox_handle_their_events(output_of):
    said = output_of(f"""{PRELUDE}
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        @inbox.on("*")
        async def handler(event):
            if event.type == "child":
                say(event.id)

        def keep_busy():
            for n in range(300):
                assert inbox.handle(*daval(f"parent {{n}}")).status == 200

        inbox.start()
        busy = threading.Thread(target=keep_busy)
        busy.start()
        children = []
        for n in range(6):
            if not (pid := os.fork()):
                assert inbox.handle(*daval(n, "child")).status == 200
                wait_until(lambda: not inbox.list(), "the backlog")
                sys.exit()
            children.append(pid)
        busy.join()
        assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * 6
    """)
    assert sorted(said.split()) == list("012345")


def test_child_forked_while_workers_open_the_store_neither_hangs_nor_loses(output_of, store):
    statuses = output_of(f"""{PRELUDE}
        import signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        for n in range(100):
            with hookseal.Inbox("daval", SECRET, **{store!r}) as inbox:
                if not (pid := os.fork()):
                    signal.alarm(30)
                    os._exit(inbox.handle(*daval(n)).status)
                say(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        say(len(inbox.list(limit=200)))
    """)
    stored = "0" if store["store"] == "memory:" else "100"
    assert statuses.split() == ["200"] * 100 + [stored]


def test_forked_child_starts_workers_with_its_first_request_only(output_of):
    said = output_of(f"""{PRELUDE}
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        inbox = hookseal.Inbox("daval", SECRET, store="memory:")
        inbox.on("*")(lambda event: say("handled"))
        inbox.start()
        if not (pid := os.fork()):
            say(threading.active_count())
            inbox.handle(*daval())
            wait_until(lambda: not inbox.list(), "the event")
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
    """)
    assert said.split() == ["1", "handled"]


def test_applications_own_sqlite_file_is_refused(python):
    process = python(f"""{PRELUDE}
        import sqlite3
        db = sqlite3.connect("hooks.db")
        db.execute("CREATE TABLE quotations (code)")
        print(inbox.handle(*daval()).status, *db.execute("SELECT name FROM sqlite_master"))
    """)
    out, errors = process.communicate(timeout=60)
    assert out == "503 ('quotations',)\n"
    assert "file of its own" in errors


def test_async_handler_can_resolve_a_name_while_gunicorn_stops(python, tmp_path):
    with reserve_port() as reservation:
        port = reservation.getsockname()[1]
        app = f"""{PRELUDE}
        import flask
        @inbox.on("*")
        async def handler(event):
            say("started")
            await asyncio.sleep(1.5)
            await asyncio.get_running_loop().getaddrinfo("localhost", 80)
            say("finished")
        app = flask.Flask(__name__)
        hookseal.flask.mount(app, "/hooks", inbox)
        inbox.handle(*daval())
        """
        (tmp_path / "bot.py").write_text(textwrap.dedent(app))
        server = python(f"""
            import sys, gunicorn.app.wsgiapp
            sys.argv = ["gunicorn", "--bind=127.0.0.1:{port}", "--no-control-socket", "bot:app"]
            gunicorn.app.wsgiapp.run()
        """)
        assert server.stdout.readline() == "started\n"
        server.terminate()
        assert server.communicate(timeout=60)[0] == "finished\n"
