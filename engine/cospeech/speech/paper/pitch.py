"""Pitch by autocorrelation, with Praat's default settings.

Follows Boersma (1993), "Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound".
"""

import numpy as np

from cospeech.speech.features import SAMPLE_RATE

_FLOOR_HZ, _CEILING_HZ = 75, 600
_PERIOD = SAMPLE_RATE // _FLOOR_HZ  # the longest, in samples
WINDOW = 3 * SAMPLE_RATE // _FLOOR_HZ
_FFT = 1024  # long enough that no lag wraps round
_CANDIDATES = 14
_SILENCE, _VOICING = 0.03, 0.45  # thresholds: of the recording's peak, and of correlation
_OCTAVE_COST = 0.01
_JUMP_COST, _SWITCH_COST = 0.35, 0.14  # per octave, and per change of voicing, at 10 ms steps
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


def pitch_hz(windows: np.ndarray, step_seconds: float, peak: float) -> np.ndarray:
    """0 where unvoiced. windows: (steps, WINDOW). peak: the recording's largest amplitude."""
    middle = WINDOW // 2
    local_mean = windows[:, middle - _PERIOD : middle + _PERIOD].mean(1, keepdims=True)
    tapered = (windows - local_mean) * _TAPER
    local_peak = np.abs(tapered[:, middle - _PERIOD // 2 : middle + _PERIOD // 2]).max(1)
    unvoiced = _VOICING + np.maximum(0, 2 - local_peak / peak * (1 + _VOICING) / _SILENCE)
    hz, strength = _candidates(_correlation(tapered) / _correlation(_TAPER[None]))

    octaves = np.log2(hz)
    costs = np.full((len(hz) - 1, _CANDIDATES + 1, _CANDIDATES + 1), _SWITCH_COST)
    costs[:, 0, 0] = 0
    costs[:, 1:, 1:] = _JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None])
    path = _best_path(np.column_stack([unvoiced, strength]), costs * (0.01 / step_seconds))
    return np.pad(hz, ((0, 0), (1, 0)))[np.arange(len(hz)), path]


def _correlation(rows: np.ndarray) -> np.ndarray:
    """(rows, lags), 1 at lag 0."""
    spectrum = np.fft.rfft(rows, _FFT)
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : _PERIOD + 3]
    return products / (products[:, :1] + 1e-20)


def _candidates(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hz and strength of the best maxima, each (steps, _CANDIDATES). Spare places score -inf."""
    before, at, after = correlation[:, 1:-2], correlation[:, 2:-1], correlation[:, 3:]
    maximum = (at > before) & (at >= after) & (at > _VOICING / 2)
    # A parabola through three lags places each maximum between samples.
    slope, bend = (after - before) / 2, (at - before) + (at - after)
    shift = np.divide(slope, bend, out=np.zeros_like(at), where=maximum)
    hz = SAMPLE_RATE / (np.arange(2, _PERIOD + 2) + shift)
    height = at + slope * shift / 2
    height = np.minimum(height, 1 / np.maximum(height, 1))  # above 1 is the taper's artefact
    strength = height - _OCTAVE_COST * np.log2(_CEILING_HZ / hz)
    strength[~maximum] = -np.inf
    best = np.argsort(-strength, axis=1)[:, :_CANDIDATES]
    strength[hz > _CEILING_HZ] = -np.inf  # only now, so that a hiss crowds out its chance maxima
    return np.take_along_axis(hz, best, 1), np.take_along_axis(strength, best, 1)


def _best_path(strength: np.ndarray, costs: np.ndarray) -> list[int]:
    """Viterbi. strength: (steps, states). costs: (steps - 1, to, from)."""
    scores = strength.copy()
    for step, cost in enumerate(costs):
        scores[step + 1] += (scores[step] - cost).max(1)
    path = [int(scores[-1].argmax())]
    for score, cost in zip(scores[-2::-1], costs[::-1], strict=True):
        path.append(int((score - cost[path[-1]]).argmax()))
    return path[::-1]
