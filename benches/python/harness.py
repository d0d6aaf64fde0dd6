"""Payloads, interleaved timing and the rows that `benches/report.py` reads."""

import base64
import json
import os
import random
import timeit
import uuid
from collections.abc import Callable, Mapping
from typing import Any

# A server under load is given its client's secret.
SECRET = os.environ.get("BENCH_SECRET", "whsec_" + base64.b64encode(os.urandom(32)).decode())
ROUNDS = 5
_ROUND_SECONDS = 0.02

# What arrives beside the signature, behind a proxy.
USUAL_HEADERS = {
    "Host": "hooks.example.com",
    "User-Agent": "Webhooks/1.0",
    "Accept": "*/*",
    "Content-Type": "application/json",
    "X-Forwarded-For": "203.0.113.7",
    "X-Forwarded-Proto": "https",
}
PLAIN = ["tornillo", "tuerca", "cemento", "varilla", "pintura", "blanco", "galvanizado", "caja"]
ACCENTED = ["ferretería", "cotización", "año", "José", "válvula", "tubería", "señal", "😀"]


def payload(size: int, words: list[str] = PLAIN, depth: int = 0) -> bytes:
    """A random quotation event of `size` bytes, with its items nested `depth` levels down."""

    def encode(value: object) -> bytes:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()

    items: list[object] = []
    data: dict[str, object] = {"notes": "", "items": items}
    nested = data
    for _ in range(depth):
        nested = {"in": nested}
    event = {
        "id": str(uuid.UUID(int=random.getrandbits(128))),
        "type": "quotation.approved",
        "createdAt": "2026-10-05T21:14:03.000Z",
        "data": nested,
    }
    room = size - len(encode(event))
    while True:
        item = {
            "sku": f"SKU-{random.randrange(10**6):06}",
            "name": " ".join(random.choices(words, k=3)),
            "quantity": random.randint(1, 500),
            "unitPrice": round(random.uniform(1, 1e5), 2),
            "taxed": random.random() < 0.5,
        }
        room -= len(encode(item)) + 1
        if room < 0:
            break
        items.append(item)
    data["notes"] = "x" * (size - len(encode(event)))
    return encode(event)


def emit(suite: str, case: str, subject: str, unit: str, samples: list[float]) -> None:
    is_floor = subject.startswith(("bare", "empty"))
    role = "ours" if subject.startswith("hookseal") else "floor" if is_floor else "peer"
    row = {"suite": suite, "interface": "python", "case": case, "subject": subject, "role": role}
    samples = [round(sample, 3) for sample in samples]
    print(json.dumps(row | {"unit": unit, "samples": samples}), flush=True)


def alternate(
    suite: str,
    case: str,
    unit: str,
    subjects: Mapping[str, Callable[[], float]],
    rounds: int = ROUNDS,
) -> None:
    """Measure each subject once a round."""
    samples = [[measure() for measure in subjects.values()] for _ in range(rounds)]
    for subject, own in zip(subjects, zip(*samples, strict=True), strict=True):
        emit(suite, case, subject, unit, list(own))


def race(
    suite: str, case: str, requests: list[Any], statements: Mapping[str, str], **names: object
) -> None:
    """Time statements that read `body` and `headers`. As text, they cost no extra call."""

    def measure(statement: str) -> Callable[[], float]:
        loop = "for body, headers in requests:\n " + statement.replace("\n", "\n ")
        timer = timeit.Timer(loop, globals=names | {"requests": requests})
        number = max(1, int(_ROUND_SECONDS / min(timer.repeat(2, 1))))
        return lambda: timer.timeit(number) / number / len(requests) * 1e9

    alternate(suite, case, "ns", {name: measure(text) for name, text in statements.items()})
