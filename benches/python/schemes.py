"""The other providers' schemes beside their official SDKs, and the time to start."""

import json
import random
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import hookseal
import stripe
import svix.webhooks
from discord_interactions import verify_key
from harness import PLAIN, SECRET, USUAL_HEADERS, alternate, payload, race
from linebot.v3.webhook import SignatureValidator
from paddle_billing import Notifications as paddle
from slack_sdk.signature import SignatureVerifier
from twilio.request_validator import RequestValidator

URL = "https://hooks.example.com/sms"
HEX = random.randbytes(32).hex()
PUBLIC_KEY = hookseal.Signer("discord", HEX).public_keys[0]

# Each scheme's SDK, and the statement that calls it.
SDKS = {
    "slack": (
        "slack_sdk",
        "assert slack.is_valid("
        "body, headers['X-Slack-Request-Timestamp'], headers['X-Slack-Signature'])",
    ),
    "line": ("line-bot-sdk", "assert line.validate(body.decode(), headers['x-line-signature'])"),
    "discord": (
        "discord-interactions",
        "assert verify_key("
        "body, headers['X-Signature-Ed25519'], headers['X-Signature-Timestamp'], PUBLIC_KEY)",
    ),
    "twilio": (
        "twilio",
        "fields = dict(parse_qsl(body.decode()))\n"
        "assert twilio.validate(URL, fields, headers['X-Twilio-Signature'])",
    ),
    "paddle": (
        "paddle-python-sdk",
        "assert paddle.verify(Request(body=body, headers=headers), paddle_secret)",
    ),
    "stripe": ("stripe", "stripe(body, headers['Stripe-Signature'], HEX, 300)"),
    "standard": ("svix", "svix.verify(body, headers)"),
}
NAMES = {
    "slack": SignatureVerifier(HEX),
    "line": SignatureValidator(HEX),
    "verify_key": verify_key,
    "twilio": RequestValidator(HEX),
    "parse_qsl": parse_qsl,
    "paddle": paddle.Verifier(300),
    "paddle_secret": paddle.Secret(HEX),
    "Request": SimpleNamespace,
    "stripe": stripe.WebhookSignature.verify_header,
    "svix": svix.webhooks.Webhook(HEX),
    "URL": URL,
    "HEX": HEX,
    "PUBLIC_KEY": PUBLIC_KEY,
}


def form() -> bytes:
    fields = {f"Field{n}": " ".join(random.choices(PLAIN, k=5)) for n in range(18)}
    return urlencode(fields).encode().ljust(1024, b"x")


def schemes() -> None:
    for scheme in hookseal.Scheme.names():
        if scheme in ("daval", "probara"):
            continue
        signer = hookseal.Signer(scheme, HEX)
        bodies = [form() if scheme == "twilio" else payload(1024) for _ in range(16)]
        requests = [(body, USUAL_HEADERS | signer.sign(body, url=URL)) for body in bodies]
        url = ", url=URL" if scheme == "twilio" else ""
        subjects = {"hookseal": f"verifier.verify(body, headers{url})"}
        subjects.update([SDKS[scheme]] if scheme in SDKS else [])
        verifier = hookseal.Verifier(scheme, signer.public_keys or HEX)
        race("verify", f"{scheme} 1 KiB", requests, subjects, verifier=verifier, **NAMES)


def milliseconds(code: str, arguments: str) -> float:
    script = (
        f"import time; secret, body, headers = {arguments}; started = time.perf_counter(); "
        f"{code}; print(time.perf_counter() - started)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script])) * 1000


def starts() -> None:
    body = payload(1024)
    headers = hookseal.Signer("probara", SECRET).sign(body)
    headers |= hookseal.Signer("stripe", SECRET).sign(body)
    arguments = json.dumps([SECRET, body.decode(), headers])
    first_requests = {
        "hookseal": "hookseal.Verifier('probara', secret).verify(body, headers)",
        "standardwebhooks": "standardwebhooks.Webhook(secret).verify(body, headers, json_parse=0)",
        "svix": "svix.Webhook(secret).verify(body, headers)",
        "stripe": "stripe.WebhookSignature.verify_header("
        "body, headers['Stripe-Signature'], secret)",
    }
    for case, verifies in {"import": False, "import and first verify": True}.items():
        subjects = {
            name: partial(milliseconds, f"import {name}; {code if verifies else 'pass'}", arguments)
            for name, code in first_requests.items()
        }
        for warm_the_bytecode_cache in subjects.values():
            warm_the_bytecode_cache()
        alternate("start-up", case, "ms", subjects, rounds=3)


if __name__ == "__main__":
    schemes()
    starts()
