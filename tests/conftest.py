"""Fixtures of the tests that cross languages and processes."""

import pytest
from lab import Lab
from servers import Postgres, Redis
from stores import ServerStore, SqliteStore


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the stress tests at full size")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full_only")]


@pytest.fixture
def full(request):
    return request.config.getoption("--full")


@pytest.fixture
def lab(tmp_path):
    """Runs a test's processes, then searches all that they said for secrets."""
    with Lab(tmp_path) as lab:
        yield lab
    assert lab.transcript.leaks() == []


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def store(request, tmp_path):
    """Each durable store in turn."""
    if request.param == "sqlite":
        return SqliteStore(tmp_path / "hooks.db")
    return ServerStore(request.getfixturevalue(request.param))


@pytest.fixture
def figures(record_property, request):
    """Takes a line for the summary of the run."""
    return lambda line: record_property("figures", f"{request.node.name}: {line}")


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    lines = {line for each in reports for name, line in each.user_properties if name == "figures"}
    if lines:
        terminalreporter.section("figures")
        terminalreporter.line("\n".join(sorted(lines)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (lab := getattr(item, "funcargs", {}).get("lab")):
        report.sections.append(("the end of the processes' logs", lab.transcript.text()[-6000:]))
    return report
