"""The service as its users meet it: `cospeech run` in a process, over real sockets.

Times run from just before a request is sent until a subscriber has the pose.
"""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Self

import numpy as np
import psutil

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.pose.measures import largest_arm_step
from cospeech.pose.motion import Motion
from cospeech.speech.features import SAMPLE_RATE, whole_frames
from cospeech_client import Client, Subscriber, wire
from cospeech_client.wire import FPS

_ANY_PORT = "tcp://127.0.0.1:*"


@dataclass(frozen=True)
class Spread:
    """Milliseconds."""

    p50: float
    p99: float
    worst: float
    count: int

    @classmethod
    def of(cls, seconds: Sequence[float] | np.ndarray) -> Self:
        p50, p99, worst = (1000 * np.percentile(seconds, [50, 99, 100])).tolist()
        return cls(p50, p99, worst, len(seconds))


@dataclass(frozen=True)
class Turns:
    first_pose: Spread  # from the first TTS chunk
    interrupt: Spread  # to the first pose made without the speech
    largest_arm_step_degrees: float  # between two frames, in the second after an interrupt


@dataclass(frozen=True)
class Running:
    process: psutil.Process
    publish: str
    listen: str
    page: str  # its address, if it is served

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def memory_mb(self) -> float:
        """Resident, in all of its processes. Libraries that they share count once for each."""
        return sum(process.memory_info().rss for process in self.family()) / 2**20

    def cpu_seconds(self, module: str = "") -> float:
        """Of those of its processes that have `module` in their command."""
        named = [each for each in self.family() if module in " ".join(each.cmdline())]
        return sum(sum(each.cpu_times()[:2]) for each in named)


@contextmanager
def engine_process(
    source: str, model: Path | None = None, page: bool = False, vosk_model: Path | None = None
) -> Iterator[Running]:
    command = [sys.executable, "-m", "cospeech", "run", "--source", source]
    command += ["--publish", _ANY_PORT, "--listen", _ANY_PORT]
    command += ["--model", str(model.resolve())] if model else []
    command += ["--view", "--view-port", "0"] if page else []
    command += ["--vosk-model", str(vosk_model.resolve())] if vosk_model else ["--no-recognition"]
    with (
        tempfile.TemporaryDirectory() as folder,  # away from any config.toml
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as child,
    ):
        try:
            assert child.stderr
            line = child.stderr.readline()
            if not (found := re.match(r"Poses: (\S+), Speech: (\S+)", line)):
                raise UserError(f"the engine did not start: {line.strip()}")
            address = child.stderr.readline().split()[1] if page else ""
            threading.Thread(target=child.stderr.read, daemon=True).start()
            yield Running(psutil.Process(child.pid), found[1], found[2], address)
        finally:
            child.kill()


def start_up(runs: int = 5, model: Path | None = None) -> Spread:
    """From the command to the first pose at a subscriber."""
    seconds = []
    for _ in range(runs):
        start = perf_counter()
        with engine_process("socket", model) as engine, Subscriber(engine.publish) as poses:
            next_pose(poses)
            seconds.append(perf_counter() - start)
    return Spread.of(seconds)


def turns(count: int = 20, model: Path | None = None) -> Turns:
    """Start an utterance at a TTS voice's rate, and interrupt it a second or so later."""
    rate = 22050
    speech, rng = read_audio(SAMPLE, rate), np.random.default_rng(0)
    firsts, interrupts, steps = [], [], []
    with (
        engine_process("socket", model) as engine,
        Subscriber(engine.publish) as poses,
        Client(engine.listen) as client,
    ):
        client.status()
        frame = next_pose(poses).frame
        for _ in range(count):
            time.sleep(rng.uniform(0, 1 / FPS))  # requests come at any point of a frame
            at = rng.integers(len(speech) - 5 * rate)
            with client.utterance(rate) as utterance:
                start = perf_counter()
                cue = utterance.push(speech[at : at + rate // 5])
                assert cue
                utterance.push(speech[at + rate // 5 : at + 5 * rate])
            frame = next_pose(poses, whole_frames(round(cue.time * SAMPLE_RATE))).frame
            firsts.append(perf_counter() - start)
            after = [next_pose(poses, frame + int(rng.integers(FPS, 2 * FPS)))]
            time.sleep(rng.uniform(0, 1 / FPS))
            start = perf_counter()
            frame = client.interrupt()
            while after[-1].frame < frame + FPS:
                after.append(next_pose(poses))
                if after[-1].frame == frame:
                    interrupts.append(perf_counter() - start)
            steps.append(largest_arm_step(Motion.of(after)))
    return Turns(Spread.of(firsts), Spread.of(interrupts), max(steps))


def next_pose(poses: Subscriber, frame: int = 0) -> wire.Pose:
    """The first from `frame` on."""
    while pose := poses.receive(30):
        if pose.frame >= frame:
            return pose
    raise UserError("the engine has stopped giving poses; try `cospeech run` by itself")
