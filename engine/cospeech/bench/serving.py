"""The service's measurements, as rows."""

from functools import partial
from pathlib import Path

import numpy as np

from cospeech.bench import heavy_requests, service, streaming
from cospeech.bench.measure import Row, Rows
from cospeech.bench.soak import soak

_SOAK_AGENTS = 24  # at a time, which is enough to need a second process


def _spread(name: str, spread: service.Spread, note: str = "") -> Row:
    return Row(name, spread.p50, spread.p99 if spread.count >= 20 else None, note=note)


def _streaming(name: str, result: streaming.Streaming) -> Row:
    note = f"hop {result.hop}, {100 * result.cores:.0f}% of a core"
    if result.recogniser_cores:
        note += f", of which recognition {100 * result.recogniser_cores:.0f}"
    note += f", {result.missing_frames} frames missing, {result.refused_requests} requests refused"
    return Row(name, result.latency.p50, result.latency.p99, result.memory_mb, note)


def run(model: Path | None, scale: float, speech: Path | None, vosk_model: Path | None) -> Rows:
    yield _spread("run, command to first pose", service.start_up(max(round(10 * scale), 1), model))
    live = partial(streaming.live, 30 * scale, 1, streaming.Voice(speech), model)
    yield _streaming("live, sample to pose", live())
    yield _streaming("the same over a WebSocket", live(web=True))
    if vosk_model:
        yield _streaming("the same with recognition", live(vosk_model=vosk_model))
    turns = service.turns(max(round(20 * scale), 1), model)
    yield _spread("first TTS chunk to its pose", turns.first_pose)
    step = f"largest arm step {turns.largest_arm_step_degrees:.0f} degrees"
    yield _spread("interrupt to its pose", turns.interrupt, step)


def crowd(
    model: Path | None, scale: float, speech: Path | None, talking: list[int], live: list[int]
) -> Rows:
    """`talking` and `live` hold the sizes of the crowds."""
    seconds, voice = 15 * scale, streaming.Voice(speech)
    for count in talking:
        result = streaming.utterances(seconds, count, voice, model)
        yield _streaming(f"{count} TTS agents, pose after its time", result)
        yield _streaming(f"{count} idle agents, likewise", streaming.idle(seconds, count, model))
    for count in live:
        result = streaming.live(seconds, count, voice, model)
        yield _streaming(f"{count} live agents, sample to pose", result)


def requests(model: Path | None) -> Rows:
    for name, gap in heavy_requests.longest_gaps(model):
        yield Row.of(f"another agent's longest gap: {name}", [gap])


def soaking(model: Path | None, minutes: float, speech: Path | None) -> Rows:
    result = soak(60 * minutes, _SOAK_AGENTS, streaming.Voice(speech), model)
    tenths = [np.median(part) for part in np.array_split(result.memory_mb, 10) if len(part)]
    note = f"{result.agents} agents, {result.pages} pages, {result.poses:,} poses, "
    note += f"{result.missing_frames} missing, {result.refused_requests} requests refused; "
    note += f"MB in each tenth: {' '.join(f'{mb:.0f}' for mb in tenths)}"
    yield _spread(f"{minutes:g}-minute soak, frame jitter", result.jitter, note)
