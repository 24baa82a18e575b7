"""Another engine, to which requests are passed on."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import msgpack
import zmq

from cospeech.service import messages
from cospeech.service.transports import Incoming
from cospeech.service.transports.zeromq import ZeroMq
from cospeech_client.sockets import Link

TICK = 0.05  # seconds between looks at the requests that wait for a reply
_TIMEOUT = 10.0  # seconds, for a request that states none
_MOST_BYTES = 2**28  # of requests that wait for one engine; beyond that, it counts as stuck


@dataclass
class _Waiting:
    request: Incoming
    agent: str
    deadline: float
    sent: bool = False


class RemoteEngine:
    """A request is kept until its reply, and is sent again if the engine restarts."""

    def __init__(self, front: ZeroMq, address: str, keys: Path | None) -> None:
        self._front, self._link = front, Link(address, keys, front.context)
        self._waiting: dict[bytes, _Waiting] = {}  # by ticket, in order of arrival
        self._tickets = (b"%d" % number for number in itertools.count())
        self._bytes, self._next_look = 0, -math.inf
        front.poller.register(self._link.socket, zmq.POLLIN)

    @property
    def connected(self) -> bool:
        return bool(self._link.socket.poll(0, zmq.POLLOUT))

    def forward(self, request: Incoming, agent: str) -> None:
        timeout = _TIMEOUT if request.timeout == math.inf else request.timeout
        waiting, ticket = _Waiting(request, agent, perf_counter() + timeout), next(self._tickets)
        if self._link.was_lost():
            self._send_again(everything=True)
        if self._bytes < _MOST_BYTES and self._send(ticket, waiting):
            self._waiting[ticket] = waiting
            self._bytes += len(request.payload)
        else:
            _refuse(waiting)

    def tend(self) -> None:
        """Pass on replies, and send again or refuse what has had none."""
        socket = self._link.socket
        while socket.poll(0):
            ticket, *_, packed = socket.recv_multipart()
            if ticket not in self._waiting:
                continue
            if (reply := msgpack.unpackb(packed)).get("retry"):
                self._waiting[ticket].sent = False
            else:
                self._take(ticket).request.reply(reply)
        if (now := perf_counter()) > self._next_look:
            self._next_look = now + TICK
            self._send_again(everything=self._link.was_lost())

    def close(self) -> None:
        """Refuses what is still waiting."""
        for ticket in list(self._waiting):
            _refuse(self._take(ticket))
        self._front.poller.unregister(self._link.socket)
        self._link.close()

    def _send_again(self, everything: bool) -> None:
        for ticket, waiting in list(self._waiting.items()):
            if perf_counter() > waiting.deadline:
                _refuse(self._take(ticket))
            elif everything or not waiting.sent:
                self._send(ticket, waiting)

    def _take(self, ticket: bytes) -> _Waiting:
        self._bytes -= len(self._waiting[ticket].request.payload)
        return self._waiting.pop(ticket)

    def _send(self, ticket: bytes, waiting: _Waiting) -> bool:
        seconds = waiting.deadline - perf_counter()
        waiting.sent = self._link.send(ticket, waiting.request.payload, seconds)
        return waiting.sent


def _refuse(waiting: _Waiting) -> None:
    problem = f"the engine for {waiting.agent} does not answer; start it, or try again"
    waiting.request.reply(messages.refusal(problem))
