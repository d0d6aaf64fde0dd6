"""One side's run of one case in Python, as ../heat.js is for Node. main.js starts it.

A side is a module in sides/. Its `open(url, ordered, handle)` starts workers that await
`handle(message)`. It yields `accept(body, headers)`, which checks the signature and returns once
the message is stored durably.
"""

import asyncio
import importlib
import json
import math
import os
import sys
import threading
import time
from collections import Counter
from typing import Any

from whatsapp import Message, new_chats

CALLERS = 32
WARM_UP_SHARE = 0.15


class Ledger:
    """Checks that each message is handled once and, if `ordered`, in turn and alone in its chat."""

    def __init__(self, chats: list[list[Message]], ordered: bool) -> None:
        self.waiting = {message.id: message for chat in chats for message in chat}
        self.ordered, self.finished = ordered, 0
        self.next_turn: Counter[str] = Counter()

    async def handle(self, item: dict[str, Any]) -> None:
        message = self.waiting.pop(item["id"], None)
        if message is None or (self.ordered and message.turn != self.next_turn[item["from"]]):
            # A queue would catch an exception, and try again.
            print(f"{item['id']} was handled twice, or out of turn", file=sys.stderr)
            os._exit(1)
        # Without this, two handlers of one chat could never be seen to overlap.
        await asyncio.sleep(0)
        self.next_turn[item["from"]] += 1
        self.finished += 1

    async def handled(self, count: int) -> None:
        while self.finished < count:
            await asyncio.sleep(0.002)


async def main(side: str, work: dict[str, Any], url: str) -> None:
    chats = new_chats(work["chats"], work["turns"])
    warm_up = new_chats(math.ceil(work["chats"] * WARM_UP_SHARE), work["turns"])
    ledger = Ledger(warm_up + chats, work["ordered"])
    total, count = len(ledger.waiting), work["chats"] * work["turns"]
    module = importlib.import_module(f"sides.{side.lower()}")

    async with module.open(url, work["ordered"], ledger.handle) as accept:

        async def call(own: list[list[Message]]) -> None:
            for turn in zip(*own, strict=True):
                for message in turn:
                    await accept(message.body, message.headers)

        async def send(chats: list[list[Message]]) -> None:
            await asyncio.gather(*(call(chats[number::CALLERS]) for number in range(CALLERS)))

        await send(warm_up)
        await ledger.handled(total - count)
        start = time.perf_counter()
        await send(chats)
        await ledger.handled(total)
        rate = count / (time.perf_counter() - start)
    with open(3, "w") as results:
        json.dump({"messages": rate}, results)


def end_with_parent() -> None:
    """main.js holds the other end of standard input, so the read returns only if it has died."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    asyncio.run(main(**json.loads(sys.argv[1])))
