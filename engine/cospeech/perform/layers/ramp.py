"""A value that eases between 0 and 1, and can turn back on the way without a jerk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Ramp:
    """It speeds up evenly, then slows down evenly, and arrives within `frames` from standstill."""

    frames: int
    value: float | None = None  # None until the first frame, where it starts on its goal
    speed: float = 0.0  # a frame

    def advance(self, goal: bool, count: int) -> list[float]:
        """Its value in each of the next frames."""
        value = float(goal) if self.value is None else self.value
        acceleration = 4 / (self.frames - 1) ** 2
        values: list[float] = []
        while len(values) < count and (value != goal or self.speed):
            # This is the highest speed from which it can still stop at the goal.
            wanted = acceleration * (math.sqrt(0.25 + 2 * abs(goal - value) / acceleration) - 0.5)
            change = (wanted if goal else -wanted) - self.speed
            self.speed += min(max(change, -acceleration), acceleration)
            value += self.speed
            if not 1e-6 < value < 1 - 1e-6:
                value, self.speed = float(round(value)), 0.0
            values.append(value)
        self.value = value
        return values + [value] * (count - len(values))


def advance_all(
    ramps: Sequence[Ramp], goals: Sequence[bool], count: int
) -> tuple[list[int], np.ndarray]:
    """The indices of the ramps that are not at rest at 0, and their (ramps, count) values."""
    moving = [index for index, ramp in enumerate(ramps) if goals[index] or ramp.value != 0]
    return moving, np.array([ramps[index].advance(goals[index], count) for index in moving])


def smooth_step(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start` and 1 from `end` on, with no corner at either. `end` may be the smaller."""
    phase = np.minimum(np.maximum((values - start) / (end - start), 0), 1)
    return phase * phase * (3 - 2 * phase)
