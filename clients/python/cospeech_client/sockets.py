"""Sockets that find their engine again by themselves, with CURVE keys if there are any."""

import uuid
from pathlib import Path

import zmq

from cospeech_client import wire

OWN_KEYS = "own.key_secret"
ENGINE_KEY = "engine.key"


def open_socket(
    kind: int, keys: Path | str | None = None, context: zmq.Context | None = None
) -> zmq.Socket:
    """A socket that is ready to connect."""
    socket = (context or zmq.Context.instance()).socket(kind)
    socket.linger = 0
    # A host that loses power closes no connection, so ask after it.
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 5, 1
    if keys:
        from zmq.auth import load_certificate

        socket.curve_publickey, socket.curve_secretkey = load_certificate(Path(keys) / OWN_KEYS)
        socket.curve_serverkey, _ = load_certificate(Path(keys) / ENGINE_KEY)
    return socket


class Link:
    """A DEALER socket for requests, which can tell when those in flight have been lost."""

    def __init__(
        self, address: str, keys: Path | str | None = None, context: zmq.Context | None = None
    ) -> None:
        self.socket = open_socket(zmq.DEALER, keys, context)
        self.socket.immediate = True  # or an engine that starts later would get stale requests
        self._losses = self.socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED, f"inproc://{uuid.uuid4()}"
        )
        self.loss_count = 0  # how often `was_lost` has been true
        self.socket.connect(address)

    def send(self, ticket: bytes, payload: bytes | memoryview, timeout: float) -> bool:
        """False if no engine is connected. The ticket comes back as the reply's first part."""
        try:
            self.socket.send_multipart([ticket, wire.timeout_part(timeout), payload], zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def was_lost(self) -> bool:
        """Whether the connection has broken since the last call."""
        lost = False
        while self._losses.poll(0):
            lost = bool(self._losses.recv_multipart())
        self.loss_count += lost
        return lost

    def close(self) -> None:
        self.socket.disable_monitor()
        self._losses.close()
        self.socket.close()
