"""Send to one page, so that a slow one loses old poses and holds up nobody.

A socket's own backpressure comes too late for poses, because the buffers of the kernel and of any
proxy hold minutes of them. So each few are followed by a ping. A WebSocket client answers that by
itself, but only when it has read what came before.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed
from websockets.protocol import State

from cospeech.web import maps

UNREAD_LIMIT = 20  # droppable messages of one topic that may be on their way to a page
_PING_AFTER = 10  # The other ten cover a round trip of a third of a second.
_MOST_UNSENT_BYTES = 2**26  # A page that leaves this much unread is disconnected.


class Page:
    """One connection. Any thread may use `agent`, `open` and `send`; the rest is the gateway's."""

    def __init__(self, connection: ServerConnection, agent: str) -> None:
        self.agent = agent
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        self._unread: Counter[str] = Counter()  # by topic
        self._held: dict[str, bytes] = {}  # the newest message of each topic that is at its limit
        self._ping_due = asyncio.Event()

    @property
    def open(self) -> bool:
        return self._connection.state is State.OPEN

    def send(self, topic: str, fields: Mapping[str, Any], droppable: bool = False) -> None:
        """A slow page gets only the newest droppable message of a topic."""
        message = maps.pack({**fields, "topic": topic})
        with suppress(RuntimeError):  # The gateway has closed.
            if droppable:
                self._loop.call_soon_threadsafe(self.write_droppable, topic, message)
            else:
                self._loop.call_soon_threadsafe(self.write, message)

    def write(self, message: bytes) -> None:
        if self._connection.transport.get_write_buffer_size() > _MOST_UNSENT_BYTES:
            self._connection.transport.abort()
        elif not self._connection.transport.is_closing():
            broadcast([self._connection], message)  # Unlike `send`, this never waits.

    def write_droppable(self, topic: str, message: bytes) -> None:
        if self._unread[topic] >= UNREAD_LIMIT:
            self._held[topic] = message
            return
        self.write(message)
        self._unread[topic] += 1
        if self._unread[topic] >= _PING_AFTER:
            self._ping_due.set()

    def drop_held(self) -> None:
        """Forget what is held of the agent's stream, which has ended or is no longer wanted."""
        for topic in ("state", f"skeleton/{self.agent}/", f"pose/{self.agent}/"):
            self._held.pop(topic, None)

    async def track_reading(self) -> None:
        """Runs until the connection closes."""
        with suppress(ConnectionClosed):
            while await self._ping_due.wait():
                sent = self._unread.copy()
                await (await self._connection.ping())
                self._unread -= sent
                if max(self._unread.values(), default=0) < _PING_AFTER:
                    self._ping_due.clear()
                held, self._held = self._held, {}
                for topic, message in held.items():
                    self.write_droppable(topic, message)
