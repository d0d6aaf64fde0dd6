"""The bot on FastAPI: `uvicorn --workers 2 fastapi_app:app`."""

import bot
import hookseal.fastapi
from fastapi import FastAPI

app = FastAPI()
hookseal.fastapi.mount(app, "/hooks/daval", bot.daval)
hookseal.fastapi.mount(app, "/hooks/whatsapp", bot.whatsapp)


@app.get("/effects/{event_id}")
def effects(event_id: str) -> int:
    """For `hookseal check --effects-url`."""
    return bot.messages_sent_for(event_id)
