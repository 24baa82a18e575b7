"""A load generator's two ways to an engine. Both take and give the protocol's maps."""

import math
from collections.abc import Iterator
from contextlib import suppress
from time import perf_counter
from typing import Any

import msgpack
import zmq
from websockets.sync.client import connect

from cospeech.bench.service import Running
from cospeech_client.sockets import open_socket

Message = tuple[str, dict[str, Any]]  # a pose's topic or a reply's tag, and the body


class ZeroMqLink:
    """It follows every agent."""

    def __init__(self, engine: Running) -> None:
        self._poses, self._requests = open_socket(zmq.SUB), open_socket(zmq.DEALER)
        self._poses.rcvhwm = self._requests.sndhwm = 0  # The generator itself must lose nothing.
        self._poses.subscribe(b"pose/")
        self._poses.connect(engine.publish)
        self._requests.connect(engine.listen)
        self._poller = zmq.Poller()
        for socket in (self._poses, self._requests):
            self._poller.register(socket, zmq.POLLIN)

    def send(self, tag: str, request: dict[str, Any]) -> None:
        self._requests.send(tag.encode(), zmq.SNDMORE)
        self._requests.send(msgpack.packb(request))

    def receive_until(self, end: float) -> Iterator[Message]:
        while ready := self._poller.poll(max(math.ceil(1000 * (end - perf_counter())), 0)):
            for socket, _ in ready:
                with suppress(zmq.Again):
                    while True:
                        yield socket.recv(zmq.NOBLOCK).decode(), msgpack.unpackb(socket.recv())
            if perf_counter() >= end:
                return

    def close(self) -> None:
        self._poses.close()
        self._requests.close()


class WebSocketLink:
    """It follows one agent, as a page does."""

    def __init__(self, engine: Running, agent: str) -> None:
        address = f"{engine.page.replace('http', 'ws', 1).rstrip('/')}/socket?agent={agent}"
        self._socket = connect(address, compression=None, proxy=None, max_queue=None)

    def send(self, tag: str, request: dict[str, Any]) -> None:
        self._socket.send(msgpack.packb(request | {"id": tag}))

    def receive_until(self, end: float) -> Iterator[Message]:
        with suppress(TimeoutError):
            while True:
                body = msgpack.unpackb(self._socket.recv(max(end - perf_counter(), 0)))
                if "id" in body or body["topic"].startswith("pose/"):
                    yield body.get("topic") or body["id"], body

    def close(self) -> None:
        self._socket.close()
