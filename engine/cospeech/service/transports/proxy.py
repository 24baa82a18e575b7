"""Several engines behind one pair of addresses."""

import logging
import math
import threading
import uuid
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import msgpack
import zmq

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.transports.zeromq import ZeroMq
from cospeech_client import wire
from cospeech_client.sockets import Link, open_socket

_TICK = 0.05  # seconds between looks at the requests that wait for a reply
_TIMEOUT = 10.0  # seconds, for a request that states none
_MOST_BYTES = 2**28  # of requests that wait for one engine; beyond that, it counts as stuck

log = logging.getLogger(__name__)


@dataclass
class _Waiting:
    envelope: list[bytes]
    payload: memoryview
    agent: str
    deadline: float
    sent: bool = False


class _Back:
    """One engine. A request is kept until its reply, and is sent again if the engine restarts."""

    def __init__(self, front: ZeroMq, address: str, config: Config) -> None:
        self._front, self._link = front, Link(address, config.keys, front.context)
        self._waiting: dict[bytes, _Waiting] = {}  # by ticket, in order of arrival
        self._bytes, self._next_look = 0, -math.inf
        front.poller.register(self._link.socket, zmq.POLLIN)

    def forward(self, envelope: list[bytes], payload: memoryview, agent: str) -> None:
        timeout = wire.timeout_in(envelope[1:])
        deadline = perf_counter() + (_TIMEOUT if timeout == math.inf else timeout)
        request, ticket = _Waiting(envelope, payload, agent, deadline), uuid.uuid4().bytes
        if self._link.was_lost():
            self._send_again(everything=True)
        if self._bytes < _MOST_BYTES and self._send(ticket, request):
            self._waiting[ticket] = request
            self._bytes += len(payload)
        else:
            self._refuse(request)

    def tend(self) -> None:
        """Pass on replies, and send again or refuse what has had none."""
        while self._link.socket.poll(0):
            ticket, *_, reply = self._link.socket.recv_multipart()
            if ticket not in self._waiting:
                continue
            if msgpack.unpackb(reply).get("retry"):
                self._waiting[ticket].sent = False
            else:
                self._front.speech.send_multipart([*self._take(ticket).envelope, reply])
        if (now := perf_counter()) > self._next_look:
            self._next_look = now + _TICK
            self._send_again(everything=self._link.was_lost())

    def _send_again(self, everything: bool) -> None:
        for ticket, request in list(self._waiting.items()):
            if perf_counter() > request.deadline:
                self._refuse(self._take(ticket))
            elif everything or not request.sent:
                self._send(ticket, request)

    def _take(self, ticket: bytes) -> _Waiting:
        self._bytes -= len(self._waiting[ticket].payload)
        return self._waiting.pop(ticket)

    def _send(self, ticket: bytes, request: _Waiting) -> bool:
        request.sent = self._link.send(ticket, request.payload, request.deadline - perf_counter())
        return request.sent

    def _refuse(self, request: _Waiting) -> None:
        problem = f"the engine for {request.agent} does not answer; start it, or try again"
        self._front.reply(request.envelope, messages.refusal(problem))


def run_proxy(config: Config, engines: Sequence[Sequence[str]]) -> None:
    """`engines` holds each one's publish and listen addresses. Runs until Ctrl-C.

    Poses pass through ZeroMQ's own proxy. That would deal requests out in turn, so they are
    routed here by the agent's name instead: an agent's state lives in one engine.
    """
    with ZeroMq(config) as front:
        poses = open_socket(zmq.XSUB, config.keys if config.encrypt_poses else None, front.context)
        try:
            backs = [_Back(front, listen, config) for _, listen in engines]
            for publish, _ in engines:
                poses.connect(publish)
        except zmq.ZMQError as error:
            raise UserError(f"{error}; give addresses such as tcp://127.0.0.1:6000") from error
        front.poller.unregister(front.poses)
        control, controlled = front.context.socket(zmq.PAIR), front.context.socket(zmq.PAIR)
        control.bind("inproc://control")
        controlled.connect("inproc://control")
        sockets = (poses, front.poses, None, controlled)
        relay = threading.Thread(target=zmq.proxy_steerable, args=sockets, daemon=True)
        relay.start()
        log.info("Poses: %s, Speech: %s", front.pose_address, front.speech_address)
        try:
            while True:
                _route(front, backs, config.max_message_mb)
        finally:
            control.send(b"TERMINATE")
            relay.join()


def _route(front: ZeroMq, backs: list[_Back], max_mb: int) -> None:
    front.wait(_TICK)
    for back in backs:
        back.tend()
    if message := next(front.messages(), None):
        envelope, payload = message
        try:
            agent = messages.parse(payload, max_mb).agent
        except UserError as error:
            return front.reply(envelope, messages.refusal(error))
        backs[zlib.crc32(agent.encode()) % len(backs)].forward(envelope, payload, agent)
