import os
import subprocess
import sys
import textwrap
import uuid

import pytest
from deliveries import ROOT
from servers import Postgres, Redis

os.environ.setdefault("HOOKSEAL_BIN", str(ROOT / "target/debug/hookseal"))


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite(tmp_path):
    return f"sqlite:{tmp_path}/hooks.db"


@pytest.fixture(params=["memory", "sqlite", "redis", "postgres"])
def store(request):
    """The options that name an empty corner of each store."""
    if request.param == "memory":
        return {"store": "memory:"}
    found = request.getfixturevalue(request.param)
    return {"store": getattr(found, "url", found), "namespace": uuid.uuid4().hex}


@pytest.fixture
def python(tmp_path):
    """Starts a script in a new interpreter, in the test's folder."""
    started = []

    def start(script):
        paths = os.pathsep.join([str(ROOT / "bindings-python/tests"), str(ROOT / "tests/support")])
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(script)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def output_of(python):
    """Runs a script that must succeed without a word on stderr, and gives its stdout."""

    def run(script):
        process = python(script)
        out, errors = process.communicate(timeout=100)
        assert (process.returncode, errors) == (0, "")
        return out.strip()

    return run
