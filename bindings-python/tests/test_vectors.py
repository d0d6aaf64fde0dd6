"""The vectors that every binding runs."""

import base64
import json
import os
from pathlib import Path

import hookseal
import pytest
from deliveries import ROOT, raises

FILES = [
    *sorted((ROOT / "tests/vectors").glob("*.json")),
    *map(Path, filter(None, os.environ.get("HOOKSEAL_EXTRA_CASES", "").split(os.pathsep))),
]
CASES = [case for path in FILES for case in json.loads(path.read_text(encoding="utf-8"))]


def as_text(body, pairs):
    return body, pairs


def as_asgi(body, pairs):
    return memoryview(body), [(name.lower().encode(), value.encode()) for name, value in pairs]


def as_lists(body, pairs):
    headers = {}
    for name, value in pairs:
        headers.setdefault(name, []).append(value)
    return bytearray(body), headers


def test_there_are_vectors_for_every_scheme():
    assert {case["scheme"] for case in CASES} >= set(hookseal.Scheme.names())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_vector(case):
    for form in (as_text, as_asgi, as_lists):
        body, headers = form(base64.b64decode(case["body_b64"]), case["headers"])
        try:
            verifier = hookseal.Verifier(
                case["scheme"], case["secrets"], tolerance=case.get("tolerance")
            )
            event = verifier.verify(body, headers, now=case["now"], url=case.get("url"))
        except (hookseal.VerificationError, hookseal.ConfigError) as error:
            assert error.code in case["expect"].split("|")
            assert not any(len(s) > 12 and s.strip()[-12:] in str(error) for s in case["secrets"])
            continue
        assert "ok" in case["expect"].split("|")
        for field in {"id", "type", "secret_index"} & case.keys():
            assert getattr(event, field) == case[field]


@pytest.mark.parametrize(
    "case", [case for case in CASES if case["expect"] == "ok"], ids=lambda case: case["name"]
)
def test_accepted_vector_fails_once_its_body_key_or_time_changes(case):
    scheme, body = case["scheme"], base64.b64decode(case["body_b64"])
    request = {"body": body, "headers": case["headers"], "now": case["now"], "url": case.get("url")}

    def verify(secrets=case["secrets"], **changes):
        verifier = hookseal.Verifier(scheme, secrets, tolerance=case.get("tolerance"))
        return verifier.verify(**request | changes)

    changes = [{"secrets": "b3RoZXIga2V5"}]
    if scheme == "discord" or case["secrets"][0].startswith("whpk_"):
        private_key = "5a" * 32 if scheme == "discord" else "whsk_" + "e" * 42 + "g="
        changes = [{"secrets": hookseal.Signer(scheme, private_key).public_keys}]
    if scheme != "telegram":
        changes.append({"body": body + b"x"})
    if signed := verify().timestamp:
        moved = json.loads(json.dumps(case["headers"]).replace(str(signed), "1700000001"))
        changes.append({"headers": moved, "now": 1_700_000_001})
    for change in changes:
        with raises("signature_mismatch"):
            verify(**change)
