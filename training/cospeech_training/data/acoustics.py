"""Rooms, microphones and noise, to lay over clean speech."""

import numpy as np
from scipy.signal import butter, lfilter, oaconvolve, sosfilt

from cospeech.speech.features import SAMPLE_RATE


def room_noise(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Steady noise of unit power: hiss to rumble, sometimes with mains hum."""
    noise = lfilter([1], [1, -rng.choice([0, 0.7, 0.9, 0.98])], rng.standard_normal(samples))
    noise /= noise.std()
    if rng.random() < 0.4:
        phase = 2 * np.pi * rng.choice([50, 60, 100, 120]) * np.arange(samples) / SAMPLE_RATE
        noise += rng.uniform(0.3, 2) * sum(np.sin(k * phase) / k for k in (1, 2, 3, 5))
    return (noise / noise.std()).astype(np.float32)


def speech_level(audio: np.ndarray) -> float:
    """RMS of the audio while it is speaking."""
    return float(np.sqrt(np.mean(audio[np.abs(audio) >= 0.02 * np.abs(audio).max()] ** 2)))


def reverberant(audio: np.ndarray, decay_seconds: float, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(int(decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    response = rng.standard_normal(len(time)) * 10 ** (-3 * time / decay_seconds)
    response *= rng.uniform(0.1, 0.6) / np.linalg.norm(response)
    response[0] = 1
    return oaconvolve(audio, response.astype(np.float32))[: len(audio)]


def in_a_random_room(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.4:
        audio = reverberant(audio, rng.uniform(0.15, 0.6), rng)
    if rng.random() < 0.5:
        band = rng.uniform(50, 300), rng.uniform(3000, 7500)
        audio = sosfilt(butter(2, band, "bandpass", fs=SAMPLE_RATE, output="sos"), audio)
    audio = audio / speech_level(audio)
    if rng.random() < 0.7:
        noise = room_noise(len(audio), rng) * 10 ** (-rng.uniform(6, 40) / 20)
        if rng.random() < 0.5:  # A fan that starts and stops must not start a gesture.
            noise *= np.arange(len(audio)) // int(rng.uniform(3, 9) * SAMPLE_RATE) % 2
        audio = audio + noise
    return (audio * 10 ** (rng.uniform(-55, -12) / 20)).clip(-1, 1).astype(np.float32)
