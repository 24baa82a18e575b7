"""One face's near future: curves for its controls, and decisions that it has still to make.

A decision rewrites the curves from its own frame on. Decisions are made in frame order, so the
curves are the same however the frames are divided into steps, and most frames need no work at all.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

Decision = Callable[[int], None]  # It is given the frame at which it is made.
LONGEST_CURVE = 60  # frames
_SPARE = 60  # frames, so that short steps seldom have to move the curves along


class Plan:
    def __init__(self, start_values: np.ndarray) -> None:
        self._curves = start_values[None]  # (frames, controls); the last row holds from then on
        self._first = -1  # the frame of the first row
        self._agenda: dict[Decision, int] = {}
        self._next_due = math.inf  # No decision is due before this frame.

    def open(self, first: int, end: int) -> None:
        """Make room for decisions in these frames. Of the past, only the last frame is kept."""
        if end + LONGEST_CURVE >= self._first + len(self._curves):
            frames = np.arange(first - 1, end + LONGEST_CURVE + _SPARE)
            self._curves = self._curves.take(frames - self._first, 0, mode="clip")
            self._first = first - 1

    def curves(self, first: int, end: int) -> np.ndarray:
        """(frames, controls)"""
        return self._curves[first - self._first : end - self._first]

    def ease(self, controls: int | slice, frame: int, goal: ArrayLike, frames: int) -> None:
        """From `frame`, go to `goal` in this many frames and stay there."""
        columns = slice(controls, controls + 1) if isinstance(controls, int) else controls
        row, curves = frame - self._first, self._curves[:, columns]
        curves[row:] = goal
        curves[row : row + frames] += (curves[row - 1] - curves[-1]) * _easing(frames)

    def play(self, control: int, frame: int, curve: np.ndarray) -> None:
        """From `frame`, follow a curve that ends at 0, wherever it is above what was planned."""
        planned = self._curves[frame - self._first :][: len(curve), control]
        np.maximum(planned, curve, out=planned)

    def at(self, frame: int, decision: Decision) -> None:
        """If the decision was due at another frame, it is moved."""
        self._agenda[decision] = frame
        self._next_due = min(self._next_due, frame)

    def cancel(self, decision: Decision) -> None:
        self._agenda.pop(decision, None)

    def decide_before(self, end: int) -> None:
        while self._next_due < end:
            decision = min(self._agenda, key=self._agenda.__getitem__)
            if self._agenda[decision] < end:
                decision(self._agenda.pop(decision))
            self._next_due = min(self._agenda.values(), default=math.inf)


@cache
def _easing(frames: int) -> np.ndarray:
    """(frames, 1) the share of the way that is left, which ends at 0."""
    return (1 + np.cos(np.linspace(0, np.pi, frames + 1, dtype=np.float32)))[1:, None] / 2
