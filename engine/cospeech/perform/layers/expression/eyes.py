"""When the eyes leave the listener: small movements, glances in a turn, and thinking."""

import math
from random import Random

from cospeech.perform.layers.expression.blinks import Blinks
from cospeech.perform.layers.expression.controls import GLANCE, SACCADE
from cospeech.perform.layers.expression.plan import Plan
from cospeech.perform.schedule import WINDOW
from cospeech.perform.timeline import Timeline
from cospeech.speech.features import whole_frames
from cospeech_client.wire import FPS

# All times are in frames.
_SHIFT = 3  # for the eyes to reach a new place
_BACK_BEFORE_END = 15  # of a turn whose end is known
_SHORT_TURN = 48
_CHANCE_IN_TURN, _CHANCE_IN_SHORT_TURN, _CHANCE_IN_PHRASE = 0.88, 0.2, 0.4
_TURN_GAP, _PHRASE_GAP = 45, 75  # the least time on the listener, before a glance of each kind
_HEAD_TURN = 14  # from the start of thinking until the head has turned aside
_RECHECK = 6  # A turn's end can become known during a glance, so it is looked up this often.


class Eyes:
    def __init__(
        self, plan: Plan, random: Random, frame: int, blinks: Blinks, timeline: Timeline | None
    ) -> None:
        self._plan, self._random, self._blinks, self._timeline = plan, random, blinks, timeline
        self._side = random.choice((-1, 1))  # People mostly look away to one side.
        self._away = False
        self._back_at = -math.inf  # when the last glance ended, or when this one will
        self.thinking = False
        self.quiet_from: int | None = None  # as in `Direction`
        # While it thinks: for each frame of the step, how far the listener is to the face's left.
        self.listener_leftness: dict[int, float] = {}
        self.restlessness = 1.0  # scales the small movements
        plan.at(frame + random.randint(8, 30), self._saccade)

    def think(self, frame: int, thinking: bool) -> None:
        self.thinking = thinking
        if thinking:
            self._plan.cancel(self._end_glance)
            self._look_away(frame, self._random.uniform(-4, 4), 14)
            self._plan.at(frame + _HEAD_TURN, self._ponder)
        else:
            self._plan.cancel(self._ponder)
            self._back_at = frame + 8  # An answer that starts by then carries on looking away.
            self._plan.at(frame, self._end_glance)

    def start_speech(self, frame: int, new_turn: bool, known_ahead: bool) -> None:
        """Perhaps glance away, as people do while they find their words."""
        left = self._turn_end(frame) - frame
        if known_ahead and self._timeline and not self._timeline.passages:
            # A window is made before its end only when the clip is shorter than one.
            clip = whole_frames(self._timeline.samples)
            left = min(left, clip - frame) if clip < WINDOW.hop else left
        chance, gap = (_CHANCE_IN_TURN, _TURN_GAP) if new_turn else (_CHANCE_IN_PHRASE, _PHRASE_GAP)
        if left < _SHORT_TURN:
            chance = _CHANCE_IN_SHORT_TURN * new_turn
        # Clips of one seed would all draw the same here, so their timing is mixed in.
        draw = (self._random.random() + 0.618 * (frame + min(left, _SHORT_TURN))) % 1
        frames = min(self._random.randint(22, 55 if new_turn else 40), left - _BACK_BEFORE_END)
        if self.thinking or frames < 8:
            return
        if not self._away:
            if draw >= chance or frame < self._back_at + gap:
                return
            side = self._side if self._random.random() < 0.75 else -self._side
            self._look_away(
                frame, side * self._random.uniform(12, 19), self._random.choice((-8, -5, -2, 7))
            )
        self._back_at = frame + frames
        self._plan.at(frame, self._end_glance)

    def come_back(self, frame: int) -> None:
        """Return to the listener, unless it is thinking."""
        if self._away and not self.thinking:
            self._away, self._back_at = False, frame
            self._plan.cancel(self._end_glance)
            self._plan.ease(GLANCE, frame, 0, _SHIFT)
            self._blinks.invite(frame, 1)

    def keep_still(self, frame: int) -> None:
        self.restlessness = 0
        self._saccade(frame)
        self.come_back(frame)

    def _turn_end(self, frame: int) -> float:
        """The frame at which the speech in hand ends; infinite if that is not known."""
        if self.quiet_from is not None:
            return self.quiet_from
        if self._timeline and self._timeline.passages and self._timeline.passages[-1].ending:
            end = round(self._timeline.passages[-1].end * FPS)
            if end >= frame:  # An older one is not what is being said now.
                return end
        return math.inf

    def _end_glance(self, frame: int) -> None:
        end = min(self._back_at, self._turn_end(frame) - _BACK_BEFORE_END)
        if frame >= end:
            self.come_back(frame)
        else:
            self._plan.at(int(min(end, frame + _RECHECK)), self._end_glance)

    def _ponder(self, frame: int) -> None:
        """Look further to whichever side the head has turned."""
        side = -1 if self.listener_leftness[frame] > 0 else 1
        self._look_away(
            frame, side * self._random.uniform(16, 24), self._random.choice((14, 12, 9, -10))
        )
        self._plan.at(frame + self._random.randint(40, 90), self._ponder)

    def _look_away(self, frame: int, degrees_left: float, degrees_up: float) -> None:
        self._plan.ease(GLANCE, frame, (degrees_left, degrees_up), _SHIFT)
        self._away = True
        self._blinks.invite(frame, 1)

    def _saccade(self, frame: int) -> None:
        """Jump to another point of the listener's face."""
        draw, size = self._random.uniform, self.restlessness
        self._plan.ease(SACCADE, frame, (size * draw(-2.5, 2.5), size * draw(-1.8, 1)), 2)
        self._plan.at(frame + round(12 + 55 * draw(0, 1) ** 2), self._saccade)
