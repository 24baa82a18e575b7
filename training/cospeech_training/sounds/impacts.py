"""Things that strike: keys, doors, feet and hands. Each maker returns `samples` of audio."""

from collections.abc import Iterator

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.sounds.recorded import DRUM_KITS, Recorded
from cospeech_training.sounds.signals import add_at, at_speed, band_noise, log_uniform, times, unit


def impact(centre: float, decay: float, rng: np.random.Generator) -> np.ndarray:
    """One blow on a body that rings near `centre` Hz, and fades by 9 dB in `decay` seconds."""
    time = times(min(7 * decay, 2))
    modes = int(rng.integers(2, 14))
    hz = np.minimum(centre * 2 ** rng.normal(0.3, 1, (modes, 1)), 7800).astype(np.float32)
    decays = decay * rng.uniform(0.3, 1.2, (modes, 1)) * np.minimum(centre / hz, 1) ** 0.5
    ringing = rng.random(modes, "f") @ (np.sin(2 * np.pi * hz * time) * np.exp(-time / decays))
    thud = band_noise(len(time), centre, rng) * np.exp(-time / (decay * rng.uniform(0.3, 1)))
    crack = band_noise(len(time), 3 * centre, rng) * np.exp(-time / log_uniform(rng, 0.001, 0.02))
    parts = np.array([ringing, thud, crack], np.float32)
    return (10 ** -rng.random(3, "f") / np.abs(parts).max(1)) @ parts


def _struck(
    samples: int, sounds: list[np.ndarray], onsets: Iterator[float], rng: np.random.Generator
) -> np.ndarray:
    """One of the sounds at each onset, never twice at quite the same pitch and force."""
    track = np.zeros(samples, np.float32)
    while (onset := next(onsets)) * SAMPLE_RATE < samples:
        sound = at_speed(sounds[rng.integers(len(sounds))], rng.uniform(0.92, 1.08))
        add_at(track, onset, sound * rng.uniform(0.35, 1))
    return track


def _bursts(
    gap: float, jitter: float, length: float, pause: float, rng: np.random.Generator
) -> Iterator[float]:
    """Onsets about `gap` seconds apart, in runs of about `length`, with pauses between the runs."""
    time = rng.uniform(0, 0.3)
    while True:
        yield time
        time += gap * np.exp(rng.normal(0, jitter))
        if rng.random() < 1 / length:
            time += pause * rng.uniform(0.3, 1.7)


def _rattle(parts: list[np.ndarray], within: float, rng: np.random.Generator) -> np.ndarray:
    """The parts, all begun within so many seconds, as when a latch falls as its door shuts."""
    sound = np.zeros(max(map(len, parts)) + int(within * SAMPLE_RATE), np.float32)
    for part in parts:
        add_at(sound, rng.uniform(0, within), part * log_uniform(rng, 0.2, 1))
    return sound


def typing(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    centre, decay = log_uniform(rng, 300, 4000), log_uniform(rng, 0.003, 0.03)
    keys = [_rattle([impact(centre, decay, rng) for _ in range(3)], 0.13, rng) for _ in range(5)]
    return _struck(samples, keys, _bursts(rng.uniform(0.07, 0.25), 0.45, 14, 0.8, rng), rng)


def clicks(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    click = impact(log_uniform(rng, 800, 5000), log_uniform(rng, 0.001, 0.01), rng)
    return _struck(samples, [click], _bursts(log_uniform(rng, 0.03, 1), 0.1, 4, 1, rng), rng)


def knocks(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """Knuckles on wood, or at the high end, cutlery on crockery."""
    knock = impact(log_uniform(rng, 120, 2500), log_uniform(rng, 0.01, 0.12), rng)
    return _struck(samples, [knock], _bursts(rng.uniform(0.12, 0.4), 0.1, 4, 1.3, rng), rng)


def slams(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    doors = []
    for _door in range(3):
        parts = [impact(log_uniform(rng, 60, 700), log_uniform(rng, 0.03, 0.25), rng)]
        for _latch in range(rng.integers(5)):
            parts += [impact(log_uniform(rng, 300, 3000), log_uniform(rng, 0.005, 0.08), rng)]
        doors.append(_rattle(parts, log_uniform(rng, 0.02, 0.4), rng))
    return _struck(samples, doors, _bursts(1.3, 0.4, 3, 1, rng), rng)


def footsteps(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """Heel and toe on a floor, or many grains of gravel."""
    centre, grains = log_uniform(rng, 100, 2000), rng.choice([2, 2, 10])
    steps = [
        _rattle(
            [impact(centre, log_uniform(rng, 0.008, 0.04), rng) for _ in range(grains)], 0.2, rng
        )
        for _ in range(2)
    ]
    return _struck(samples, steps, _bursts(rng.uniform(0.28, 0.7), 0.06, 12, 1, rng), rng)


def claps(samples: int, rng: np.random.Generator, _: Recorded | None) -> np.ndarray:
    """One pair of hands, or applause."""
    hands = [impact(rng.uniform(700, 2200), rng.uniform(0.004, 0.015), rng) for _ in range(4)]
    gap = log_uniform(rng, 0.015, 0.5)
    return _struck(samples, hands, _bursts(gap, 0.08 if gap > 0.15 else 0.7, 5 / gap, 1, rng), rng)


def effects(samples: int, rng: np.random.Generator, recorded: Recorded | None) -> np.ndarray:
    """Recorded blows, hums and whooshes, slowed or hurried until they could be anything."""
    if not recorded:
        return slams(samples, rng, None)
    sounds = []
    for _ in range(3):
        if rng.random() < 0.3:
            sound = recorded.note(int(rng.choice(DRUM_KITS)), int(rng.integers(27, 88)))
        elif rng.random() < 0.2:  # General MIDI's percussive programs and sound effects
            sound = recorded.note(int(rng.integers(112, 128)), 3 * int(rng.integers(15, 25)))
        else:
            families = ("ambi", "drum", "elec", "glitch", "mehackit", "misc_c", "perc", "tabla")
            sound = recorded.sample(rng, *families, "vinyl", "loop_3d")[: 4 * SAMPLE_RATE]
        sounds.append(at_speed(unit(sound), log_uniform(rng, 0.5, 1.6)))
    return _struck(samples, sounds, _bursts(log_uniform(rng, 0.3, 2), 0.4, 3, 1, rng), rng)
