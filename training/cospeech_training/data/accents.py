"""Where clean speech is spoken and stressed. These look ahead, so the model never sees them."""

import numpy as np
from scipy.ndimage import binary_closing, gaussian_filter1d, maximum_filter1d
from scipy.signal import butter, find_peaks, sosfilt

from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech_client.wire import FPS

_VOWEL_BAND = butter(2, (200, 3000), "bandpass", fs=SAMPLE_RATE, output="sos")


def loudness(audio: np.ndarray) -> np.ndarray:
    """(frames,) dB, in the band of the vowels."""
    starts = [first_sample(frame) for frame in range(whole_frames(len(audio)))]
    energy = np.add.reduceat(sosfilt(_VOWEL_BAND, audio) ** 2, starts)
    return 10 * np.log10(energy + 1e-9)


def speaking(levels: np.ndarray, longest_gap: int = 8) -> np.ndarray:
    """(frames,) True within phrases, which run on over gaps of up to `longest_gap` frames."""
    loud = np.pad(levels > np.percentile(levels, 98) - 27, longest_gap)
    return binary_closing(loud, np.ones(longest_gap + 1))[longest_gap:-longest_gap]


def runs(mask: np.ndarray) -> np.ndarray:
    """(runs, 2) first frame and end of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def accents(levels: np.ndarray) -> np.ndarray:
    """Frames of the stressed syllables: the loudest peaks, at least 0.4 s apart."""
    smooth = gaussian_filter1d(levels, 0.7)
    peaks = find_peaks(smooth, prominence=4, distance=12)[0]
    stressed = smooth[peaks] > maximum_filter1d(smooth, FPS)[peaks] - 9
    return peaks[stressed & speaking(levels)[peaks]]
