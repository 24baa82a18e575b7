"""The mel spectrum and its cepstrum, on Slaney's mel scale with filters of equal area."""

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.paper.windows import centred_windows

BANDS = 64
COEFFICIENTS = 40
_FFT = 4096
_RANGE = 1e-8  # the cepstrum sees 80 dB below the peak
_TINY = 1e-10
_TAPER = np.hanning(_FFT + 1)[:-1]


def _mel_filters() -> np.ndarray:
    """(FFT bins, BANDS). The scale is linear up to 15 mel at 1 kHz, and logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, BANDS + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) * log_step))
    hz = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
    triangles = [np.interp(hz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.transpose(triangles) * 2 / (edges[2:] - edges[:-2])


_FILTERS = _mel_filters()
_DCT = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(COEFFICIENTS)))
_DCT /= np.linalg.norm(_DCT, axis=0)


def mel_power(audio: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(centres, BANDS) around those samples."""
    spectrum = np.fft.rfft(centred_windows(audio, centres, _FFT) * _TAPER)
    return (spectrum.real**2 + spectrum.imag**2) @ _FILTERS


def log_mel(power: np.ndarray) -> np.ndarray:
    return np.log(power + _TINY)


def mfcc(power: np.ndarray, peak: float) -> np.ndarray:
    """(frames, COEFFICIENTS). `peak` is the recording's highest mel power."""
    return 10 * np.log10(np.maximum(power, max(peak * _RANGE, _TINY))) @ _DCT
