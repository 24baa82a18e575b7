"""How one agent's face answers what happens in a conversation."""

import math
from random import Random

from cospeech.perform.layer import Direction, Point
from cospeech.perform.layers.expression.blinks import Blinks
from cospeech.perform.layers.expression.brows import Brows, ends_in_a_rise, is_punctuated
from cospeech.perform.layers.expression.controls import ATTENTIVE, SPEAKING, START, THINKING
from cospeech.perform.layers.expression.eyes import Eyes
from cospeech.perform.layers.expression.gesture_faces import GestureFaces, Repertoire
from cospeech.perform.layers.expression.plan import Plan
from cospeech.perform.layers.gaze import degrees_between
from cospeech.perform.timeline import Timeline

_PAUSE = 7  # frames of silence that end a phrase
_TURN_PAUSE = 24  # and that end a turn
_LARGE_SHIFT = 20  # degrees between two targets, which tends to bring a blink


class Behaviour:
    """Each method is told the frame at which something happened."""

    def __init__(
        self, seed: int, frame: int, repertoire: Repertoire, timeline: Timeline | None
    ) -> None:
        self.plan = plan = Plan(START)
        random = Random(f"{seed} face")
        self._blinks = Blinks(plan, random, frame)
        self.eyes = Eyes(plan, random, frame, self._blinks, timeline)
        self._brows = Brows(plan, random)
        self.gestures = GestureFaces(plan, repertoire)
        self._timeline = timeline
        self._look: Point | None = None
        self._settling = self._known_ahead = False
        self._silent_since = -math.inf
        self._last_pitches: list[float] = []
        self._cut_off = False

    def direct(self, direction: Direction, frame: int) -> None:
        """Take in a direction that has changed."""
        self._known_ahead, self.eyes.quiet_from = direction.known_ahead, direction.quiet_from
        strength = min(direction.intensity, (1 + direction.intensity) / 2)
        self._brows.strength = 0 if direction.settling else strength
        # A gesture that is asked for is still made at intensity 0, so it keeps most of its face.
        self.gestures.strength = 0 if direction.settling else 0.6 + 0.4 * strength

        thinking = direction.thinking and not direction.settling
        if thinking != self.eyes.thinking:
            self.eyes.think(frame, thinking)
            self.plan.ease(THINKING, frame, thinking * self.gestures.strength, 12)
        if direction.look != self._look:
            if degrees_between(self._look, direction.look) > _LARGE_SHIFT:
                self._blinks.invite(frame, 4)
                self.eyes.come_back(frame)
            self._look = direction.look
        if direction.settling != self._settling:
            self._settling = direction.settling
            self._blinks.allowed, self.eyes.restlessness = not direction.settling, 1
            if direction.settling:
                self._stop_attending(frame)
                self.eyes.keep_still(frame)
                self.interrupt(frame)

    def interrupt(self, frame: int) -> None:
        self.gestures.drop(frame)
        self._brows.lower(frame)
        self.eyes.come_back(frame)
        self._cut_off = True  # Speech that is cut off asks no question.

    def start_voice(self, frame: int) -> None:
        self.plan.cancel(self._pause)
        self._cut_off = False
        if (silence := frame - self._silent_since) > _PAUSE:
            self.plan.ease(SPEAKING, frame, 1, 2)
            if not self._settling:
                self.eyes.start_speech(frame, silence >= _TURN_PAUSE, self._known_ahead)

    def end_voice(self, pitches: list[float], frame: int) -> None:
        self._silent_since, self._last_pitches = frame, pitches
        self.plan.at(frame + _PAUSE, self._pause)

    def accent(self, frame: int) -> None:
        self._brows.accent(frame)

    def question(self, end: int, frame: int) -> None:
        if not self._settling:
            self._brows.question(frame, end)

    def start_partner(self, frame: int) -> None:
        self.plan.cancel(self._stop_attending)
        if not self._settling:
            self.plan.ease(ATTENTIVE, frame, self._brows.strength, 14)
            self.eyes.restlessness = 0.6
            self.eyes.come_back(frame)

    def end_partner(self, frame: int) -> None:
        if not self._settling:
            self.plan.at(frame + _TURN_PAUSE, self._stop_attending)
            self._blinks.invite(frame, 0.7)

    def _stop_attending(self, frame: int) -> None:
        self.plan.cancel(self._stop_attending)
        self.plan.ease(ATTENTIVE, frame, 0, 20)
        self.eyes.restlessness = 1

    def _pause(self, frame: int) -> None:
        self.plan.ease(SPEAKING, frame, 0, 5)
        self.eyes.come_back(frame)
        self._blinks.invite(frame, 1.5)
        end = frame - _PAUSE
        written = self._timeline and is_punctuated(self._timeline, end - _PAUSE)
        if not (self._cut_off or written) and ends_in_a_rise(self._last_pitches):
            self.question(end, frame)
