"""Stand-ins for the levels that the authors measure over a whole recording."""

from collections import deque
from typing import NamedTuple

import numpy as np

_MEMORY = 15  # blocks: a minute of speech, about one GENEA take


class Levels(NamedTuple):
    variance: float
    amplitude: float  # this and the rest are peaks
    mel_power: float
    high_frequency_content: float


_ORDINARY_SPEECH = Levels(0.06**2, 0.5, 1e3, 1e5)  # until the first speech


class RunningLevels:
    """Only speech is remembered, so room noise stays quiet however long a pause lasts."""

    def __init__(self) -> None:
        self._speech: deque[Levels] = deque(maxlen=_MEMORY)

    def update(self, block: Levels, is_speech: bool) -> Levels:
        """The levels to measure this block against."""
        if is_speech:
            self._speech.append(block)
        known = np.array(self._speech or [_ORDINARY_SPEECH])
        peaks = np.maximum(known.max(0), block)[1:]
        return Levels(float(known[:, 0].mean()), *peaks.tolist())
