"""`json()` and `id` against `json.loads`."""

import json
import random
import struct

import pytest
from deliveries import SECRET, daval_headers, raises
from hookseal import Verifier

verifier = Verifier("daval", SECRET)
ALPHABET = 'ab "\\/\n\t\x00\x7fñ€\u2028😀'


def event_of(text):
    body = text.encode() if isinstance(text, str) else text
    return verifier.verify(body, daval_headers(body))


def random_text(rng):
    return "".join(rng.choices(ALPHABET, k=rng.randrange(12)))


def random_json(rng, depth=0):
    """JSON text, with the spellings that `json.dumps` never writes too."""
    kind = rng.randrange(9 if depth < 4 else 6)
    if kind == 0:
        return rng.choice(["null", "true", "false", "-0", "-0.0", "1E400", "1e-400"])
    if kind == 1:
        return str(rng.getrandbits(rng.choice([7, 53, 63, 64, 300])) * rng.choice([1, -1]))
    if kind == 2:
        return json.dumps(struct.unpack("d", rng.randbytes(8))[0])
    if kind == 3:
        return f"{rng.getrandbits(70)}.{rng.getrandbits(70)}e{rng.randint(-340, 300)}"
    if kind < 6:
        return json.dumps(random_text(rng), ensure_ascii=kind == 4)
    items = [random_json(rng, depth + 1) for _ in range(rng.randrange(5))]
    if kind == 6:
        return f"[ {' ,'.join(items)}]"
    names = ['"id"', '"type"', '"\\u0069d"', json.dumps(random_text(rng))]
    return "{" + ",\n".join(f"{rng.choice(names)}: {item}" for item in items) + "}"


def test_random_documents_parse_alike():
    rng = random.Random(1)
    for _ in range(3000):
        text = random_json(rng)
        # Unlike ==, repr tells 1 from 1.0 and 0.0 from -0.0, and sees the order of keys.
        assert repr(event_of(text).json()) == repr(json.loads(text)), text


def test_random_ids_and_types_are_those_of_the_document():
    rng = random.Random(2)
    for _ in range(2000):
        members = [f'"data":{random_json(rng)}'.replace("NaN", "0").replace("Infinity", "0")]
        for name in rng.choices(['"id"', '"\\u0069d"', '"type"', '"ID"'], k=rng.randrange(5)):
            value = json.dumps("x" + random_text(rng), ensure_ascii=rng.random() < 0.5)
            members.append(f"{name} : {rng.choice([value, value, value, 'null', '{}'])}")
        rng.shuffle(members)
        text = "{" + ",".join(members) + "}"
        event, document = event_of(text), json.loads(text)
        expected = [v if isinstance(v := document.get(n), str) else None for n in ("id", "type")]
        assert [event.id, event.type] == expected, text


def test_damaged_documents_fail_alike():
    rng, refused = random.Random(3), 0
    for _ in range(3000):
        text = random_json(rng)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", '"', "\\", ",", "0", "e", "\\ud83d"]) + text[at + 1 :]
        try:
            expected = json.loads(text)
        except ValueError:
            refused += 1
            with raises("invalid_payload"):
                event_of(text).json()
        else:
            assert repr(event_of(text).json()) == repr(expected), text
    assert 500 < refused < 2500


@pytest.mark.parametrize(
    "text",
    [
        r'"\ud83d"',
        r'["\ude00\ud83d\n", {"\udfff": 1}]',
        "[NaN, Infinity, -Infinity]",
        "9" * 4000,
        "[" * 200 + "]" * 200,
        "[" * 400 + "]" * 400,
        b"\xef\xbb\xbf{}",
    ],
    ids=lambda text: ascii(text[:16]),
)
def test_edge_parses_alike(text):
    assert repr(event_of(text).json()) == repr(json.loads(text))


def test_more_names_than_are_remembered_parse_alike():
    text = json.dumps([{f"año {n}" * (1 + n % 9): n for n in range(9000)}] * 2)
    assert event_of(text).json() == json.loads(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        b'"\xff"',
        b'{"\xff":1}',
        '{"\n":1}',
        "[" * 1_000_000,
        r'["\ud83d", private]',
        "9" * 100_000,
    ],
    ids=len,
)
def test_invalid_payload_does_not_carry_the_body(text):
    with raises("invalid_payload") as caught:
        event_of(text).json()
    assert "private" not in str(caught.value)
    assert caught.value.__cause__ is caught.value.__context__ is None
