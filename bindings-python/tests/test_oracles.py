"""Seeded random requests agree with the providers' own SDKs, in both directions."""

import base64
import hashlib
import json
import random
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import urlencode

import discord_interactions
import pytest
import slack_sdk.signature
import standardwebhooks
import stripe
import svix.webhooks
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from deliveries import raises
from hookseal import Signer, Verifier
from linebot.v3.webhook import SignatureValidator
from paddle_billing import Notifications as paddle
from twilio.request_validator import RequestValidator
from werkzeug.datastructures import MultiDict


def b64(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def draws():
    """Random keys, ids and bodies. The SDKs read the real clock, so times are near it."""
    rng = random.Random(4)

    def text():
        return "".join(rng.choices('aZ09 +&=%"\\\nñ€😀', k=rng.randrange(40)))

    def draw():
        document = {text(): text() for _ in range(rng.randrange(30))}
        return SimpleNamespace(
            key=rng.randbytes(32),
            id=f"msg_{rng.getrandbits(64):x}",
            time=int(time.time()) - rng.randrange(100),
            fields=[(rng.choice(["Body", "body", text()]), text()) for _ in range(8)],
            body=json.dumps(document, ensure_ascii=rng.random() < 0.5),
            port=rng.choice(["", ":443", ":8443"]),
        )

    return [draw() for _ in range(60)]


def accepts_only_this(verifier, body, headers, **options):
    assert verifier.verify(body, headers, **options).body == body.encode()
    with raises("signature_mismatch"):
        verifier.verify(body + "0", headers, **options)


@pytest.mark.parametrize(
    ("scheme", "sdk", "prefix"),
    [
        ("standard", standardwebhooks.Webhook, "webhook"),
        ("probara", standardwebhooks.Webhook, "webhook"),
        ("standard", svix.webhooks.Webhook, "svix"),
    ],
)
def test_standard_webhooks(draws, scheme, sdk, prefix):
    for it in draws:
        secret = "whsec_" + b64(it.key)
        signature = sdk(secret).sign(it.id, datetime.fromtimestamp(it.time, UTC), it.body)
        values = {"id": it.id, "timestamp": str(it.time), "signature": signature}
        headers = {f"{prefix}-{name}": value for name, value in values.items()}
        accepts_only_this(Verifier(scheme, secret), it.body, headers)
        ours = Signer(scheme, secret).sign(it.body, id=it.id, timestamp=it.time)
        sdk(secret).verify(it.body, ours)
        assert ours["webhook-signature"] == signature


def test_standard_webhooks_v1a(draws):
    for it in draws:
        private = Ed25519PrivateKey.from_private_bytes(it.key)
        public = private.public_key().public_bytes_raw()
        headers = {
            "webhook-id": it.id,
            "webhook-timestamp": str(it.time),
            "webhook-signature": "v1a,"
            + b64(private.sign(f"{it.id}.{it.time}.{it.body}".encode())),
        }
        accepts_only_this(Verifier("standard", "whpk_" + b64(public)), it.body, headers)
        signer = Signer("standard", "whsk_" + b64(it.key + public))
        assert signer.sign(it.body, id=it.id, timestamp=it.time) == headers
        assert signer.public_keys == ["whpk_" + b64(public)]


@pytest.mark.parametrize(
    ("scheme", "name"), [("stripe", "Stripe-Signature"), ("daval", "X-Daval-Signature")]
)
def test_stripe(draws, scheme, name):
    for it in draws:
        secret = "whsec_" + b64(it.key)
        header = stripe.WebhookSignature.generate_signature_header(it.body, secret, it.time)
        accepts_only_this(Verifier(scheme, secret), it.body, {name: header})
        ours = Signer(scheme, ["whsec_other", secret]).sign(it.body)[name]
        assert stripe.WebhookSignature.verify_header(it.body, ours, secret, 300)


def test_slack(draws):
    for it in draws:
        sdk = slack_sdk.signature.SignatureVerifier(it.key.hex())
        headers = {
            "X-Slack-Request-Timestamp": str(it.time),
            "X-Slack-Signature": sdk.generate_signature(timestamp=str(it.time), body=it.body),
        }
        accepts_only_this(Verifier("slack", it.key.hex()), it.body, headers)
        assert sdk.is_valid_request(it.body, Signer("slack", it.key.hex()).sign(it.body))


def test_twilio_forms(draws):
    for it in draws:
        sdk, url = RequestValidator(it.key.hex()), f"https://example.com{it.port}/sms?id={it.id}"
        body, fields = urlencode(it.fields), MultiDict(it.fields)
        headers = {"X-Twilio-Signature": sdk.compute_signature(url, fields)}
        accepts_only_this(Verifier("twilio", it.key.hex()), body, headers, url=url)
        ours = Signer("twilio", it.key.hex()).sign(body, url=url)
        assert sdk.validate(url, fields, ours["X-Twilio-Signature"])


def test_twilio_json(draws):
    for it in draws:
        sdk, digest = RequestValidator(it.key.hex()), hashlib.sha256(it.body.encode()).hexdigest()
        url = f"https://example.com{it.port}/sms?bodySHA256={digest}"
        headers = {"X-Twilio-Signature": sdk.compute_signature(url, {})}
        accepts_only_this(Verifier("twilio", it.key.hex()), it.body, headers, url=url)
        ours = Signer("twilio", it.key.hex()).sign(it.body, url=url)
        assert sdk.validate(url, it.body, ours["X-Twilio-Signature"])


def test_discord(draws):
    """Its SDK only verifies, so `cryptography` signs what both must accept."""
    for it in draws:
        private = Ed25519PrivateKey.from_private_bytes(it.key)
        public = private.public_key().public_bytes_raw().hex()
        signature = private.sign(f"{it.time}{it.body}".encode()).hex()
        assert discord_interactions.verify_key(it.body.encode(), signature, str(it.time), public)
        headers = {"X-Signature-Ed25519": signature, "X-Signature-Timestamp": str(it.time)}
        accepts_only_this(Verifier("discord", public), it.body, headers)
        assert Signer("discord", it.key.hex()).sign(it.body, timestamp=it.time) == headers


def test_line(draws):
    """Its SDK only verifies, and accepts one exact text, which ours must then accept too."""
    for it in draws:
        headers = Signer("line", it.key.hex()).sign(it.body)
        assert SignatureValidator(it.key.hex()).validate(it.body, *headers.values())
        accepts_only_this(Verifier("line", it.key.hex()), it.body, headers)


def test_paddle(draws):
    for it in draws:
        secret = "pdl_ntfset_" + it.key.hex()
        tag = paddle.PaddleSignature.calculate_hmac(secret, f"{it.time}:{it.body}".encode())
        headers = {"Paddle-Signature": f"ts={it.time};h1={tag.hexdigest()}"}
        accepts_only_this(Verifier("paddle", secret), it.body, headers)
        ours = SimpleNamespace(
            body=it.body.encode(), headers=Signer("paddle", secret).sign(it.body)
        )
        assert paddle.Verifier(300).verify(ours, paddle.Secret(secret))
