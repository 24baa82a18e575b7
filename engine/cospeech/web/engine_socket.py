"""A ZeroMQ socket that knows whether its engine is there, and whether that accepts its keys."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, cast

import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from cospeech.errors import UserError
from cospeech_client.sockets import open_socket
from cospeech_client.wire import POSE_ADDRESS

Reach = Literal["connecting", "up", "down", "refused"]

_REFUSED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_NOT_THERE = zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
_RETRY_SECONDS = 1.0  # after a refusal
_CONNECTING_SECONDS = 2.0  # An address that swallows packets gives no event for minutes.
_MESSAGES_A_TURN = 16  # Then the pages get a turn.


class EngineSocket:
    """`run` passes each message to `receive`, and calls `changed` whenever `reach` changes."""

    def __init__(
        self,
        context: zmq.asyncio.Context,
        kind: int,
        address: str,
        keys: Path | None,
        receive: Callable[[list[bytes]], None],
        changed: Callable[[], None],
    ) -> None:
        self.address, self.has_keys = address, keys is not None
        self.reach: Reach = "connecting"
        self.settled = asyncio.Event()  # set once `reach` is no longer "connecting"
        self._receive, self._changed = receive, changed
        try:
            self._waiting = cast(zmq.asyncio.Socket, open_socket(kind, keys, context))
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot read the keys in {keys}; make them with `cospeech keys`"
            ) from error
        # The same socket, for calls that never wait. Those need no future.
        self.socket: zmq.Socket[bytes] = zmq.Socket.shadow(self._waiting.underlying)
        # An engine that starts later must not be sent stale requests.
        self.socket.immediate = kind == zmq.DEALER
        self._events = self._waiting.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | _REFUSED | _NOT_THERE, f"inproc://{uuid.uuid4()}"
        )
        try:
            self.socket.connect(address)
        except zmq.ZMQError as error:
            raise UserError(
                f"cannot connect to {address!r}; write it like {POSE_ADDRESS}"
            ) from error

    def used(self) -> None:
        """Call after using `socket`. That can swallow the signal that a message has come."""
        asyncio.get_running_loop().call_soon(self._read)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        signal = cast(int, self.socket.get(zmq.FD))  # It is readable after any change.
        loop.add_reader(signal, self._read)
        timer = loop.call_later(_CONNECTING_SECONDS, self._give_up_waiting)
        try:
            self._read()
            await self._watch()
        finally:
            timer.cancel()
            loop.remove_reader(signal)

    def _read(self) -> None:
        for _ in range(_MESSAGES_A_TURN):
            if self._waiting.closed or not cast(int, self.socket.get(zmq.EVENTS)) & zmq.POLLIN:
                return
            self._receive(self.socket.recv_multipart())
        self.used()

    async def _watch(self) -> None:
        loop, retry, failures = asyncio.get_running_loop(), None, 0
        while True:
            event = parse_monitor_message(await self._events.recv_multipart())["event"]
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                if retry:
                    retry.cancel()
                retry = None
                self._set("up")
            elif event & _REFUSED:
                self._set("refused")
                if not retry or retry.when() < loop.time():
                    retry = loop.call_later(_RETRY_SECONDS, self._connect_again)
                failures = 0
            else:
                # A refusal is itself followed by one disconnection and one retry.
                failures += 1
                if self.reach != "refused" or failures > 2:
                    self._set("down")

    def _connect_again(self) -> None:
        """After some refusals ZeroMQ stops trying, and would miss an engine with other keys."""
        if not self._waiting.closed:
            with suppress(zmq.ZMQError):  # It may have forgotten the address already.
                self.socket.disconnect(self.address)
            self.socket.connect(self.address)
            self.used()

    def _give_up_waiting(self) -> None:
        if self.reach == "connecting":
            self._set("down")

    def _set(self, reach: Reach) -> None:
        self.settled.set()
        if reach != self.reach:
            self.reach = reach
            self._changed()
