"""Times a whole run of the `hookseal` command, beside a process that does nothing."""

import json
import os
import subprocess
import sys
import time

ROUNDS, RUNS = 5, 40
SUBJECTS = {
    ("hookseal", "ours"): [sys.argv[1], "sign", "--scheme", "daval", "--event", "ping"],
    ("`true`", "floor"): ["true"],
}


def milliseconds(command: list[str]) -> float:
    env = os.environ | {"HOOKSEAL_SECRET": "whsec_start-up"}
    start = time.perf_counter()
    for _ in range(RUNS):
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000 / RUNS


rounds = [[milliseconds(command) for command in SUBJECTS.values()] for _ in range(ROUNDS)]
for (subject, role), samples in zip(SUBJECTS, zip(*rounds, strict=True), strict=True):
    case = {"suite": "start-up", "interface": "command line", "case": "sign a sample"}
    print(json.dumps(case | {"subject": subject, "role": role, "unit": "ms", "samples": samples}))
