"""The two sockets that an engine, or a proxy for several, is reached at."""

import ipaddress
from typing import Self

import zmq
from zmq.utils import z85

from cospeech.config import Config
from cospeech.errors import UserError


class Endpoints:
    """`poses` is an XPUB and `requests` a ROUTER. `poll` also admits clients by their keys."""

    def __init__(self, config: Config) -> None:
        if "://" in config.listen and not config.keys and not _is_local(config.listen):
            raise UserError(
                f"{config.listen} would take speech from other hosts; "
                "run `cospeech keys`, and give --keys"
            )
        self.context = zmq.Context()  # its own, because a context has one gatekeeper
        self.poller = zmq.Poller()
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
        self.requests = self._socket(zmq.ROUTER)
        # ZeroMQ drops a sender that passes this without a word, so it lies past our own limit.
        self.requests.maxmsgsize = 2 * config.max_message_mb * 2**20
        self.requests.rcvhwm = 16  # messages from one sender, who then has to wait
        self._gate = self._socket(zmq.REP)
        if config.keys:
            from cospeech.service.keys import read_keys

            secret, self._allowed = read_keys(config.keys)
            self._gate.bind("inproc://zeromq.zap.01")
            for socket in [self.requests, self.poses] if config.encrypt_poses else [self.requests]:
                socket.curve_server, socket.curve_secretkey = True, secret
        self.publish = _bind(self.poses, config.publish, "--publish")
        self.listen = config.listen and _bind(self.requests, config.listen, "--listen")

    def _socket(self, kind: int) -> zmq.Socket:
        socket = self.context.socket(kind)
        socket.linger = 0
        self.poller.register(socket, zmq.POLLIN)
        return socket

    def poll(self, milliseconds: int) -> dict:
        ready = dict(self.poller.poll(milliseconds))
        if self._gate in ready:  # ZeroMQ RFC 27
            version, ticket, *_, key = self._gate.recv_multipart()
            code = b"200" if z85.encode(key) in self._allowed else b"400"
            self._gate.send_multipart([version, ticket, code, b"", b"", b""])
        return ready

    def close(self) -> None:
        self.context.destroy()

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


def _bind(socket: zmq.Socket, address: str, flag: str) -> str:
    """Returns the address to connect to from this machine."""
    try:
        socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        if error.errno == zmq.EADDRINUSE:
            cure = f"stop the program that has it, or give {flag} another port"
            raise UserError(f"{address} is in use; {cure}") from error
        cure = f"give {flag} an address such as tcp://127.0.0.1:6000"
        raise UserError(f"cannot bind {address!r} ({error.strerror}); {cure}") from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT).replace("//0.0.0.0:", "//127.0.0.1:")
