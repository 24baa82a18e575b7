"""Tones and noises that last: beeps, hinges, engines, weather. Each returns `samples` of audio."""

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.sounds.recorded import Recorded
from cospeech_training.sounds.signals import (
    add_at,
    band_noise,
    coloured,
    faded,
    harmonics,
    log_uniform,
    oscillator,
    times,
    unit,
    wander,
)


def beeps(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """Alarms, ring tones, telephone keys and sirens."""
    track, onset = np.zeros(samples, np.float32), rng.uniform(0, 0.3)
    strengths = harmonics(rng)[: rng.choice([1, 3, 80])]
    time, pitch = times(log_uniform(rng, 0.05, 1.5)), log_uniform(rng, 200, 3000)
    sweep = rng.choice([0, 0, 0.4]) * np.sin(log_uniform(rng, 2, 120) * time + rng.uniform(0, 6))
    ratios = [1, rng.uniform(1.05, 1.9)][: rng.integers(1, 3)]
    while onset * SAMPLE_RATE < samples:
        hz = pitch * 2 ** (sweep + rng.choice([0, 0, -0.25, 0.33]))
        for ratio in ratios:
            add_at(track, onset, faded(oscillator(hz * ratio, strengths), 0.003, 0.01))
        onset += time[-1] + log_uniform(rng, 0.03, 1.5)
    return track


def creaks(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """A hinge or a chair: uneven pulses through a body with many sharp resonances."""
    track, onset = np.zeros(samples, np.float32), rng.uniform(0, 0.3)
    time = times(0.08)
    hz = np.exp(rng.uniform(np.log(200), np.log(6000), (30, 1)))
    body = rng.random(30) ** 3 @ np.sin(2 * np.pi * hz * time)
    body *= np.exp(-time / rng.uniform(0.005, 0.025))
    while onset * SAMPLE_RATE < samples:
        length = int(rng.uniform(0.2, 1.5) * SAMPLE_RATE)
        octaves = 0.4 * wander(length, 3, rng) + 0.06 * wander(length, 50, rng)
        cycles = np.cumsum(log_uniform(rng, 15, 900) * 2**octaves) / SAMPLE_RATE
        pulses = np.diff(cycles // 1, prepend=-1) * np.exp(0.6 * wander(length, 15, rng))
        add_at(track, onset, faded(unit(np.convolve(pulses, body)), 0.05, 0.1))
        onset += length / SAMPLE_RATE + rng.uniform(0.2, 1.5)
    return track


def engine(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """A motor, a drill or passing traffic, whose speed and level drift."""
    revs = rng.uniform(0, 0.4) * wander(samples, log_uniform(rng, 0.2, 1.5), rng)
    tone = oscillator(log_uniform(rng, 15, 400) * 2**revs, harmonics(rng))
    noise = band_noise(samples, log_uniform(rng, 80, 2500), rng) * (1 + rng.random() * tone)
    swell = np.exp(revs + rng.uniform(0, 0.8) * wander(samples, 0.7, rng))
    return (unit(coloured(tone, 8, rng)) + log_uniform(rng, 0.1, 2) * noise) * swell


def wind(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """Bands of noise that come and go: slowly for wind, and quickly for rustling."""
    pace, depth = log_uniform(rng, 0.5, 40), rng.uniform(0.3, 1.3)
    gusts = wander(samples, log_uniform(rng, 0.5, 5), rng)
    track = np.zeros(samples, np.float32)
    for _band in range(3):
        level = np.exp(depth * (gusts + 0.7 * wander(samples, pace, rng)))
        track += band_noise(samples, log_uniform(rng, 60, 5000), rng) * level
    return track


def water(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """Bubbles, each a short rising tone: from a dripping tap to a stream."""
    centre, decay = log_uniform(rng, 400, 2500), log_uniform(rng, 0.004, 0.04)
    time, rise = times(5 * decay), rng.choice([0, 0.1, 0.3]) / decay
    hz = np.minimum(centre * 2 ** rng.normal(0, rng.uniform(0.4, 1), (60, 1)), 5000)
    bubbles = np.sin(2 * np.pi * hz * time * (1 + rise * time / 2)) * np.exp(-time / decay)
    track = band_noise(samples, 2 * centre, rng) * log_uniform(rng, 0.001, 0.1)
    seconds = samples / SAMPLE_RATE
    for onset in rng.uniform(0, seconds, int(seconds * log_uniform(rng, 3, 300))):
        add_at(track, onset, bubbles[rng.integers(len(bubbles))] * rng.random() ** 2)
    return track * np.exp(rng.random() * wander(samples, 2, rng))


def sweeps(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """A whistle or a band of noise that slides in pitch, like a game's whoosh or laser."""
    track, onset = np.zeros(samples, np.float32), rng.uniform(0, 0.3)
    while onset * SAMPLE_RATE < samples:
        length = int(log_uniform(rng, 0.15, 2) * SAMPLE_RATE)
        octaves = 0.7 * wander(length, log_uniform(rng, 0.7, 12), rng)
        sound = oscillator(np.minimum(log_uniform(rng, 500, 3000) * 2**octaves, 7000), np.ones(1))
        if rng.random() < 0.6:
            sound *= wander(length, log_uniform(rng, 200, 3000), rng)
        add_at(track, onset, faded(sound, log_uniform(rng, 0.005, 0.3), 0.15))
        onset += length / SAMPLE_RATE + rng.uniform(0, 1.2)
    return track
