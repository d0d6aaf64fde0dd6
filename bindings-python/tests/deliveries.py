"""Signed requests for the tests, made without our own signer."""

import hashlib
import hmac
import json
import time
from contextlib import contextmanager
from pathlib import Path

import hookseal
import pytest

ROOT = Path(__file__).parents[2]
SECRET = "whsec_dGhlIHRlc3RzJyBvd24gc2VjcmV0ISE="


def mac(message, secret=SECRET):
    return hmac.new(secret.encode(), message, hashlib.sha256).hexdigest()


def daval_headers(body, secret=SECRET, timestamp=None):
    timestamp = int(time.time()) if timestamp is None else timestamp
    signature = mac(b"%d.%s" % (timestamp, body), secret)
    return {"X-Daval-Signature": f"t={timestamp},v1={signature}"}


def daval(id="evt_1", type="quotation.approved", **data):
    body = json.dumps({"id": id, "type": type, "data": data}).encode()
    return body, daval_headers(body)


def whatsapp(*message_ids, text="hola"):
    messages = [
        {"id": id, "from": "573001234567", "type": "text", "text": {"body": text}}
        for id in message_ids
    ]
    change = {"field": "messages", "value": {"messages": messages}}
    envelope = {"object": "whatsapp_business_account", "entry": [{"changes": [change]}]}
    body = json.dumps(envelope).encode()
    return body, {"X-Hub-Signature-256": f"sha256={mac(body)}"}


@contextmanager
def raises(code, kind=hookseal.Error):
    with pytest.raises(kind) as caught:
        yield caught
    assert caught.value.code == code
