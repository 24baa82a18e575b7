"""When the brows rise: on strong accents, and on questions."""

import math
from collections.abc import Sequence
from random import Random
from statistics import median

import numpy as np

from cospeech.perform.layers.expression.controls import ACCENT, QUESTION
from cospeech.perform.layers.expression.plan import Plan

STRONG_STRESS = 0.7
PITCH_FRAMES = 24  # before a pause, in which a final rise is looked for
_ACCENT_GAP = 40  # frames; brows that rise on every strong accent look mechanical
_FLASH = np.array(
    [0.25, 0.65, 0.92, 1, 1, 0.95, 0.85, 0.7, 0.54, 0.38, 0.24, 0.13, 0.05, 0], np.float32
)
_QUESTION_HOLD = 24  # frames after the question, while it waits for the answer
_HIGH_ENDING, _LEAST_RISE = 0.15, 0.3  # octaves


class Brows:
    def __init__(self, plan: Plan, random: Random) -> None:
        self._plan, self._random = plan, random
        self._next_accent = -math.inf  # the first frame that may have one
        self.strength = 1.0

    def accent(self, frame: int) -> None:
        if frame >= self._next_accent:
            self._next_accent = frame + _ACCENT_GAP
            self._plan.play(ACCENT, frame, self.strength * self._random.uniform(0.7, 1.1) * _FLASH)

    def question(self, frame: int, end: int) -> None:
        """For a question that ends at the frame `end`."""
        self._plan.ease(QUESTION, frame, self.strength, 6)
        self._plan.at(end + _QUESTION_HOLD, self.lower)
        self._next_accent = end + _QUESTION_HOLD

    def lower(self, frame: int) -> None:
        self._plan.cancel(self.lower)
        self._plan.ease(QUESTION, frame, 0, 14)


def ends_in_a_rise(pitches: Sequence[float]) -> bool:
    """Of a phrase's last frames, in octaves above the speaker's usual pitch, or 0 for none."""
    voiced = [pitch for pitch in pitches if pitch][-14:]
    if len(voiced) < 8:
        return False
    # Medians pass over the single frames that a pitch tracker misreads.
    last = median(voiced[-5:])
    lowest = min(median(voiced[at : at + 3]) for at in range(len(voiced) - 4))
    return last > _HIGH_ENDING and last - lowest > _LEAST_RISE
