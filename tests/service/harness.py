"""What the service's tests share."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import wave

import numpy as np
import pytest

from cospeech import Config, Motion
from cospeech.pose import measures
from cospeech_client import Client, Subscriber

ANY_PORT = "tcp://127.0.0.1:*"
PATIENCE = 60  # seconds
RATE = 16000


def config(**settings):
    return Config(**{"publish": ANY_PORT, "listen": ANY_PORT, "recognition": False, **settings})


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def take(subscriber, count):
    poses = []
    while len(poses) < count:
        poses.append(subscriber.receive(PATIENCE))
        assert poses[-1], "the stream stopped"
    return poses


def rotations(poses):
    return np.stack([pose.rotations for pose in poses])


def assert_unbroken(poses):
    frames = np.array([pose.frame for pose in poses])
    assert (np.diff(frames) == 1).all()
    np.testing.assert_allclose([pose.time for pose in poses], frames / 30)
    np.testing.assert_allclose(np.linalg.norm(rotations(poses), axis=-1), 1, atol=1e-4)


def arm_speed(poses):
    """Mean degrees a second."""
    return measures.speed(Motion.of(poses))[1:].mean()


def largest_arm_step(poses):
    return measures.largest_arm_step(Motion.of(poses))


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


class Witness:
    """A talking agent and its subscriber. Leaving the block checks that it lost no frame."""

    def __init__(self, engine, speech):
        self._subscriber = Subscriber(engine.publish, "witness")
        self._client = Client(engine.listen, "witness", timeout=PATIENCE)
        self._client.say(speech, RATE, [])
        self._poses = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def _watch(self):
        while not self._done.is_set():
            if pose := self._subscriber.receive(0.05):
                self._poses.append(pose)

    def sees_more(self, frames=10):
        goal = len(self._poses) + frames
        until(lambda: len(self._poses) >= goal)

    def __enter__(self):
        self._thread.start()
        self.sees_more(1)
        return self

    def __exit__(self, *_):
        try:
            self.sees_more()
            assert_unbroken(list(self._poses))
        finally:
            self._done.set()
            self._thread.join()
            self._subscriber.close()
            self._client.close()


class Command:
    """A Python process. Its output, with its errors, gathers in `lines`."""

    def __init__(self, arguments, folder, environment):
        self.process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)

    def says(self, pattern):
        def search():
            running = self._reader.is_alive()
            found = re.search(pattern, "".join(self.lines))
            assert found or running, self.lines
            return found

        return until(search)

    @property
    def publish(self):
        return self.says(r"Poses: ([^\s,]+)")[1]

    @property
    def listen(self):
        return self.says(r"Speech: ([^\s,]+)")[1]

    def wait(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        assert "Traceback" not in "".join(self.lines), "".join(self.lines)
        return code

    def press_ctrl_c(self):
        if sys.platform == "win32":
            pytest.skip("on Windows, Ctrl-C would reach the tests too")
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
