"""A WhatsApp bot that tells clients what became of their quotations, and answers when they ask.

Daval's webhooks say what changed; Meta's bring the clients' messages. Serve it with
`flask_app.py` or `fastapi_app.py`.
"""

import json
import os
import sqlite3
from contextlib import closing
from typing import Any

import hookseal
from hookseal.events import DavalQuotationApproved, DavalQuotationRejected

STORE = os.environ.get("HOOKSEAL_STORE", "sqlite:hooks.db")

daval = hookseal.Inbox("daval", os.environ.get("DAVAL_SECRET"), store=STORE, namespace="bot")
whatsapp = hookseal.Inbox(
    "meta",
    os.environ.get("META_APP_SECRET"),
    verify_token=os.environ.get("META_VERIFY_TOKEN"),
    store=STORE,
    namespace="bot",
)

SCHEMA = """
    CREATE TABLE IF NOT EXISTS quotations (code TEXT PRIMARY KEY, status TEXT, as_of TEXT);
    CREATE TABLE IF NOT EXISTS sent (event_id TEXT, recipient TEXT, text TEXT);
"""


def query(sql: str, *parameters: object) -> list[Any]:
    """The bot's own data, which is never kept in the inbox's file."""
    with closing(sqlite3.connect("bot.db", timeout=30, isolation_level=None)) as db:
        db.executescript(SCHEMA)
        return db.execute(sql, parameters).fetchall()


def send_message(event: hookseal.Event, to: str, text: str) -> None:
    """A real bot calls WhatsApp's API here. If that raises, the inbox tries again later."""
    query("INSERT INTO sent VALUES (?, ?, ?)", event.id, to, text)
    print(json.dumps({"to": to, "text": text}) + "\n", end="", flush=True)


def messages_sent_for(event_id: str) -> int:
    return len(query("SELECT 1 FROM sent WHERE event_id = ?", event_id))


@daval.on("quotation.approved", "quotation.rejected")
def announce(event: hookseal.Event[DavalQuotationApproved | DavalQuotationRejected]) -> None:
    data = event.json()["data"]
    code, status = data["quotation"]["code"], data["status"]
    # Events can arrive out of order, so an older one must not overwrite a newer one.
    query(
        "INSERT INTO quotations VALUES (?1, ?2, ?3) "
        "ON CONFLICT DO UPDATE SET status = ?2, as_of = ?3 WHERE as_of <= ?3",
        *(code, status, event.created_at),
    )
    send_message(event, data["quotation"]["clientId"], f"Quotation {code} was {status}.")


@whatsapp.on("message.text")
def answer(event: hookseal.Event) -> None:
    # Meta's batches arrive here already split, one message to an event.
    message = event.json()["entry"][0]["changes"][0]["value"]["messages"][0]
    code = message["text"]["body"].strip().upper()
    found = query("SELECT status FROM quotations WHERE code = ?", code)
    text = f"Quotation {code} is {found[0][0]}." if found else "Send me a quotation's code."
    send_message(event, message["from"], text)
