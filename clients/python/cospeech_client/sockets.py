"""Sockets that find their engine again by themselves, with CURVE keys if there are any."""

from pathlib import Path

import zmq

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
