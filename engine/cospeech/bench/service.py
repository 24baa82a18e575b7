"""The service as its users meet it: `cospeech run` in a process, over real sockets.

Times run from just before a request is sent until a subscriber has the pose. Recognition is off.
"""

import itertools
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Self

import msgpack
import numpy as np
import psutil
import zmq

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.pose.measures import largest_arm_step
from cospeech.pose.motion import Motion
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech_client import Client, Subscriber, wire
from cospeech_client.sockets import open_socket
from cospeech_client.wire import FPS

_ANY_PORT = "tcp://127.0.0.1:*"
_SETTLING_SECONDS = 2.0  # left out of the steady figures, while the engine finds its hop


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
class Streaming:
    agents: int
    latency: Spread  # live: a step's oldest sample to its first pose. Utterances: pose after cue
    jitter: Spread  # how far the time between two poses is from 1/30 s
    missing_frames: int
    refused_requests: int
    hop: int  # at the end
    cores: float  # the engine's CPU time over the wall time
    memory_mb: tuple[float, ...]  # resident, once a second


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


@contextmanager
def engine_process(source: str, model: Path | None = None) -> Iterator[Running]:
    command = [sys.executable, "-m", "cospeech", "run", "--source", source, "--no-recognition"]
    command += ["--publish", _ANY_PORT, "--listen", _ANY_PORT]
    command += ["--model", str(model.resolve())] if model else []
    with (
        tempfile.TemporaryDirectory() as folder,  # away from any config.toml
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as child,
    ):
        try:
            assert child.stderr
            line = child.stderr.readline()
            if not (found := re.match(r"Poses: (\S+), Speech: (\S+)", line)):
                raise UserError(f"the engine did not start: {line.strip()}")
            threading.Thread(target=child.stderr.read, daemon=True).start()
            process = psutil.Process(child.pid)
            # On Windows, a virtual environment's python.exe only launches the real one.
            yield Running([process, *process.children()][-1], found[1], found[2])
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


def live(
    seconds: float = 30, agents: int = 1, chunk_ms: int = 20, model: Path | None = None
) -> Streaming:
    """Each agent gets live audio at real speed. With one agent and a long time, it is the soak."""
    return _stream(seconds, agents, chunk_ms * SAMPLE_RATE // 1000, "audio", model)


def utterances(seconds: float = 30, agents: int = 32, model: Path | None = None) -> Streaming:
    """Each agent talks without a break, from TTS chunks of a second that come ahead of time."""
    return _stream(seconds, agents, SAMPLE_RATE, "say", model)


def _stream(seconds: float, agents: int, chunk: int, op: str, model: Path | None) -> Streaming:
    speech = wire.to_int16(read_audio(SAMPLE))
    names = [f"agent{index}" for index in range(agents)]
    chunks = round((seconds + _SETTLING_SECONDS) * SAMPLE_RATE / chunk)
    sent: dict[str, list[float]] = defaultdict(list)
    received: dict[str, dict[int, float]] = defaultdict(dict)  # times, by frame
    cues: dict[str, float] = {}  # when frame 0 is due, by the first reply
    memory: list[float] = []
    refused = 0
    with (
        engine_process("none", model) as engine,
        open_socket(zmq.SUB) as poses,
        open_socket(zmq.DEALER) as requests,
        Client(engine.listen) as client,
    ):
        poses.subscribe(b"pose/")
        poses.connect(engine.publish)
        requests.connect(engine.listen)
        hop = client.status()["hop"]
        poller = zmq.Poller()
        poller.register(poses, zmq.POLLIN)
        poller.register(requests, zmq.POLLIN)
        start, cpu = perf_counter() + 0.5, sum(engine.process.cpu_times()[:2])
        for index, (turn, name) in itertools.product(range(chunks), enumerate(names)):
            # Utterances keep a chunk in hand; agents take turns within a chunk's time.
            ahead = min(index, 1) if op == "say" else 0
            send_at = start + (index - ahead + turn / agents) * chunk / SAMPLE_RATE
            while ready := dict(poller.poll(max(round(1000 * (send_at - perf_counter())), 0))):
                now = perf_counter()
                if poses in ready:
                    topic, payload = poses.recv_multipart()
                    frame = msgpack.unpackb(payload)["frame"]
                    received[topic.decode().split("/")[1]][frame] = now
                if requests in ready:
                    sender, payload = requests.recv_multipart()
                    reply = msgpack.unpackb(payload)
                    refused += not reply["ok"]
                    hop = reply.get("hop", hop)
                    if reply.get("delay") is not None:
                        cues.setdefault(sender.decode(), now + reply["delay"] - reply["time"])
            at = (index * chunk + turn * len(speech) // agents) % (len(speech) - chunk)
            request = {"op": op, "agent": name, "rate": SAMPLE_RATE}
            request["pcm"] = speech[at : at + chunk].tobytes()
            sent[name].append(perf_counter())
            requests.send_multipart([name.encode(), msgpack.packb(request)])
            if perf_counter() - start > len(memory):
                memory.append(engine.process.memory_info().rss / 2**20)
                requests.send_multipart([b"", msgpack.packb({"op": "status"})])
        cores = (sum(engine.process.cpu_times()[:2]) - cpu) / (perf_counter() - start)

    latencies, jitters, missing = [], [], 0
    for name, frames in received.items():
        missing += max(frames) + 1 - len(frames)
        for frame, arrived in frames.items():
            if frame >= _SETTLING_SECONDS * FPS and frame - 1 in frames:
                jitters.append(abs(arrived - frames[frame - 1] - 1 / FPS))
                if op == "say":
                    latencies.append(arrived - cues[name] - frame / FPS)
                elif (oldest := first_sample(frame) // chunk) < chunks:
                    # Every frame waits as long as its step's first, so each one counts.
                    latencies.append(arrived - sent[name][oldest])
    latency, jitter = Spread.of(latencies), Spread.of(jitters)
    return Streaming(len(received), latency, jitter, missing, refused, hop, cores, tuple(memory))


def next_pose(poses: Subscriber, frame: int = 0) -> wire.Pose:
    """The first from `frame` on."""
    while pose := poses.receive(30):
        if pose.frame >= frame:
            return pose
    raise UserError("the engine has stopped giving poses; try `cospeech run` by itself")
