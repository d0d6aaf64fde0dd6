"""Every test here searches its transcript for secrets. These provoke the likeliest leaks."""

import base64

import pytest
from events import SECRET, Event
from process import HOOKSEAL
from receiver import LANGUAGES
from servers import PASSWORD, reserve_port, wait_until

WRONG = "mistyped-password-55d1"
KEY = base64.b64decode(SECRET.removeprefix("whsec_"))


@pytest.mark.parametrize("spelling", [SECRET, SECRET[6:20], KEY.hex(), str([*KEY]), repr(KEY)])
def test_search_finds_a_secret_that_a_process_prints(lab, spelling):
    lab.run(["echo", f"key: {spelling}"])
    lab.transcript.secrets.add(SECRET)
    assert set(lab.transcript.leaks()) == {f"key: {spelling}"}
    lab.transcript.secrets.remove(SECRET)


@pytest.mark.parametrize("store", ["redis", "postgres"], indirect=True)
@pytest.mark.parametrize("language", LANGUAGES)
def test_refused_or_absent_store_is_reported_without_its_password(lab, language, store):
    lab.transcript.secrets.add(WRONG)
    nobody = lab.enter_context(reserve_port()).getsockname()[1]
    absent = store.url.replace(f":{store.server.port}", f":{nobody}")
    for url in store.url.replace(PASSWORD, WRONG), absent:
        reports = lab.transcript.text().count("store is unavailable")
        assert lab.receiver(language, "receiver", url).start().post(Event()) == 503
        wait_until(
            lambda reports=reports: lab.transcript.text().count("store is unavailable") > reports,
            "the report",
        )
        assert lab.run([HOOKSEAL, "inbox"], HOOKSEAL_STORE=url).returncode == 2


@pytest.mark.parametrize("engine", [*LANGUAGES, "wasm"])
@pytest.mark.parametrize(
    ("store", "secret", "complaint"),
    [
        ("memory:", f'"{SECRET}"', "quote"),
        (f"mysql://hookseal:{PASSWORD}@127.0.0.1/db", SECRET, "store"),
        (f"postgres://hookseal:{PASSWORD}@127.0.0.1:port/db", SECRET, "store"),
        (f"redis://:{PASSWORD}@127.0.0.1:port", SECRET, "store"),
        (f"hookseal:{PASSWORD}@127.0.0.1", SECRET, "store"),
    ],
    ids=["quoted secret", "unknown store", "postgres port", "redis port", "no scheme"],
)
def test_crash_on_a_wrong_setting_shows_no_secret(lab, engine, store, secret, complaint):
    lab.transcript.secrets.add(SECRET)
    process = lab.receiver(engine, "receiver", store, secrets=[secret])
    process.spawn()
    wait_until(lambda: not process.is_running(), "the crash")
    assert complaint in lab.transcript.text()
