"""Cut audio into analysis windows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def centred_windows(audio: np.ndarray, centres: np.ndarray, size: int) -> np.ndarray:
    """(centres, size), with silence beyond the audio's ends."""
    return sliding_window_view(np.pad(audio, size // 2), size)[centres]
