"""The Python API, `generate` and the clients."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from cospeech.audio.files import write_wav
from cospeech.bench.measure import Row, Rows, command, speech, speech_words, timings
from cospeech.formats.output import motion_writer
from cospeech.formats.vmc import VmcEncoder
from cospeech.model.runtime import Model
from cospeech.offline import Speech, gesture
from cospeech.perform import draft
from cospeech.perform.performer import Performer
from cospeech.perform.schedule import AHEAD, LIVE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream, give_out
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech_client import wire
from cospeech_client.wire import FPS

_FORMATS = ("npz", "bvh", "vrma", "glb")
_LINES = 500  # in a folder
_STAGES = ("features", "sampler", "poses", "layers")


def motion_for(model: Model, audio: np.ndarray) -> Motion:
    return gesture(GestureStream(model), Speech([audio], []))


def hops(
    name: str, model: Model, schedule: Schedule, seconds: float, per: float = 1, words: bool = False
) -> Rows:
    """Each step's time divided by `per`, with its stages. The steps are those of `pull`."""
    audio, stream, times = speech(seconds), GestureStream(model, schedule), []
    stream.push_words(speech_words(seconds) if words else [])
    gestures = 0
    for end in range(stream.frames_needed(schedule), whole_frames(len(audio)) + 1, schedule.hop):
        start = perf_counter()
        stream.push_audio(audio[stream.samples : first_sample(end)])
        order = stream.order()
        draft.hear([order])
        heard = perf_counter()
        [(batch, tokens)] = draft.sample([order])
        sampled = perf_counter()
        draft.decode(batch, tokens)
        stream.draft.receive(order)
        decoded = perf_counter()
        [motion] = give_out([stream], [schedule.hop])
        times.append([start, heard, sampled, decoded, perf_counter()])
        gestures += sum(event.type == "gesture" for event in motion.events)
    stages = np.diff(times[1:]) / per
    medians = zip(_STAGES, 1000 * np.median(stages, 0), strict=True)
    note = ", ".join(f"{stage} {ms:.2f}" for stage, ms in medians)
    note += f" ms; {schedule.hop / FPS / (per * stages.sum(1).mean()):.3g} times real time"
    note += f"; {60 * gestures / seconds:.0f} gestures a minute" if words else ""
    yield Row.of(name, stages.sum(1).tolist(), note=note)


def api(folder: Path | None, backend: str, scale: float) -> Rows:
    two, one = (Model(folder, threads=threads, backend=backend) for threads in (2, 1))
    for words, kind in ((False, ""), (True, ", with words")):
        name = f"window mode, a second of speech{kind} ({two.backend})"
        yield from hops(name, two, WINDOW, max(600 * scale, 13), WINDOW.hop / FPS, words)
        if "live" in one.bundle.manifest.modes:
            yield from hops(f"live mode, a hop{kind} (1 thread)", one, LIVE, 60 * scale, 1, words)
    seconds = 60 * scale
    motion = motion_for(two, speech(seconds))
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in _FORMATS[1:]:
            path = Path(scratch, f"out.{suffix}")
            write = partial(motion_writer(path.suffix), path, motion, path)
            yield Row.of(f"writing {suffix}, a second of motion", timings(write, 20, seconds))


def face(folder: Path | None, backend: str, scale: float) -> Rows:
    """What the face adds to a frame: the same steps are timed with it and without it, in turn."""
    model = Model(folder, threads=1, backend=backend)
    performers = Performer(face=True), Performer(face=False)
    cases = [("window mode", WINDOW, 1, max(240 * scale, 13))]
    if "live" in model.bundle.manifest.modes:
        cases += [("live mode", LIVE, 1, 60 * scale), ("an utterance", AHEAD, 1, 60 * scale)]
        cases += [("each of 32 utterances", AHEAD, 32, 20 * scale)]
    for name, schedule, agents, seconds in cases:
        casts = [
            [GestureStream(model, schedule, seed, performer=each) for seed in range(agents)]
            for each in performers
        ]
        audio, times = speech(seconds), []
        for stream in (*casts[0], *casts[1]):
            stream.push_audio(audio)
        while casts[0][0].ready:
            times.append([_step_without_model(streams) for streams in casts])
        with_face, without = np.transpose(times[1:]) / (agents * schedule.hop)
        note = f"the other layers take {1000 * np.median(without):.3f} ms"
        yield Row(f"the face, a frame of {name}", 1000 * np.median(with_face - without), note=note)


def _step_without_model(streams: list[GestureStream]) -> float:
    """Seconds that the layers take for a hop."""
    orders = [stream.order() for stream in streams]
    draft.fill_orders(orders)
    for order in orders:
        order.draft.receive(order)
    start = perf_counter()
    give_out(streams, [order.count for order in orders])
    return perf_counter() - start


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
        yield from _folder_runs(Path(scratch), max(round(_LINES * scale**2), 2), options[2:])


def _folder_runs(scratch: Path, count: int, options: Sequence[object]) -> Rows:
    """Lines of 1 to 4 seconds, each with its timed words."""
    lines, audio, words = scratch / "lines", speech(60), speech_words(60)
    for number, seconds in enumerate(np.linspace(1, 4, count)):
        start = number % 56
        write_wav(
            lines / f"{number}.wav", audio[start * SAMPLE_RATE :][: int(seconds * SAMPLE_RATE)]
        )
        own = [word for word in words if start <= word.start and word.end <= start + seconds]
        rows = [f"{word.start - start:.3f}\t{word.end - start:.3f}\t{word.text}\n" for word in own]
        (lines / f"{number}.tsv").write_text("".join(rows), encoding="utf-8")
    outputs: dict[str, list[object]] = {
        "bvh": [scratch / "bvh", "--format", "bvh"],
        "one glb": [scratch / "lines.glb"],
    }
    for name, output in outputs.items():
        arguments = ["generate", lines, "-o", *output, "--words", lines, *options]
        yield command(f"generate {count} short lines to {name}", arguments)


def clients(folder: Path | None, backend: str, scale: float) -> Rows:
    motion = motion_for(Model(folder, backend=backend), speech(2))
    pose = wire.Pose(0, 0, motion.root[-1], motion.rotations[-1], motion.channels[FACE][-1])
    _, payload = wire.encode_pose(wire.DEFAULT_AGENT, pose)
    count = round(1000 * scale)
    yield Row.of("Python client, a pose", timings(partial(wire.decode_pose, payload), count))
    yield Row.of("VMC, a pose", timings(partial(VmcEncoder().encode, pose, 0.0), count))
