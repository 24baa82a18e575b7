"""Ways to make a few clean voices stand for many, as real microphones would catch them."""

import io

import numpy as np
import soundfile
import soxr
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.signal import oaconvolve

from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.sounds.signals import (
    at_speed,
    coloured,
    equalised,
    log_uniform,
    times,
    unit,
    wander,
)

_MANNERS = {"plain": 0.22, "altered": 0.48, "soft": 0.12, "shouted": 0.12, "whispered": 0.06}
_GRAIN = 512  # samples; grains overlap by half
_HOP = _GRAIN // 2
_TAPER = np.hanning(_GRAIN + 1)[:-1].astype(np.float32)
_SEARCH = 200  # samples, which is a period of the lowest voice
_ENVELOPE_TERMS = 28  # of the cepstrum; too few to follow the harmonics


def disguised(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An utterance with a new pitch, melody, pace and throat, sometimes shouted or whispered."""
    manner = rng.choice(list(_MANNERS), p=list(_MANNERS.values()))
    if manner == "plain":
        return soxr.resample(audio, SAMPLE_RATE * rng.uniform(0.85, 1.2), SAMPLE_RATE, "LQ")
    higher = rng.uniform(1.2, 2) if manner == "shouted" else log_uniform(rng, 0.65, 1.7)
    audio = _stretched(audio, higher * log_uniform(rng, 0.65, 1.3), rng.choice([0, 0, 0, 1, 4]))
    melody = 2 ** (rng.uniform(0, 0.15) * wander(len(audio), 3, rng))
    audio = soxr.resample(audio, SAMPLE_RATE * higher, SAMPLE_RATE, "LQ")
    audio = at_speed(audio, melody[: len(audio)])
    breath = 1 if manner == "whispered" else rng.choice([0, 0, 0.3]) * rng.random()
    audio = _new_throat(audio, higher**0.3 * rng.uniform(0.88, 1.18) / higher, breath, rng)
    if manner == "soft":  # A small child's or a sleepy voice has few strong harmonics.
        return equalised(
            audio, np.array([400, 1200, 3000]), rng.uniform(-30, -8) * np.r_[0, 1, 1.2]
        )
    if manner == "shouted":
        audio = equalised(audio, np.array([200, 900, 3000, 6000]), np.array([-10, 3, 8, 0]))
        return np.tanh(unit(audio) * rng.uniform(0.1, 1))
    return audio


def _stretched(audio: np.ndarray, longer: float, drawl: float) -> np.ndarray:
    """Longer at the same pitch, by overlapping grains where their waves match (WSOLA).

    The loudest vowels are drawn out by a further factor of 1 + `drawl`.
    """
    padded = np.pad(audio, (_SEARCH, 2 * _GRAIN + _SEARCH))
    levels = np.sqrt(np.add.reduceat(audio**2, np.arange(0, len(audio), _HOP)))
    steps = _HOP / longer / (1 + drawl * (levels / levels.max()) ** 2)
    grains, due, last = [], 0.0, _SEARCH - _HOP
    while due < len(audio):
        nearby = padded[int(due) :][: _SEARCH + _HOP]
        last = int(due) + int(np.correlate(nearby, padded[max(last + _HOP, 0) :][:_HOP]).argmax())
        grains.append(padded[last : last + _GRAIN])
        due += steps[int(due) // _HOP]
    return _overlapped(np.array(grains) * _TAPER)


def _new_throat(
    audio: np.ndarray, formants: float, breath: float, rng: np.random.Generator
) -> np.ndarray:
    """Scale the formants' frequencies, and turn the share `breath` of the voice into noise."""
    grains = np.lib.stride_tricks.sliding_window_view(np.pad(audio, _GRAIN), _GRAIN)[::_HOP]
    spectra = fft.rfft(grains * np.sqrt(_TAPER))
    sizes = np.abs(spectra)
    cepstra = fft.dct(np.log(sizes + 1e-3 * sizes.max(1, keepdims=True) + 1e-9))
    envelope = np.exp(fft.idct(cepstra[:, :_ENVELOPE_TERMS], n=_HOP + 1))
    bins = np.arange(_HOP + 1)
    moved = envelope[:, np.minimum(bins / formants, _HOP).astype(int)]
    spectra *= np.minimum(moved / envelope, 10) * (1 - breath)
    if breath:
        noise = rng.standard_normal((len(spectra), _GRAIN + 2), np.float32).view(np.complex64)
        spectra += breath * noise * moved * np.minimum(bins / 30, 1) ** 2  # Breath has no bass.
    return _overlapped(fft.irfft(spectra) * np.sqrt(_TAPER))


def _overlapped(grains: np.ndarray) -> np.ndarray:
    return (grains[1:, :_HOP] + grains[:-1, _HOP:]).ravel()


def as_recorded(audio: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through a random room, microphone and codec. Speech and other sound get the same."""
    if rng.random() < 0.5:
        decay = log_uniform(rng, 0.15, 1.2)
        time = times(decay)
        tail = rng.standard_normal(len(time), np.float32) * 10 ** (-3 * time / decay)
        response = coloured(tail, 3, rng)
        response *= log_uniform(rng, 0.1, 1.3) / np.linalg.norm(response)
        response[0] = 1
        audio = oaconvolve(audio, response)[: len(audio)]
    audio = coloured(audio, rng.uniform(0, 6), rng)
    audio /= np.abs(audio).max() + 1e-20
    if rng.random() < 0.15:
        audio = np.tanh(audio * rng.uniform(1, 6))
    if rng.random() < 0.15:  # A noise gate deepens the dips.
        level = uniform_filter1d(np.abs(audio), 400).clip(0)
        audio = audio * (level / (level.max() + 1e-20)) ** rng.uniform(0.3, 1)
    if rng.random() < 0.2:
        codecs = [("WAV", "GSM610", 8000), ("WAV", "ULAW", 8000), ("OGG", "VORBIS", 16000)]
        container, codec, rate = codecs[rng.integers(len(codecs))]
        file = io.BytesIO()
        narrow = soxr.resample(0.7 * audio, SAMPLE_RATE, rate, "LQ")
        soundfile.write(file, narrow, rate, codec, format=container)
        file.seek(0)
        decoded = soundfile.read(file, len(narrow), dtype="float32")[0]
        audio = np.resize(soxr.resample(decoded, rate, SAMPLE_RATE, "LQ"), len(audio))
    return audio
