"""When a face blinks."""

from random import Random

import numpy as np

from cospeech.perform.layers.expression.controls import BLINK
from cospeech.perform.layers.expression.plan import Plan
from cospeech_client.wire import FPS

# Seconds between blinks. They are dealt like a shuffled pack of cards, so that the rhythm is
# irregular and yet no minute has too few or too many.
_INTERVALS = (1.1, 1.6, 2.2, 2.9, 3.7, 4.6, 5.8, 7.7)
_SINGLE = np.array(
    [0.45, 1, 0.92, 0.64, 0.36, 0.16, 0.05, 0], np.float32
)  # the lids, frame by frame
_DOUBLE = np.concatenate([_SINGLE, [0], _SINGLE])
_DOUBLE_CHANCE = 0.08
_LEAST_GAP = 24  # frames from one blink's start to the next's, but for a double


class Blinks:
    def __init__(self, plan: Plan, random: Random, frame: int) -> None:
        self._plan, self._random = plan, random
        self._pack: list[float] = []
        self._last = frame  # when the last blink began
        self._due = frame + random.randint(_LEAST_GAP, 3 * FPS)
        self.allowed = True
        plan.at(self._due, self._blink)

    def invite(self, frame: int, seconds: float) -> None:
        """Blink now, if one is due within this time. Later ones stay put, which keeps the rate."""
        if self._last + _LEAST_GAP <= frame and self._due <= frame + seconds * FPS:
            self._plan.at(frame, self._blink)

    def _blink(self, frame: int) -> None:
        random = self._random
        if self.allowed:
            self._plan.play(BLINK, frame, _DOUBLE if random.random() < _DOUBLE_CHANCE else _SINGLE)
        self._pack = self._pack or random.sample(_INTERVALS, len(_INTERVALS))
        self._due += round(self._pack.pop() * random.uniform(0.85, 1.15) * FPS)
        self._last = frame
        self._plan.at(self._due, self._blink)
