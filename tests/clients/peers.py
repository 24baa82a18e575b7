"""The programs on either side of a client: the real engine, and peers that a test scripts."""

import itertools
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import msgpack
import zmq

from cospeech.pose.face import FACE
from cospeech.pose.humanoid import HUMANOID
from cospeech_client import Pose, wire

TIMEOUT = 60
COSPEECH = [sys.executable, "-m", "cospeech"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


class Program(subprocess.Popen):
    """Its output is read as it comes. Leaving its `with` block kills it."""

    def __init__(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(list(map(str, command)), encoding="utf-8", **pipes)
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in itertools.chain(self.stdout, [None]):
            self._lines.put(line)

    def lines(self, start=""):
        """The rest of each line that begins with `start`, until the program ends."""
        deadline = time.monotonic() + TIMEOUT
        while line := self._lines.get(timeout=TIMEOUT):
            assert time.monotonic() < deadline, f"still waiting after: {line[:200]}"
            if line.startswith(start):
                yield line.removeprefix(start).strip()

    def __exit__(self, *details):
        self.kill()
        self._reader.join()
        super().__exit__(*details)


def engine(publish, listen):
    options = ["--source", "socket", "--no-recognition", "--publish", publish, "--listen", listen]
    return Program(*COSPEECH, "run", *options)


@contextmanager
def publishing(message, skeleton=HUMANOID):
    """Yield the address of a stream whose frames are `message(frame)`, a topic and a payload."""
    stop = threading.Event()

    def publish():
        started = time.monotonic()
        for frame in itertools.count():
            if stop.wait(started + frame / wire.FPS - time.monotonic()):
                return
            publisher.send_multipart(wire.encode_skeleton("default", skeleton))
            publisher.send_multipart(message(frame))

    with zmq.Context.instance().socket(zmq.PUB) as publisher:
        port = publisher.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=publish)
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{port}"
        finally:
            stop.set()
            thread.join()


@contextmanager
def requester(address):
    """Yield a function that sends a request as it is, and returns the reply."""

    def request(fields):
        sender.send(msgpack.packb(fields))
        return msgpack.unpackb(sender.recv())

    with zmq.Context.instance().socket(zmq.REQ) as sender:
        sender.rcvtimeo, sender.linger = 1000 * TIMEOUT, 0
        sender.connect(address)
        yield request


class ScriptedEngine:
    """An engine's two sockets. The test reads each request, and chooses the replies and events."""

    def __init__(self, addresses=("tcp://127.0.0.1:*",) * 2):
        self._context = zmq.Context()
        self._context.setsockopt(zmq.RCVTIMEO, 1000 * TIMEOUT)
        self.stream, self.router = self._context.socket(zmq.XPUB), self._context.socket(zmq.ROUTER)
        self.stream.bind(addresses[0])
        self.router.bind(addresses[1])
        self.addresses = self.stream.last_endpoint.decode(), self.router.last_endpoint.decode()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._context.destroy(linger=1000)

    def request(self):
        *self.envelope, payload = self.router.recv_multipart()
        return msgpack.unpackb(payload)

    def reply(self, ok=True, **fields):
        self.router.send_multipart([*self.envelope, msgpack.packb({"ok": ok, **fields})])

    def answer(self, **fields):
        request = self.request()
        self.reply(**fields)
        return request

    def wait_for_listener(self):
        while self.stream.recv() != b"\1event/default/":
            pass

    def publish(self, **event):
        self.stream.send_multipart([b"event/default/", msgpack.packb({"v": 1, **event})])


def looping(motion):
    def message(frame):
        at = frame % len(motion)
        face = motion.channels[FACE][at] if FACE in motion.channels else None
        pose = Pose(frame, frame / wire.FPS, motion.root[at], motion.rotations[at], face)
        return wire.encode_pose("default", pose)

    return message
