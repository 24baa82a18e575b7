"""The parts that synthesised sounds are made of. All audio is at 16 kHz."""

import numpy as np
from scipy import fft

from cospeech.speech.features import SAMPLE_RATE

_TABLE = 2048  # samples in one cycle of an oscillator


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def times(seconds: float) -> np.ndarray:
    return np.arange(max(int(seconds * SAMPLE_RATE), 2), dtype=np.float32) / SAMPLE_RATE


def unit(audio: np.ndarray) -> np.ndarray:
    """The audio, scaled to an RMS of 1."""
    return audio / np.sqrt(np.mean(audio**2) + 1e-20)


def loudest(audio: np.ndarray) -> float:
    """The RMS of the loudest tenth of a second."""
    tenth = min(SAMPLE_RATE // 10, len(audio))
    energies = np.add.reduceat(audio**2, np.arange(0, len(audio), tenth))
    return float(np.sqrt(energies.max() / tenth + 1e-20))


def add_at(track: np.ndarray, seconds: float, sound: np.ndarray) -> None:
    """Mix `sound` into `track`, as far as it fits."""
    part = track[max(int(seconds * SAMPLE_RATE), 0) :][: len(sound)]
    part += sound[: len(part)]


def wander(samples: int, per_second: float, rng: np.random.Generator) -> np.ndarray:
    """A random curve of about unit size, which changes course `per_second` times a second."""
    at = np.arange(samples) * (per_second / SAMPLE_RATE) + rng.random()
    knots = rng.standard_normal(int(at[-1]) + 2)
    return np.interp(at, np.arange(len(knots)), knots).astype(np.float32)


def equalised(audio: np.ndarray, hz: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    """The audio through an equaliser with those gains at those frequencies."""
    size = fft.next_fast_len(len(audio) + 256, real=True)
    gains = 10 ** (np.interp(fft.rfftfreq(size, 1 / SAMPLE_RATE), hz, gains_db).astype("f") / 20)
    return fft.irfft(fft.rfft(audio.astype(np.float32), size) * gains, size)[: len(audio)]


def coloured(audio: np.ndarray, spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """The audio with a random tilt and random resonances, both of about `spread_db`."""
    count = int(rng.integers(5, 20))
    gains = rng.standard_normal(count) + rng.standard_normal() * np.linspace(-1, 1, count)
    return equalised(audio, np.geomspace(60, 8000, count), spread_db * gains)


def band_noise(samples: int, centre: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit power that is strongest near `centre` Hz, with an uneven spectrum."""
    hz = np.geomspace(30, 8000, 24)
    slope = rng.uniform(3, 14)  # dB an octave
    gains = -slope * np.abs(np.log2(hz / centre)) + rng.normal(0, rng.uniform(1, 6), len(hz))
    return unit(equalised(rng.standard_normal(samples, np.float32), hz, gains))


def harmonics(rng: np.random.Generator) -> np.ndarray:
    """The strengths of a random tone's harmonics: from a flute's to a square or saw wave's."""
    numbers = np.arange(1, 81)
    strengths = numbers ** -rng.uniform(0.5, 3) * np.exp(rng.normal(0, rng.random(), len(numbers)))
    if rng.random() < 0.3:
        strengths[1::2] *= 0.05
    return strengths


def oscillator(hz: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """A tone of unit power that follows the (samples,) pitch `hz`."""
    audible = strengths[: max(int(SAMPLE_RATE / 2 / hz.max()), 1)]
    cycle = unit(fft.irfft(np.r_[0, audible] * 1j, _TABLE)).astype(np.float32)
    return cycle[(np.cumsum(hz, dtype=float) * (_TABLE / SAMPLE_RATE)).astype(int) % _TABLE]


def faded(audio: np.ndarray, attack: float, release: float) -> np.ndarray:
    """The audio, faded in and out over those many seconds."""
    time = np.arange(len(audio), dtype=np.float32) / SAMPLE_RATE
    return audio * np.minimum(time / attack, 1) * np.minimum(time[::-1] / release, 1) ** 2


def at_speed(audio: np.ndarray, speed: float | np.ndarray) -> np.ndarray:
    """The audio played faster and higher, by one factor or by one for each sample of the result."""
    at = np.cumsum(speed) if isinstance(speed, np.ndarray) else np.arange(0, len(audio), speed)
    return np.interp(at, np.arange(len(audio)), audio, right=0).astype(np.float32)
