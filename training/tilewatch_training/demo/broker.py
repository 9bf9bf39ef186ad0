"""An MQTT broker inside this process, on loopback. It suits a demo; a line needs mosquitto or its like."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker

_PATIENCE_S = 10


@contextmanager
def embedded_broker(port: int) -> Iterator[None]:
    """It speaks only MQTT 3.1.1."""
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)

    async def start() -> Broker:
        broker = Broker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result(_PATIENCE_S)
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(_PATIENCE_S)
        loop.call_soon_threadsafe(loop.stop)
