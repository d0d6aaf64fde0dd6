"""The crates install from a git URL into empty folders outside the checkout, and verify."""

import hmac
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
SECRET = "whsec_installed"
BODY = '{"id":"evt_installed","type":"ping"}'
PROGRAM = """
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, secret, body, signature] = &std::env::args().collect::<Vec<_>>()[..] else { panic!() };
    let verifier = hookseal::Verifier::new("daval", [secret])?;
    print!("{:?}", verifier.verify(body, &[("x-daval-signature", signature)])?.id());
    Ok(())
}
"""


def signature():
    now = int(time.time())
    return f"t={now},v1={hmac.digest(SECRET.encode(), f'{now}.{BODY}'.encode(), 'sha256').hex()}"


def run(folder, *command, **options):
    # Only to reuse compiled dependencies: hookseal itself comes from git.
    shared = {"CARGO_TARGET_DIR": str(ROOT / "target/install"), "CARGO_PROFILE_DEV_DEBUG": "false"}
    env = os.environ | shared | {"HOOKSEAL_SECRET": SECRET}
    return subprocess.check_output(command, cwd=folder, env=env, text=True, **options)


def test_cargo_add(tmp_path):
    run(tmp_path, "cargo", "init", "--name", "installed-receiver")
    run(tmp_path, "cargo", "add", "--git", ROOT.as_uri(), "hookseal")
    (tmp_path / "src/main.rs").write_text(PROGRAM)
    run(tmp_path, "cargo", "build")
    assert run(tmp_path, "cargo", "run", SECRET, BODY, signature()) == 'Some("evt_installed")'


def test_cargo_install(tmp_path):
    source = ("--git", ROOT.as_uri(), "hookseal-sender")
    run(tmp_path, "cargo", "install", "--locked", "--debug", "--root", ".", *source)
    (tmp_path / "request").write_text(
        f"POST / HTTP/1.1\nX-Daval-Signature: {signature()}\n\n{BODY}"
    )
    assert "evt_installed" in run(tmp_path, "bin/hookseal", "verify", "--scheme=daval", "request")
