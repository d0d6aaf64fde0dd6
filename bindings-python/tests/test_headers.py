"""Every header container, built by its own framework."""

import base64
import hashlib
import hmac
import http.client
import io
from collections import ChainMap
from types import MappingProxyType

import httpx
import pytest
import starlette.datastructures
import werkzeug.datastructures
from deliveries import SECRET, raises
from django.http.request import HttpHeaders
from hookseal import Verifier

verifier = Verifier("standard", SECRET)


def signed(id):
    key = base64.b64decode(SECRET.removeprefix("whsec_"))
    tag = base64.b64encode(hmac.digest(key, f"{id}.1000.{{}}".encode(), hashlib.sha256)).decode()
    return [
        ("Host", "example.com"),
        ("Webhook-Id", id),
        ("WEBHOOK-TIMESTAMP", "1000"),
        ("webhook-signature", f"v1,{tag}"),
    ]


def wire(pairs):
    return [(name.lower().encode(), value.encode()) for name, value in pairs]


def environ(pairs):
    variables = {"REQUEST_METHOD": "POST", "wsgi.input": io.BytesIO()}
    for name, value in pairs:
        key, value = "HTTP_" + name.upper().replace("-", "_"), value.encode().decode("latin-1")
        variables[key] = f"{variables[key]},{value}" if key in variables else value
    return variables


def message(pairs):
    head = b"".join(b"%s: %s\r\n" % pair for pair in wire(pairs))
    return http.client.parse_headers(io.BytesIO(head + b"\r\n"))


WITH_REPEATS = {
    "pairs": list,
    "tuple of lists": lambda pairs: tuple(map(list, pairs)),
    "generator": iter,
    "ASGI": wire,
    "Starlette": lambda pairs: starlette.datastructures.Headers(raw=wire(pairs)),
    "Starlette, mutable": lambda pairs: starlette.datastructures.MutableHeaders(raw=wire(pairs)),
    "Werkzeug": werkzeug.datastructures.Headers,
    "MultiDict": werkzeug.datastructures.MultiDict,
    "http.server": message,
}
FROM_SERVERS = {
    "WSGI": environ,
    "Flask": lambda pairs: werkzeug.datastructures.EnvironHeaders(environ(pairs)),
    "Django": lambda pairs: HttpHeaders(environ(pairs)),
    **{name: WITH_REPEATS[name] for name in ("ASGI", "Starlette", "http.server")},
}
ALL = {
    "dict": dict,
    "dict of bytes": lambda pairs: dict(wire(pairs)),
    "dict of lists": lambda pairs: {name: [value] for name, value in pairs},
    "mapping proxy": lambda pairs: MappingProxyType(dict(pairs)),
    "ChainMap": lambda pairs: ChainMap({}, dict(pairs)),
    "httpx": httpx.Headers,
    "part of an environ": lambda pairs: {k: v for k, v in environ(pairs).items() if "HTTP" in k},
    **WITH_REPEATS,
    **FROM_SERVERS,
}


@pytest.mark.parametrize("name", ALL)
def test_container_is_read(name):
    assert verifier.verify(b"{}", ALL[name](signed("a")), now=1000).id == "a"
    aliased = [(key.lower().replace("webhook", "svix"), value) for key, value in signed("a")]
    assert verifier.verify(b"{}", ALL[name](aliased), now=1000).id == "a"
    with raises("missing_header"):
        verifier.verify(b"{}", ALL[name](signed("a")[:-1]), now=1000)


@pytest.mark.parametrize("name", WITH_REPEATS)
def test_repeated_header_is_joined(name):
    *others, signature = signed("a")
    pairs = [*others, (signature[0], "v1,AAAA"), signature]
    assert verifier.verify(b"{}", WITH_REPEATS[name](pairs), now=1000).id == "a"


@pytest.mark.parametrize("name", [*FROM_SERVERS, "dict"])
def test_signed_header_keeps_the_bytes_that_were_sent(name):
    assert verifier.verify(b"{}", ALL[name](signed("año")), now=1000).id == "año"


def test_odd_values_are_verdicts_not_crashes():
    headers = dict(signed("a")) | {"WEBHOOK-TIMESTAMP": 1000, "\ud800": object(), "Host": None}
    assert verifier.verify(b"{}", headers, now=1000).timestamp == 1000
    with raises("signature_mismatch"):
        verifier.verify(b"{}", headers | {"Webhook-Id": "\ud800"}, now=1000)
    for empty in (None, headers | {"Webhook-Id": None}, headers | {"Webhook-Id": []}):
        with raises("missing_header"):
            verifier.verify(b"{}", empty, now=1000)


@pytest.mark.parametrize("headers", ["v1,AAAA", b"{}", 7, [("a", "b", "c")], {1: "a"}])
def test_what_is_no_container_is_named(headers):
    with pytest.raises(TypeError, match="headers must be a mapping"):
        verifier.verify(b"{}", headers)
