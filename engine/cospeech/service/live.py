"""Audio that is sent as it is captured."""

import logging
import math

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.service.clock import BACKLOG
from cospeech.service.messages import Audio
from cospeech.speech.features import SAMPLE_RATE
from cospeech_client.wire import FPS

_PATIENCE = 0.2  # seconds that a chunk may be late before its sender counts as silent
_STANDING = 1.0  # seconds that a backlog may last

log = logging.getLogger(__name__)


class LiveInput:
    """Knows whether the sender is still there, and sheds the backlog that a stall leaves.

    Audio sent all at once makes a backlog too, but no more follows it, so it is played in full.
    """

    def __init__(self) -> None:
        self.until = -math.inf  # when to stop waiting for the next chunk
        self._resampler = Resampler(SAMPLE_RATE)
        self._arrived = -math.inf
        self._level_at = -math.inf  # when there last was no backlog
        self._shedding = False

    def accept(self, request: Audio, backlog: float, now: float) -> np.ndarray:
        """The 16 kHz samples to use. `backlog` is the seconds that they would wait their turn."""
        paused = now - self._arrived > _PATIENCE
        self._arrived, self.until = now, now + request.seconds + _PATIENCE
        if paused or backlog < (0.5 / FPS if self._shedding else BACKLOG):
            self._level_at, self._shedding = now, False
        elif now - self._level_at > _STANDING and not self._shedding:
            self._shedding = True
            log.warning("%s's live audio is %.1f s behind; skipping that", request.agent, backlog)
        if self._shedding:
            return np.zeros(0, np.float32)
        if request.rate != self._resampler.rate:
            self._resampler = Resampler(request.rate)
        return self._resampler.convert(request.samples())
