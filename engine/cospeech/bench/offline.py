"""The Python API, `generate` and the clients."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from cospeech.audio.files import write_wav
from cospeech.bench.measure import Row, Rows, command, speech, timings
from cospeech.formats.output import motion_writer
from cospeech.formats.vmc import VmcEncoder
from cospeech.model.runtime import Model
from cospeech.offline import Speech, gesture
from cospeech.perform.schedule import LIVE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream
from cospeech.pose.motion import Motion
from cospeech.speech.features import first_sample, whole_frames
from cospeech_client import wire
from cospeech_client.wire import FPS

_FORMATS = ("npz", "bvh", "vrma", "glb")
_STAGES = {"_conditions": "features", "_give_out": "poses"}  # GestureStream's, around the sampler


def motion_for(model: Model, audio: np.ndarray) -> Motion:
    return gesture(GestureStream(model), Speech([audio], []))


def hops(name: str, model: Model, schedule: Schedule, seconds: float, per: float = 1) -> Rows:
    """Each step's time divided by `per`, with its stages."""
    audio, stream = speech(seconds), GestureStream(model, schedule)
    spent: dict[str, list[float]] = defaultdict(list)

    def timed(stage: str, method: Callable[..., Any], *arguments: object) -> Any:
        start = perf_counter()
        result = method(*arguments)
        spent[stage].append((perf_counter() - start) / per)
        return result

    def step(samples: np.ndarray) -> None:
        stream.push_audio(samples)
        stream.pull()

    for method, stage in _STAGES.items():
        setattr(stream, method, partial(timed, stage, getattr(stream, method)))
    for end in range(schedule.hop, whole_frames(len(audio)) + 1, schedule.hop):
        timed("all", step, audio[stream.samples : first_sample(end)])
    whole, *stages = (np.array(spent[stage][1:]) for stage in ("all", *_STAGES.values()))
    split = dict(zip(_STAGES.values(), stages, strict=True)) | {"sampler": whole - sum(stages)}
    note = ", ".join(f"{stage} {1000 * np.median(times):.2f}" for stage, times in split.items())
    speed = schedule.hop / FPS / (per * whole.mean())
    yield Row.of(name, whole.tolist(), note=f"{note} ms; {speed:.3g} times real time")


def api(folder: Path | None, backend: str, scale: float) -> Rows:
    two, one = (Model(folder, threads=threads, backend=backend) for threads in (2, 1))
    name = f"window mode, a second of speech ({two.backend})"
    yield from hops(name, two, WINDOW, max(600 * scale, 12), per=WINDOW.hop / FPS)
    if "live" in one.bundle.manifest.modes:
        yield from hops("live mode, a hop (1 thread)", one, LIVE, 60 * scale)
    seconds = 60 * scale
    motion = motion_for(two, speech(seconds))
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in _FORMATS[1:]:
            path = Path(scratch, f"out.{suffix}")
            write = partial(motion_writer(path.suffix), path, motion, path)
            yield Row.of(f"writing {suffix}, a second of motion", timings(write, 20, seconds))


def generate(folder: Path | None, backend: str, scale: float) -> Rows:
    yield command("--help", ["--help"], 5)
    with tempfile.TemporaryDirectory() as scratch:
        audio, words = Path(scratch, "speech.wav"), Path(scratch, "none.tsv")
        words.touch()
        options = ["--words", words, "--backend", backend, *(["--model", folder] if folder else [])]
        for seconds in dict.fromkeys(max(length * scale**2, 2) for length in (2, 60, 3600)):
            write_wav(audio, speech(seconds))
            for suffix in [*_FORMATS, "mp4"] if seconds <= 60 else _FORMATS:
                arguments = ["generate", audio, "-o", Path(scratch, f"out.{suffix}"), *options]
                yield command(f"generate {seconds:g} s to {suffix}", arguments)


def clients(folder: Path | None, backend: str, scale: float) -> Rows:
    motion = motion_for(Model(folder, backend=backend), speech(2))
    pose = wire.Pose(0, 0, motion.root[-1], motion.rotations[-1])
    _, payload = wire.encode_pose(wire.DEFAULT_AGENT, pose)
    count = round(1000 * scale)
    yield Row.of("Python client, a pose", timings(partial(wire.decode_pose, payload), count))
    yield Row.of("VMC, a pose", timings(partial(VmcEncoder().encode, pose, 0.0), count))
