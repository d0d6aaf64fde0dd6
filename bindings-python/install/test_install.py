"""Each way to install, in an empty environment outside the checkout.

HOOKSEAL_DIST names the folder of built packages. The git URL installs the last commit.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USE = """
import importlib.metadata, importlib.resources, sys
import hookseal, hookseal.events, hookseal.testing

assert hookseal.__file__.startswith(sys.prefix)
assert not importlib.metadata.requires("hookseal")
assert importlib.metadata.version("hookseal") == hookseal.__version__
assert all((importlib.resources.files(hookseal) / n).is_file() for n in ("py.typed", "_native.pyi"))

sample = hookseal.testing.sample_request("daval", "whsec_1", "quotation.approved")
inbox = hookseal.Inbox("daval", "whsec_1", store="sqlite:hooks.db")
assert inbox.handle(sample.body + b" ", sample.headers).status == 401
assert inbox.handle(sample.body, sample.headers).status == 200
print(hookseal.Verifier("daval", "whsec_1").verify(sample.body, sample.headers).json()["type"])
"""

pytestmark = pytest.mark.timeout(1800)


def built(pattern):
    [path] = Path(os.environ["HOOKSEAL_DIST"]).glob(pattern)
    return path


def install_and_run(folder, requirements, script):
    venv.create(folder / "venv")
    python = folder / "venv/bin/python"
    # Only third-party crates are reused: ours are at another path, so they are built afresh.
    building = {"CARGO_TARGET_DIR": str(ROOT / "target"), "MATURIN_PEP517_ARGS": "--profile dev"}
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-cache-dir"]
    subprocess.run([*pip, *requirements], cwd=folder, env=os.environ | building, check=True)
    return subprocess.check_output([python, "-I", "-c", script], cwd=folder, env={}, text=True)


def test_wheel(tmp_path):
    wheel = built("hookseal-*-cp311-abi3-*.whl")
    assert install_and_run(tmp_path, ["--no-index", wheel], USE) == "quotation.approved\n"


def test_sdist(tmp_path):
    assert install_and_run(tmp_path, [built("hookseal-*.tar.gz")], USE) == "quotation.approved\n"


def test_git_url(tmp_path):
    url = f"git+{ROOT.as_uri()}#subdirectory=bindings-python"
    assert install_and_run(tmp_path, [url], USE) == "quotation.approved\n"


def test_sender_wheel_is_found_by_the_testing_helper(tmp_path):
    wheels = ["--no-index", built("hookseal-*.whl"), built("hookseal_sender-*.whl")]
    script = """if True:
        from hookseal.testing import Sender, find_binary
        with Sender("probara") as sender:
            print(find_binary(), sender.call("GET", "/api/webhooks/events")["profile"])
    """
    assert install_and_run(tmp_path, wheels, script) == f"{tmp_path}/venv/bin/hookseal probara\n"
