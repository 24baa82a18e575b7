"""Read one page's requests, within limits, and answer each once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from cospeech.errors import UserError
from cospeech.web import maps

Answer = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]  # takes `op` and the rest

REQUESTS_A_SECOND = 500  # Audio in chunks of 20 ms needs 50.
UNANSWERED_LIMIT = 64
_LARGE_BYTES = 2**19  # A page has one message of this size in hand at a time.
_MOST_ID_BYTES = 256

log = logging.getLogger(__name__)


class PageRequests:
    """A page that passes a limit on their number is read more slowly, so that it loses nothing."""

    def __init__(self, connection: ServerConnection, answer: Answer, max_message_mb: int) -> None:
        self._connection, self._answer, self._max_mb = connection, answer, max_message_mb
        self._room = asyncio.Semaphore(UNANSWERED_LIMIT)
        self._room_for_large = asyncio.Lock()

    async def serve(self) -> None:
        """Until the connection closes. The requests start in the order that they came."""
        earned_at = 0.0  # when the requests so far would have been sent, at the allowed rate
        async with asyncio.TaskGroup() as tasks:
            with suppress(ConnectionClosed):
                async for message in self._connection:
                    await self._room.acquire()
                    if len(message) > _LARGE_BYTES:
                        await self._room_for_large.acquire()
                    tasks.create_task(self._reply_to(message))
                    now = time.monotonic()
                    earned_at = max(earned_at, now - 1) + 1 / REQUESTS_A_SECOND
                    if earned_at > now:
                        await asyncio.sleep(earned_at - now)

    async def _reply_to(self, message: str | bytes) -> None:
        with suppress(ConnectionClosed):
            # This waits for a page that does not read, which then gets no more work done.
            await self._connection.send(await self._reply(message))
        self._room.release()
        if len(message) > _LARGE_BYTES:
            self._room_for_large.release()

    async def _reply(self, message: str | bytes) -> bytes:
        label = {}
        try:
            if isinstance(message, str):
                raise UserError("a request is a binary msgpack map, not text; see docs/web.md")
            fields = maps.fields_of(message)
            if len(fields.get("id", b"")) > _MOST_ID_BYTES:
                raise UserError(f"the id is over {_MOST_ID_BYTES} bytes; use a number")
            label = {"id": fields.pop("id")} if "id" in fields else {}
            if len(message) > self._max_mb * 2**20:
                raise UserError(f"the message is over {self._max_mb} MB; send it in parts")
            if not (op := maps.field(fields, "op", str)):
                raise maps.Malformed("it has no op")
            del fields["op"]
            return maps.pack(await self._answer(op, fields) | label)
        except UserError as error:
            problem = str(error)
        except Exception:
            log.exception("A page's request failed")
            problem = "the gateway failed to answer; see its log"
        return maps.pack(maps.refusal(problem) | label)
