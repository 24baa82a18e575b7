"""Clips to train on: real speech, as other throats, rooms and microphones would have made it.

The changes are made to the spectra, which costs far less than making them to the samples.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter
from tqdm import tqdm

from cospeech.audio.files import read_audio
from cospeech.face.lips import WINDOW, WINDOW_HOP, WINDOWS, spectra
from cospeech.face.lips_shapes import VISEMES
from cospeech.speech.features import SAMPLE_RATE, sliding
from cospeech_training.data.acoustics import room_noise
from cospeech_training.lips.articulation import RATE, viseme_track
from cospeech_training.lips.network import BANDS, mel_filters
from cospeech_training.lips.phones import read_phones
from cospeech_training.sounds import other_sound

CLIP_FRAMES = 192
_CLIP_WINDOWS = CLIP_FRAMES * WINDOWS
_STEP = SAMPLE_RATE // RATE  # samples
_SOUND_SECONDS = 7  # a little more than a clip
_OPEN = [VISEMES.index("aa"), VISEMES.index("E")]
_AJAR, _SHUT = VISEMES.index("nn"), VISEMES.index("sil")
_USUAL_DB = -28.0  # the summed bands of a vowel at an ordinary recording level


class Clip(NamedTuple):
    power: np.ndarray  # (frames, WINDOWS, BANDS)
    visemes: np.ndarray  # (frames, visemes)
    speech: np.ndarray  # (frames,) True where the mouth is not at rest


class Examples:
    def __init__(self, recordings: Sequence[Path], sounds: int, data: Path | None) -> None:
        """`sounds` is how many stretches of sound that is not speech to make.

        `data` is the source folder that `other_sound` takes its recorded sounds from.
        """
        audio, tracks = [], []
        for path in tqdm(recordings, "Reading", disable=None):
            samples = read_audio(path)
            steps = len(samples) // _STEP
            samples = samples[: steps * _STEP] * (32767 / np.abs(samples).max())
            audio.append(samples.astype(np.int16))
            tracks.append(viseme_track(read_phones(path), steps).astype(np.float16))
        self._audio, self._track = np.concatenate(audio), np.concatenate(tracks)
        rng, samples_each = np.random.default_rng(0), _SOUND_SECONDS * SAMPLE_RATE
        self._sounds = [_bands(other_sound(_SOUND_SECONDS, rng, data)) for _ in range(sounds)]
        self._noises = [_bands(room_noise(samples_each, rng)) for _ in range(sounds // 10 + 1)]
        self._sounds += [_bands(_drone(samples_each, rng)) for _ in range(sounds // 15)]
        self._throats = [_random_filters(rng) for _ in range(300)]

    def batch(self, size: int, rng: np.random.Generator) -> Clip:
        """Each array has the clips as its second axis."""
        clips = [self._clip(rng) for _ in range(size)]
        return Clip(*(np.stack(arrays, 1) for arrays in zip(*clips, strict=True)))

    def _clip(self, rng: np.random.Generator) -> Clip:
        """Speech over a background, or sound alone, or one and then the other."""
        kind, turn = rng.random(), rng.integers(30, CLIP_FRAMES - 30)
        if kind < 0.13:
            return self._sound(rng)
        first = self._speech(rng)
        if kind > 0.25:
            return first
        first, second = (first, self._sound(rng))[:: rng.choice([1, -1])]
        pairs = zip(first, second, strict=True)
        return Clip(*(np.concatenate([one[:turn], other[turn:]]) for one, other in pairs))

    def _sound(self, rng: np.random.Generator) -> Clip:
        power = _pick(self._sounds if rng.random() < 0.9 else self._noises, rng)
        if rng.random() < 0.5:
            power = power + _pick(self._sounds, rng) * _gain(rng.uniform(-25, 0))
        if rng.random() < 0.3:  # It starts out of silence.
            power = power * (np.arange(_CLIP_WINDOWS) > rng.integers(150))[:, None]
        if rng.random() < 0.5:
            power = power + _pick(self._noises, rng) * _gain(rng.uniform(-50, -10))
        if rng.random() < 0.4:
            power = _reverberant(power, rng)
        power = power * _random_response(rng) * _gain(_USUAL_DB + rng.uniform(-40, 12))
        visemes = np.zeros((CLIP_FRAMES, len(VISEMES)), np.float32)
        visemes[:, _SHUT] = 1
        return Clip(_by_frame(power), visemes, np.zeros(CLIP_FRAMES, bool))

    def _speech(self, rng: np.random.Generator) -> Clip:
        hop = round(WINDOW_HOP * rng.uniform(0.8, 1.35))  # This changes the pace.
        length = WINDOW + (_CLIP_WINDOWS - 1) * hop
        start = rng.integers(len(self._audio) - length)
        samples = self._audio[start : start + length].astype(np.float32)
        power = spectra(sliding(samples, WINDOW, hop)) ** 2
        power = power @ self._throats[rng.integers(len(self._throats))]
        middles = start + WINDOW + hop * (WINDOWS * np.arange(CLIP_FRAMES) + WINDOWS / 2 - 1)
        visemes = self._track[(middles // _STEP).astype(int)].astype(np.float32)
        speech = visemes[:, _SHUT] < 0.8

        level = _by_frame(power).sum(2).mean(1) + 1e-9
        usual, gain_db = np.percentile(level, 88), rng.triangular(-35, 0, 15)
        _narrow(visemes, 10 * np.log10(level / usual), gain_db)
        power /= usual
        if rng.random() < 0.3:  # A compressor, or a noise suppressor, changes the range of levels.
            power *= (power.sum(1, keepdims=True) + 1e-6) ** rng.uniform(-0.25, 0.25)
        if rng.random() < 0.2:  # Synthetic speech has digital silence in its pauses.
            power *= maximum_filter1d(speech, rng.integers(1, 6)).repeat(WINDOWS)[:, None]
        if rng.random() < 0.4:
            power = _reverberant(power, rng)
        for pool, chance in (self._noises, 0.45), (self._sounds, 0.3):
            if rng.random() < chance:
                power += _pick(pool, rng) * _gain(rng.uniform(-45, -10))
        power *= _random_response(rng) * _gain(_USUAL_DB + gain_db)
        return Clip(_by_frame(power), visemes, speech)


def _narrow(visemes: np.ndarray, above_usual_db: np.ndarray, gain_db: float) -> None:
    """Open the mouth less for a soft syllable, and a little less for a quiet recording."""
    share = (0.87 + 0.025 * above_usual_db + 0.007 * gain_db).clip(0.55, 1)
    visemes[:, _AJAR] += (1 - share) * visemes[:, _OPEN].sum(1)
    visemes[:, _OPEN] *= share[:, None]


def _gain(db: float) -> float:
    return float(10 ** (db / 10))


def _by_frame(power: np.ndarray) -> np.ndarray:
    return power.reshape(CLIP_FRAMES, WINDOWS, BANDS).astype(np.float32)


def _bands(audio: np.ndarray) -> np.ndarray:
    """(windows, BANDS), scaled so that the bands of its louder windows add up to 1."""
    power = spectra(sliding(np.array(audio, np.float32), WINDOW, WINDOW_HOP)) ** 2 @ mel_filters()
    level = power.sum(1)
    return power / max(np.percentile(level, 95), 0.03 * level.max(), 1e-12)


def _drone(samples: int, rng: np.random.Generator) -> np.ndarray:
    """A hum or a buzz that never changes, which is otherwise much like a held vowel."""
    phase = 2 * np.pi * 50 * 12 ** rng.random() * np.arange(samples) / SAMPLE_RATE
    harmonics = np.arange(1, rng.integers(2, 14))
    sizes = rng.random(len(harmonics)) / harmonics ** rng.uniform(0, 2.5)
    return sizes @ np.sin(np.outer(harmonics, phase))


def _pick(pool: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    power = pool[int(rng.integers(len(pool)))]
    return power[rng.integers(len(power) - _CLIP_WINDOWS) :][:_CLIP_WINDOWS]


def _random_filters(rng: np.random.Generator) -> np.ndarray:
    """Mel filters that shift the formants, and the pitch by a little more or less."""
    formants, pitch = np.exp(rng.uniform(-0.17, 0.15)), np.exp(rng.uniform(-0.15, 0.15))
    bins = np.arange(WINDOW // 2 + 1)  # The top stays where it is, or it would leave a gap.
    warp = np.interp(bins, [4, 14, 110, bins[-1]], [formants * pitch, formants, formants, 1])
    return mel_filters(warp)


def _random_response(rng: np.random.Generator) -> np.ndarray:
    """(BANDS,) gains of a microphone. Some lose the bass, and some the treble as a phone does."""
    band = np.arange(BANDS)
    db = np.cos(np.pi * np.outer(band / BANDS, [1, 2, 3, 5, 7])) @ rng.normal(0, [4, 2.5, 2, 1, 1])
    if rng.random() < 0.3:
        db -= rng.uniform(2, 7) * np.maximum(rng.uniform(1, 6) - band, 0)
    if rng.random() < 0.25:
        db -= np.minimum(rng.uniform(3, 20) * np.maximum(band - rng.uniform(27, 39), 0), 70)
    return (10 ** (db / 10)).astype(np.float32)


def _reverberant(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    decay = _gain(-60 * WINDOW_HOP / SAMPLE_RATE / rng.uniform(0.15, 0.7))
    tail = lfilter([0, 1 - decay], [1, -decay], power, axis=0).astype(np.float32)
    ripple = 0.3 + 0.7 * rng.standard_exponential(power.shape, np.float32)
    return power + tail * ripple * _gain(rng.uniform(-22, -3))
