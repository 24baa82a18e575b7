"""The expression that goes with each gesture."""

from functools import cache

import numpy as np

from cospeech.errors import UserError
from cospeech.face.expressions import EXPRESSIONS, FOR_GESTURE
from cospeech.gestures import Library
from cospeech.gestures.gesture import Manner
from cospeech.perform.layer import GestureCue
from cospeech.perform.layers.expression.controls import CHUCKLE, GESTURE
from cospeech.perform.layers.expression.plan import Decision, Plan

# All times are in frames.
_RISE, _RISE_AT_STROKE, _FADE, _DROP = 12, 5, 20, 8
_PATIENCE = 30  # for a stroke that comes late, or never because its gesture gave way to another
_LAUGH = np.arange(40)
# The jaw in a laugh: it opens, shakes about four times a second, and shuts.
_CHUCKLE = np.interp(_LAUGH, [-1, 4, 22, 39], [0, 1, 0.8, 0]) * (0.8 - 0.2 * np.cos(0.8 * _LAUGH))


class Repertoire:
    """What all faces know of a library's gestures."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.expressions = {
            name: each.face or FOR_GESTURE.get(name) for name, each in library.items()
        }
        for name, expression in self.expressions.items():
            if expression and expression not in EXPRESSIONS:
                raise UserError(
                    f"the gesture {name} asks for the face {expression!r}; "
                    f"choose from {', '.join(EXPRESSIONS)}"
                )
        self.hold = cache(self._hold)

    def _hold(self, name: str) -> int:
        """The frames from a gesture's stroke until it lets go."""
        take = self._library[name].take(Manner())
        return len(take.trunk) - take.stroke


class GestureFaces:
    """An expression starts to rise on its gesture's cue, and is then timed by the real stroke."""

    def __init__(self, plan: Plan, repertoire: Repertoire) -> None:
        self._plan, self._repertoire = plan, repertoire
        self._coming: list[Decision] = []
        self._busy_until = 0  # Before this frame, an earlier gesture has yet to land.
        self.strength = 1.0

    def cue(self, cue: GestureCue, frame: int) -> None:
        def prepare(frame: int) -> None:
            self._coming.remove(prepare)
            if frame >= self._busy_until:
                self._busy_until = frame + _RISE + _PATIENCE
                self._show(cue.name, frame, _RISE, self._busy_until)

        self._coming.append(prepare)
        self._plan.at(max(cue.stroke - _RISE, frame), prepare)

    def stroke(self, name: str, frame: int) -> None:
        self._busy_until = 0
        if expression := self._repertoire.expressions.get(name):
            self._show(name, frame, _RISE_AT_STROKE, frame + self._repertoire.hold(name))
            if chuckle := EXPRESSIONS[expression].chuckle:
                self._plan.play(CHUCKLE, frame, self.strength * chuckle * _CHUCKLE)

    def drop(self, frame: int) -> None:
        while self._coming:
            self._plan.cancel(self._coming.pop())
        self._busy_until = 0
        self._plan.cancel(self._fade)
        self._plan.ease(GESTURE, frame, 0, _DROP)
        self._plan.ease(CHUCKLE, frame, 0, _DROP)

    def _show(self, gesture: str, frame: int, rise: int, until: int) -> None:
        if expression := self._repertoire.expressions.get(gesture):
            weights = [self.strength * (name == expression) for name in EXPRESSIONS]
            leaves_listener = self.strength > 0 and EXPRESSIONS[expression].eyes is not None
            self._plan.ease(GESTURE, frame, [*weights, leaves_listener], rise)
            self._plan.at(until, self._fade)

    def _fade(self, frame: int) -> None:
        self._plan.ease(GESTURE, frame, 0, _FADE)
