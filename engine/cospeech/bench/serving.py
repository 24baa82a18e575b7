"""The service's measurements, as rows."""

from pathlib import Path

import numpy as np

from cospeech.bench import heavy_requests, service
from cospeech.bench.measure import Row, Rows


def _spread(name: str, spread: service.Spread, note: str = "") -> Row:
    return Row(name, spread.p50, spread.p99 if spread.count >= 20 else None, note=note)


def _streaming(name: str, result: service.Streaming) -> Rows:
    note = f"hop {result.hop}, {100 * result.cores:.0f}% of a core, "
    note += f"{result.missing_frames} frames missing, {result.refused_requests} requests refused"
    yield Row(name, result.latency.p50, result.latency.p99, max(result.memory_mb), note)


def run(model: Path | None, scale: float) -> Rows:
    yield _spread("run, command to first pose", service.start_up(max(round(10 * scale), 1), model))
    yield from _streaming("live, sample to pose", service.live(60 * scale, model=model))
    turns = service.turns(max(round(20 * scale), 1), model)
    yield _spread("first TTS chunk to its pose", turns.first_pose)
    step = f"largest arm step {turns.largest_arm_step_degrees:.0f} degrees"
    yield _spread("interrupt to its pose", turns.interrupt, step)


def crowd(model: Path | None, scale: float, agents: int) -> Rows:
    seconds = 30 * scale
    yield from _streaming(
        f"{agents} live agents, sample to pose", service.live(seconds, agents, model=model)
    )
    yield from _streaming(
        f"{agents} TTS agents, pose after its time", service.utterances(seconds, agents, model)
    )


def requests(model: Path | None) -> Rows:
    for name, gap in heavy_requests.longest_gaps(model):
        yield Row.of(f"another agent's longest gap: {name}", [gap])


def soak(model: Path | None, minutes: float) -> Rows:
    result = service.live(60 * minutes, model=model)
    yield from _streaming(f"{minutes:g}-minute soak, sample to pose", result)
    tenths = [np.median(part) for part in np.array_split(result.memory_mb, 10) if len(part)]
    note = f"memory {tenths[0]:.1f} MB in the first tenth, {tenths[-1]:.1f} MB in the last"
    yield _spread(f"{minutes:g}-minute soak, frame jitter", result.jitter, note)
