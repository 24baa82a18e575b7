"""Pass the pages' requests to the engine, and bring back each reply."""

import asyncio
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq
import zmq.asyncio

from cospeech.errors import UserError
from cospeech.web import maps
from cospeech.web.engine_socket import EngineSocket
from cospeech.web.feed import keys_problem
from cospeech_client import wire

_TIMEOUT = 10.0  # seconds
_TIMEOUT_PART = wire.timeout_part(_TIMEOUT)


class Relay:
    """Requests reach the engine in the order of the calls to `ask`. None is sent twice."""

    def __init__(
        self,
        context: zmq.asyncio.Context,
        address: str,
        keys: Path | None,
        changed: Callable[[], None],
    ) -> None:
        self._changed = changed
        self._tickets = itertools.count()
        self._replies: dict[bytes, asyncio.Future[bytes | None]] = {}  # None if the engine went
        self.link = EngineSocket(context, zmq.DEALER, address, keys, self._replied, self._reached)

    @property
    def problem(self) -> str:
        """Why requests cannot reach the engine, or an empty string."""
        if self.link.reach == "refused":
            return keys_problem(self.link)
        if self.link.reach == "down":
            return (
                f"No engine takes requests at {self.link.address}. "
                "Start one, or check its --listen."
            )
        return ""

    async def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """The engine's reply. Raises UserError if there is none."""
        await self.link.settled.wait()
        if self.problem:
            raise UserError(self.problem)
        ticket = b"%d" % next(self._tickets)
        self._replies[ticket] = asyncio.get_running_loop().create_future()
        try:
            self.link.used()
            self.link.socket.send_multipart(
                [ticket, _TIMEOUT_PART, maps.pack(request)], zmq.NOBLOCK, copy=False
            )
            async with asyncio.timeout(_TIMEOUT):
                reply = await self._replies[ticket]
            if reply is None:
                raise UserError("the engine went before it answered; start it again")
            return maps.fields_of(reply)
        except (zmq.Again, TimeoutError) as error:
            raise UserError("the engine does not answer; check that it is running") from error
        except maps.Malformed as error:
            raise UserError(f"{self.link.address} is not an engine of this version") from error
        finally:
            del self._replies[ticket]

    def _replied(self, parts: list[bytes]) -> None:
        if (reply := self._replies.get(parts[0])) and not reply.done():
            reply.set_result(parts[-1])

    def _reached(self) -> None:
        for reply in self._replies.values():
            if self.link.reach != "up" and not reply.done():
                reply.set_result(None)
        self._changed()
