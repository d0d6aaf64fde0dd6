"""No branch, address or instruction count of the release build depends on a secret."""

import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
HARNESS = HERE.parents[1] / "target/release/hookseal-constant-time"
SUBJECTS = subprocess.check_output([HARNESS, "subjects"], text=True).split()


def valgrind(*arguments):
    done = subprocess.run(["valgrind", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def tainted_uses(subject):
    """How often a secret steered the program: in general, and in revealing a verdict."""
    log = valgrind(f"--suppressions={HERE / 'verdict.supp'}", HARNESS, "taint", subject)
    errors, verdicts = re.search(r"SUMMARY: (\d+) errors.*suppressed: (\d+)", log).groups()
    return int(errors), int(verdicts), log


def instruction_counts(subject, folder):
    measured = "hookseal_constant_time::measured"
    options = [f"--toggle-collect={measured}", f"--dump-after={measured}"]
    output = f"--callgrind-out-file={folder}/out"
    valgrind("--tool=callgrind", *options, output, HARNESS, "count", subject)
    dumps = [dump.read_text() for dump in folder.glob("out.*")]
    assert len(dumps) >= 20
    return {int(re.search(r"^totals: (\d+)", dump, re.M)[1]) for dump in dumps}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_only_the_verdict_depends_on_the_secret(subject):
    errors, verdicts, log = tainted_uses(subject)
    assert errors == 0, log
    # The mark did reach the comparison, for both the right request and the wrong one.
    assert verdicts >= 2


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_mismatch_costs_the_same_at_every_byte(subject, tmp_path):
    (count,) = instruction_counts(subject, tmp_path)
    assert count > 1000


def test_a_leaky_comparison_fails_both_checks(tmp_path):
    assert tainted_uses("leaky")[0] > 0
    assert len(instruction_counts("leaky", tmp_path)) == 32
