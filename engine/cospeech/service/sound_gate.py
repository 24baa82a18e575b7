"""Keep silence and steady noise from the recogniser, which can follow only a few agents at once."""

from collections import deque

import numpy as np

from cospeech.speech.features import SAMPLE_RATE

_SLICE = 480  # samples in which a level is measured: 30 ms
_ABOVE_NOISE = 10  # the ratio of powers at which a sound stands out
_NOISE_BLOCKS = 16  # about two seconds, over which the quietest slice is taken as the noise
_LEAD_BLOCKS = 2  # passed on from before a sound, so that its first word is whole
_TAIL = 3 * SAMPLE_RATE // 2  # samples passed on after it, which end the recogniser's sentence

Block = tuple[np.ndarray, int]  # samples, and where they end


class SoundGate:
    """It goes by levels alone, because in window mode the model has not heard the audio yet."""

    def __init__(self) -> None:
        self._quietest: deque[float] = deque(maxlen=_NOISE_BLOCKS)
        self._held: deque[Block] = deque(maxlen=_LEAD_BLOCKS + 1)
        self._samples_to_pass = 0

    def let_through(self, samples: np.ndarray, end: int) -> list[Block]:
        # Differences leave out rumble, whose level jumps about as speech does.
        squares = np.diff(samples) ** 2
        powers = [part.mean() for part in np.array_split(squares, max(len(squares) // _SLICE, 1))]
        self._quietest.append(min(powers))
        self._held.append((samples, end))
        if max(powers) > _ABOVE_NOISE * min(self._quietest) + 1e-9:
            self._samples_to_pass = _TAIL
        elif self._samples_to_pass > 0:
            self._samples_to_pass -= len(samples)
        else:
            return []
        blocks = list(self._held)
        self._held.clear()
        return blocks
