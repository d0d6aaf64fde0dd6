"""The bot on Flask: `gunicorn --preload -w 4 flask_app:app`."""

import bot
import hookseal.flask
from flask import Flask

app = Flask(__name__)
hookseal.flask.mount(app, "/hooks/daval", bot.daval)
hookseal.flask.mount(app, "/hooks/whatsapp", bot.whatsapp)

# Starting now handles what an earlier run left, without waiting for a request.
bot.daval.start()
bot.whatsapp.start()


@app.get("/effects/<event_id>")
def effects(event_id: str) -> str:
    """For `hookseal check --effects-url`."""
    return str(bot.messages_sent_for(event_id))
