"""Onsets from high-frequency content.

Follows Brossier, Bello and Plumbley (2004), "Fast labelling of notes in music signals".
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cospeech.speech.paper.windows import centred_windows

HOP = 512
_TAPER = np.hanning(2 * HOP)
_MEMORY = 5  # hops, for the smoothing and for the threshold
_MEAN_SHARE = 0.1
_SILENCE = 0.04  # of the peak


def high_frequency_content(audio: np.ndarray, centres: np.ndarray) -> np.ndarray:
    magnitudes = np.abs(np.fft.rfft(centred_windows(audio, centres, len(_TAPER)) * _TAPER))
    return magnitudes @ np.arange(magnitudes.shape[1])


def onset_hops(content: np.ndarray, peak: float) -> np.ndarray:
    """Where a rise of two hops or more begins. `peak` is the recording's highest content."""
    smooth = _recent(content).mean(1)
    recent = _recent(smooth)
    threshold = np.median(recent, 1) + _MEAN_SHARE * recent.mean(1)
    rising = np.pad(smooth > np.maximum(threshold, _SILENCE * peak), 1)
    return np.flatnonzero(~rising[:-2] & rising[1:-1] & rising[2:])


def _recent(values: np.ndarray) -> np.ndarray:
    return sliding_window_view(np.pad(values, (_MEMORY - 1, 0)), _MEMORY)
