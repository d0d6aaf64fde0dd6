"""Verifying and signing Daval's and Probara's requests, beside the SDKs and the stdlib."""

import hmac
import http.client
import io
import json
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import by_hand
import hookseal
import standardwebhooks
import starlette.datastructures
import stripe
import werkzeug.datastructures
from django.http.request import HttpHeaders
from harness import ACCENTED, SECRET, USUAL_HEADERS, alternate, payload, race

KIB = 1024
SIZES = {"256 B": 256, "1 KiB": KIB, "16 KiB": 16 * KIB, "256 KiB": 256 * KIB}
ODD_SIZES = {"200 B": 200, "3,333 B": 3333, "77,777 B": 77_777, "4 MiB": 4096 * KIB}
OTHER = "whsec_b3RoZXIgc2VjcmV0IG9mIHRoZSByb3RhdGlvbg=="

STRIPE = "stripe(body, headers['X-Daval-Signature'], SECRET, 300)"
OURS = {scheme: f"{scheme}.verify(body, headers)" for scheme in ("daval", "probara")}
PEERS = {
    "daval": {"stripe": STRIPE, "stdlib by hand": "verify_daval(body, headers)"},
    "probara": {
        "standardwebhooks": "webhook.verify(body, headers, json_parse=False)",
        "stdlib by hand": "verify_probara(body, headers)",
    },
}
BARE = {"bare HMAC": "mac = keyed.copy(); mac.update(body); mac.digest()"}

compare = partial(
    race,
    "verify",
    daval=hookseal.Verifier("daval", SECRET),
    probara=hookseal.Verifier("probara", SECRET),
    rotating=hookseal.Verifier("daval", [OTHER, SECRET]),
    daval_signer=hookseal.Signer("daval", SECRET),
    probara_signer=hookseal.Signer("probara", SECRET),
    stripe=stripe.WebhookSignature.verify_header,
    stripe_sign=stripe.WebhookSignature.generate_signature_header,
    webhook=standardwebhooks.Webhook(SECRET),
    keyed=hmac.new(by_hand.DAVAL_KEY, digestmod="sha256"),
    verify_daval=by_hand.verify_daval,
    verify_probara=by_hand.verify_probara,
    loads=json.loads,
    Verifier=hookseal.Verifier,
    Webhook=standardwebhooks.Webhook,
    now=datetime.now(UTC),
    SECRET=SECRET,
    OTHER=OTHER,
)


def signed(scheme: str, size: int, secrets: Any = SECRET, **shape: Any) -> list[Any]:
    signer = hookseal.Signer(scheme, secrets)
    bodies = [payload(size, **shape) for _ in range(max(1, min(32, 512 * KIB // size)))]
    return [(body, USUAL_HEADERS | signer.sign(body)) for body in bodies]


def subjects(scheme: str, ours_then: str = "", peers_then: str = "") -> dict[str, str]:
    peers = {name: statement + peers_then for name, statement in PEERS[scheme].items()}
    return {"hookseal": OURS[scheme] + ours_then} | peers


def sizes() -> None:
    for scheme in OURS:
        for label, size in SIZES.items():
            requests = signed(scheme, size)
            compare(f"{scheme} {label}", requests, subjects(scheme) | BARE)
            with_json = subjects(scheme, ".json()", "; loads(body)")
            compare(f"{scheme} {label} + json()", requests, with_json)
    for label, size in ODD_SIZES.items():
        compare(f"daval {label}", signed("daval", size), subjects("daval") | BARE)


def shapes() -> None:
    with_json = subjects("probara", ".json()", "; loads(body)")
    for label, requests in {
        "3,333 B of accents": signed("probara", 3333, words=ACCENTED),
        "77,777 B of accents": signed("probara", 77_777, words=ACCENTED),
        "3,333 B, 100 deep": signed("probara", 3333, depth=100),
        "4 MiB": signed("probara", 4096 * KIB),
    }.items():
        compare(f"probara {label} + json()", requests, with_json)
    for label in ("1 KiB", "16 KiB"):
        with_id = subjects("daval", ".id", "; loads(body)['id']")
        compare(f"daval {label} + id", signed("daval", SIZES[label]), with_id)


def uses() -> None:
    def caught(statement: str, then: str = "pass") -> str:
        return f"try: {statement}\nexcept Exception: {then}"

    refusing = {name: caught(statement) for name, statement in subjects("daval").items()}
    compare("daval 1 KiB, rejected", signed("daval", KIB, OTHER), refusing)
    compare(
        "daval 1 KiB, two secrets",
        signed("daval", KIB, ["whsec_unknown", SECRET]),
        {
            "hookseal": "rotating.verify(body, headers)",
            "stripe": caught(STRIPE.replace("SECRET", "OTHER"), STRIPE),
        },
    )
    compare(
        "probara 1 KiB, verifier per request",
        signed("probara", KIB),
        {
            "hookseal": "Verifier('probara', SECRET).verify(body, headers)",
            "standardwebhooks": "Webhook(SECRET).verify(body, headers, json_parse=False)",
        },
    )
    texts = [(body, body.decode()) for body, _ in signed("daval", KIB)]
    compare(
        "daval 1 KiB, sign",
        texts,
        {"hookseal": "daval_signer.sign(body)", "stripe": "stripe_sign(headers, SECRET)"},
    )
    compare(
        "probara 1 KiB, sign",
        texts,
        {
            "hookseal": "probara_signer.sign(body, id='msg_1')",
            "standardwebhooks": "webhook.sign('msg_1', now, body)",
        },
    )


def containers() -> None:
    def environ(headers: dict[str, str]) -> dict[str, str]:
        variables = {f"HTTP_{k.upper().replace('-', '_')}": v for k, v in headers.items()}
        return {"REQUEST_METHOD": "POST"} | variables

    def asgi(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
        return [(name.lower().encode(), value.encode()) for name, value in headers.items()]

    def message(headers: dict[str, str]) -> object:
        lines = b"".join(b"%s: %s\r\n" % pair for pair in asgi(headers))
        return http.client.parse_headers(io.BytesIO(lines + b"\r\n"))

    by_name = "headers['X-Daval-Signature']"
    kinds: dict[str, tuple[Callable[[dict[str, str]], object], str]] = {
        "WSGI environ": (environ, "headers['HTTP_X_DAVAL_SIGNATURE']"),
        "Werkzeug": (lambda it: werkzeug.datastructures.EnvironHeaders(environ(it)), by_name),
        "Django": (lambda it: HttpHeaders(environ(it)), by_name),
        "Starlette": (lambda it: starlette.datastructures.Headers(raw=asgi(it)), by_name),
        "ASGI": (asgi, "dict(headers)[b'x-daval-signature'].decode()"),
        "http.server": (message, by_name),
    }
    for label, (build, lookup) in kinds.items():
        compare(
            f"daval 1 KiB, {label} headers",
            [(body, build(headers)) for body, headers in signed("daval", KIB)],
            {"hookseal": OURS["daval"], "stripe": STRIPE.replace(by_name, lookup)},
        )


def two_threads() -> None:
    def rate(verify: Callable[[bytes, Any], object], requests: list[Any]) -> float:
        def work() -> None:
            for body, headers in requests:
                verify(body, headers)

        threads = [threading.Thread(target=work) for _ in range(2)]
        started = time.perf_counter()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return 2 * len(requests) / (time.perf_counter() - started)

    def with_stripe(body: bytes, headers: Any) -> None:
        stripe.WebhookSignature.verify_header(body, headers["X-Daval-Signature"], SECRET, 300)

    verifiers = {
        "hookseal": hookseal.Verifier("daval", SECRET).verify,
        "stripe": with_stripe,
        "stdlib by hand": by_hand.verify_daval,
    }
    for label, repeats in {"1 KiB": 100, "16 KiB": 40, "256 KiB": 80}.items():
        requests = signed("daval", SIZES[label]) * repeats
        rates = {name: partial(rate, verify, requests) for name, verify in verifiers.items()}
        alternate("verify", f"daval {label}, two threads", "per_s", rates)


if __name__ == "__main__":
    for part in (sizes, shapes, uses, containers, two_threads):
        part()
