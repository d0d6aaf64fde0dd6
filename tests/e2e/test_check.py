"""`hookseal check` passes our receivers. The Python and Node examples' own tests grade those."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import pytest
from events import SECRET
from process import BUILT, HOOKSEAL, Process


class RustExample(Process):
    def command(self):
        store = f"sqlite:{self.lab.folder}/hooks.db"
        settings = {"HOOKSEAL_SECRET": SECRET, "HOOKSEAL_STORE": store, "PORT": str(self.port)}
        return [BUILT / "quotation-bot"], settings


def grade(lab, url, *flags):
    """The names of the checks with each status."""
    result = lab.run([HOOKSEAL, "check", url, "--json", *flags], HOOKSEAL_SECRET=SECRET)
    assert result.returncode == 0, result.stdout + result.stderr
    names = {}
    for check in json.loads(result.stdout)["checks"]:
        names.setdefault(check["status"], []).append(check["name"])
    return names


def test_rust_example_passes_all_that_needs_no_effects_url(lab):
    bot = lab.adopt(RustExample(lab)).start()
    names = grade(lab, f"{bot.url}/webhooks/daval", "--scheme=daval", "--event=quotation.approved")
    assert names.keys() == {"passed", "not_checked"}
    assert all(name.startswith(("once_", "handles_", "no_effect")) for name in names["not_checked"])


@pytest.mark.parametrize("scheme", ["daval", "probara"])
@pytest.mark.parametrize(
    ("engine", "kind"),
    [("python", "receiver"), ("node", "receiver"), ("wasm", "receiver"), ("rust", "inbox")],
)
def test_every_check_passes(lab, engine, kind, scheme):
    class Effects(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"%d" % len(lab.journal.started(unquote(self.path[1:]))))

    store = "memory:" if engine == "wasm" else f"sqlite:{lab.folder}/hooks.db"
    receiver = lab.receiver(engine, kind, store, scheme=scheme).start()
    flags = [f"--scheme={scheme}", f"--effects-url={lab.serve(Effects)}/{{id}}"]
    assert grade(lab, f"{receiver.url}/hooks", *flags).keys() <= {"passed", "not_applicable"}
