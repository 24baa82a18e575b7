"""Training scenes: speech, other sound and noise, mixed afresh for every batch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import default_rng
from tqdm import trange

from cospeech.speech.detector import BANDS, band_powers
from cospeech.speech.features import SAMPLE_RATE, FeatureExtractor, first_sample, power_spectra
from cospeech_client.wire import FPS
from cospeech_training.data.accents import loudness
from cospeech_training.data.acoustics import room_noise
from cospeech_training.sounds import other_sound
from cospeech_training.sounds.signals import add_at, faded, log_uniform, loudest
from cospeech_training.speech_detector.disguises import as_recorded, disguised

FRAMES = 4 * FPS  # of a scene
_CLIP_SECONDS = 5
_SAMPLES = first_sample(FRAMES)
_REAL_SHARE = 0.15  # of the speech that comes from the first voice, which is real
_HOLD = 8  # frames for which the detector must stay on after a sound of speech
_RELEASE = 14  # frames after which it must be off


@dataclass
class Clips:
    """What scenes are mixed from. Audio is (clips, samples), with a `loudest` level of 1."""

    speech: np.ndarray
    audible: np.ndarray  # (clips, frames) where the speech was heard before it met any room
    others: np.ndarray
    noises: np.ndarray


def make_clips(voices: list[list[np.ndarray]], data: Path | None, count: int, seed: int) -> Clips:
    """`count` clips of speech, and half as many again of other sound."""
    speech = [_speech_clip(voices, default_rng([seed, 0, n])) for n in trange(count, desc="speech")]
    others = [
        _other_clip(data, default_rng([seed, 1, n]))
        for n in trange(count * 3 // 2, desc="other sound")
    ]
    samples = _CLIP_SECONDS * SAMPLE_RATE
    noises = [room_noise(samples, default_rng([seed, 2, n])) for n in range(count // 20 + 1)]
    audio, audible = map(np.array, zip(*speech, strict=True))
    return Clips(audio, audible, np.array(others), np.array(noises))


def _speech_clip(
    voices: list[list[np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    clean = _phrases(voices[0 if rng.random() < _REAL_SHARE else rng.integers(len(voices))], rng)
    levels = loudness(clean)
    return _stored(as_recorded(clean, rng)), levels > levels.max() - 27


def _other_clip(data: Path | None, rng: np.random.Generator) -> np.ndarray:
    return _stored(as_recorded(other_sound(_CLIP_SECONDS, rng, data), rng))


def _stored(audio: np.ndarray) -> np.ndarray:
    return (audio / loudest(audio)).astype(np.float32)


def _phrases(voice: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Phrases and single words between pauses, so that there are many starts to learn from."""
    track, onset = np.zeros(_CLIP_SECONDS * SAMPLE_RATE, np.float32), rng.uniform(0, 1.5)
    while onset < _CLIP_SECONDS - 0.3:
        utterance = voice[rng.integers(len(voice))]
        length = int(log_uniform(rng, 0.3, 4) * SAMPLE_RATE)
        start = rng.integers(max(len(utterance) - length, 1)) if rng.random() < 0.7 else 0
        part = utterance[start : start + length]
        if loudest(part) < 0.25 * loudest(utterance):  # only a breath or a pause
            continue
        part = disguised(faded(part, log_uniform(rng, 0.005, 0.06), 0.08), rng)
        add_at(track, onset, part / loudest(part) * rng.uniform(0.5, 1))
        onset += len(part) / SAMPLE_RATE + log_uniform(rng, 0.2, 2.5)
    return track


def draw_scenes(
    clips: Clips, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(scenes, frames, bands) band powers, and (scenes, frames) where speech is audible."""
    mixes, audible = zip(*(_scene(clips, rng) for _ in range(count)), strict=True)
    power = power_spectra([FeatureExtractor() for _ in mixes], mixes, [0] * count)[1]
    return band_powers(power), np.array(audible)


def _scene(clips: Clips, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    def excerpt(bank: np.ndarray, quietest_db: float, loudest_db: float) -> np.ndarray:
        start = rng.integers(bank.shape[1] - _SAMPLES)
        gain = 10 ** (rng.uniform(quietest_db, loudest_db) / 20)
        audio = gain * bank[rng.integers(len(bank)), start : start + _SAMPLES]
        if rng.random() < 0.2:  # It is switched on part of the way through.
            audio[: rng.integers(_SAMPLES // 2)] = 0
        return audio

    if rng.random() < 0.5:
        clip = int(rng.integers(len(clips.speech)))
        first = int(rng.integers(_CLIP_SECONDS * FPS - FRAMES))
        mix = clips.speech[clip, first_sample(first) :][:_SAMPLES].copy()
        audible = clips.audible[clip, first : first + FRAMES]
        if rng.random() < 0.55:
            mix += excerpt(clips.others, -24, -2)
    else:
        mix, audible = excerpt(clips.others, 0, 0), np.zeros(FRAMES, bool)
        if rng.random() < 0.3:
            mix += excerpt(clips.others, -20, 0)
    if rng.random() < 0.7:
        mix += excerpt(clips.noises, -55, -9)
    mix *= 32768 * 10 ** (rng.uniform(-54, -4) / 20)
    return mix.round().clip(-32768, 32767) / 32768, audible  # as 16-bit audio


def through_microphones(bands: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each scene's band powers through a random tilt, and perhaps without its bass or treble."""
    place = np.arange(BANDS)
    tilt, bend = rng.normal(0, 4, (2, len(bands), 1))
    gains = tilt * (2 * place / BANDS - 1) + bend * np.cos(place * rng.uniform(0.03, 0.15))
    lowest = rng.uniform(-8, 10, tilt.shape)  # Band 8 is at 300 Hz, and band 80 at 3.4 kHz.
    highest = rng.uniform(78, 125, tilt.shape)
    gains -= 4 * np.maximum(lowest - place, 0) + 15 * np.maximum(place - highest, 0)
    return bands * 10 ** (gains[:, None].astype(np.float32) / 10)


def targets(audible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The right answer for each of (scenes, frames), and how much that frame counts."""
    frame = np.arange(audible.shape[1])
    since_sound = frame - np.maximum.accumulate(np.where(audible, frame, -FRAMES), 1)
    speech = since_sound <= _HOLD
    since_start = frame - np.maximum.accumulate(np.where(speech, -1, frame), 1)
    # One frame cannot tell a word from a knock. The next few count most, so that it is prompt.
    weights = np.select([since_start == 1, since_start == 2, since_start <= 6], [0, 0.5, 2], 1)
    return speech, np.where(speech, weights, since_sound > _RELEASE).astype(np.float32)
