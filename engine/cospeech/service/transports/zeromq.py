"""The two ZeroMQ sockets that an engine, or a proxy for several, is reached at."""

import ipaddress
import math
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from time import perf_counter, sleep
from typing import Any, Self

import msgpack
import zmq
from zmq.utils import z85

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.transports import Incoming
from cospeech_client import wire

INNER_QUEUE = 30_000  # messages between our own threads and processes: seconds of a crowd's poses
_NOTICED_STALL = 0.25  # seconds; a shorter gap between two turns of the loop is ordinary
_AFTER_STALL = 0.25  # seconds that ZeroMQ's own thread may need to read what came during one
_STALE = messages.refusal("the engine was held up for too long; send it again") | {"retry": True}


class ZeroMq:
    """`poses` is an XPUB socket and `speech` a ROUTER. `wait` also admits clients by their keys."""

    def __init__(self, config: Config) -> None:
        if "://" in config.listen and not config.keys and not _is_local(config.listen):
            raise UserError(
                f"{config.listen} would take speech from other hosts; "
                "run `cospeech keys`, and give --keys"
            )
        self.context = zmq.Context()  # not the shared one, since a context has one key checker
        self.poller = zmq.Poller()
        self.ready: dict[Any, int] = {}  # the sockets that the last wait found something on
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self.poller.register(self._bell.fileno(), zmq.POLLIN)
        self.stamps_delays = (
            False  # A worker says when it replied, since its parent reads it later.
        )
        self._relay: threading.Thread | None = None
        self._woke = perf_counter()
        self._stall = 0.0  # seconds of the latest hang, while requests from it may be waiting
        self._stall_matters_until = -math.inf  # After this, an empty socket means that none is.
        try:
            self._open(config)
        except BaseException:
            self.close()
            raise

    def _open(self, config: Config) -> None:
        self.poses = self._socket(zmq.XPUB)
        self.poses.xpub_verbose = True  # every new subscriber, so that each gets its skeleton
        self.poses.maxmsgsize = 1024
        self.poses.linger = 200  # ms, for the last frames
        self.speech = self._socket(zmq.ROUTER)
        # ZeroMQ drops a sender that passes this without a word, so it lies past our own limit.
        self.speech.maxmsgsize = 2 * config.max_message_mb * 2**20
        self.speech.rcvhwm = 16  # messages from one sender, who then has to wait
        self._gate = self._socket(zmq.REP)
        if config.keys:
            from cospeech.service.keys import read_keys

            secret, self._allowed = read_keys(config.keys)
            self._gate.bind("inproc://zeromq.zap.01")
            for locked in [self.speech, self.poses] if config.encrypt_poses else [self.speech]:
                locked.curve_server, locked.curve_secretkey = True, secret
        self.pose_address = _bind(self.poses, config.publish, "--publish")
        self.speech_address = config.listen and _bind(self.speech, config.listen, "--listen")

    def _socket(self, kind: int) -> zmq.Socket:
        opened = self.context.socket(kind)
        opened.linger = 0
        self.poller.register(opened, zmq.POLLIN)
        return opened

    def wait(self, seconds: float) -> None:
        self.ready = dict(self.poller.poll(math.ceil(1000 * seconds)))
        before, self._woke = self._woke, perf_counter()
        if self.speech not in self.ready:
            self._found_no_request()
        if (gap := self._woke - before) > _NOTICED_STALL:
            self._stall, self._stall_matters_until = (
                max(gap, self._stall),
                self._woke + _AFTER_STALL,
            )
        if self._bell.fileno() in self.ready:
            self._bell.recv(4096)
        if self._gate in self.ready:  # ZeroMQ RFC 27
            version, ticket, *_, key = self._gate.recv_multipart()
            code = b"200" if z85.encode(key) in self._allowed else b"400"
            self._gate.send_multipart([version, ticket, code, b"", b"", b""])

    def rest(self, seconds: float) -> None:
        sleep(seconds)

    def _found_no_request(self) -> None:
        if self._woke > self._stall_matters_until:
            self._stall = 0.0

    def wake(self) -> None:
        """End a wait, from any thread."""
        with suppress(OSError):  # The bell's buffer is full already, or the sockets have closed.
            self._ringer.send(b"\0")

    def subscriptions(self) -> Iterator[bytes]:
        if self.poses in self.ready and (message := self.poses.recv()).startswith(b"\x01"):
            yield message[1:]

    def requests(self) -> Iterator[Incoming]:
        """Those that have arrived, but for those that nobody may be waiting for.

        After a hang, a request can be as old as the hang was long. If its sender would have given
        up by then, it is refused. A sender that is still there sends it again.
        """
        while self.speech in self.ready:
            try:
                *parts, payload = self.speech.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                return self._found_no_request()
            envelope = [part.bytes for part in parts]
            timeout = wire.timeout_in(envelope[1:])
            stall = max(self._stall, perf_counter() - self._woke)
            if stall > _NOTICED_STALL and stall > timeout:
                self._reply(envelope, _STALE)
            else:
                yield Incoming(payload.buffer, partial(self._reply, envelope), timeout)

    def _reply(self, envelope: list[bytes], fields: dict[str, Any]) -> None:
        if self.stamps_delays and fields.get("delay") is not None:
            fields["stamp"] = perf_counter()
        self.speech.send_multipart([*envelope, msgpack.packb(fields)])

    def relay_poses(self, others: zmq.Socket) -> None:
        """From now on, also publish whatever this XSUB socket gets. It is ours to close.

        ZeroMQ's own proxy does that on a thread, so no pose waits for Python. Ours join them there.
        """
        outward = self.poses
        self.poller.unregister(outward)
        self.ready.pop(outward, None)
        self.poses = self._socket(zmq.XPUB)
        self.poses.xpub_verbose, self.poses.sndhwm = True, INNER_QUEUE
        self.poses.bind("inproc://poses")
        others.connect("inproc://poses")
        self._control, controlled = self.context.socket(zmq.PAIR), self.context.socket(zmq.PAIR)
        self._control.bind("inproc://control")
        controlled.connect("inproc://control")
        sockets = (others, outward, None, controlled)
        self._relay = threading.Thread(target=zmq.proxy_steerable, args=sockets, daemon=True)
        self._relay.start()

    def publish(self, message: list[bytes]) -> None:
        topic, body = message
        self.poses.send(topic, zmq.SNDMORE)
        self.poses.send(body)

    def close(self) -> None:
        if self._relay:
            self._control.send(b"TERMINATE")
            self._relay.join()
        self.context.destroy()
        self._bell.close()
        self._ringer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_local(address: str) -> bool:
    transport, _, place = address.partition("://")
    if transport == "ipc":
        return True
    host = place.rpartition(":")[0]
    try:
        return transport == "tcp" and (
            host == "localhost" or ipaddress.ip_address(host).is_loopback
        )
    except ValueError:
        return False


def _bind(opened: zmq.Socket, address: str, flag: str) -> str:
    """Returns the address to connect to from this machine."""
    try:
        opened.bind(address.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        if error.errno == zmq.EADDRINUSE:
            cure = f"stop the program that has it, or give {flag} another port"
            raise UserError(f"{address} is in use; {cure}") from error
        cure = f"give {flag} an address such as tcp://127.0.0.1:6000"
        raise UserError(f"cannot bind {address!r} ({error.strerror}); {cure}") from error
    return opened.getsockopt_string(zmq.LAST_ENDPOINT).replace("//0.0.0.0:", "//127.0.0.1:")
