"""When each of one character's gestures begins, lands and lets go, and its weight at each frame.

Nothing here looks at the model's motion or at a later cue, so the result does not depend on how
the frames are divided into steps.
"""

import math
import random
from bisect import insort
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cospeech.gestures.gesture import LEFT, LIMB_JOINTS, RIGHT, Gesture, Manner, Take
from cospeech.gestures.standing import STANDING

MOST_WAITING = 32  # cues; more than this at once are dropped
_MOST_LATE = 6  # frames; a gesture that nobody asked for is dropped rather than land later
_QUEUED_HOLD = 10  # frames for which a gesture shows before a request that waited for it
_EASE_OUT = 16  # frames, after an interruption
_DEGREES_A_FRAME = 12  # the mean speed of a hurried joint; its peak is half as much again
_QUICKEST, _SLOWEST = 7, 40  # frames, for any change of pose
_STYLES = {"calm": -1, "lively": 1}
# The weights have a column for each joint of each limb, and a last one for the trunk. Joints do
# not move as one. Going up, the elbow and the fingers lead, and the hand trails. Coming down, the
# upper arm drops first. Both keep the arm from swinging through the air straight, like a salute.
_RISE_DELAY = np.array([*[1, 1, 0, 1, *[0.3] * (LIMB_JOINTS - 4)] * 2, 0.5])
_FALL_DELAY = np.array([*[0, 0, 0.7, 1, *[1] * (LIMB_JOINTS - 4)] * 2, 0.3])
_STAGGER = 3  # frames from the first joint to the last, when there is time


@dataclass(eq=False)
class Order:
    """A cue that has not begun."""

    gesture: Gesture
    start: int  # the first frame that may move for it
    stroke: int  # the frame where it should land
    asked: bool
    manner: Manner


@dataclass(eq=False)
class Play:
    """A gesture under way. All times are the character's frame numbers."""

    name: str
    take: Take
    begin: int
    stroke: int
    release: int  # where it starts to let go
    weights: np.ndarray  # (frames from `begin`, columns)
    lands: bool = True  # False once it is interrupted before its stroke

    @property
    def end(self) -> int:
        return self.begin + len(self.weights)

    def fade(self, frame: int, rise: np.ndarray, held: np.ndarray | bool = False) -> None:
        """From `frame` on, make room for something whose weights rise to 1 as `rise` does.

        The `held` columns do not retract meanwhile, so they go straight to the new pose.
        """
        first = frame - self.begin
        fading = np.zeros_like(rise)
        left = self.weights[first : first + len(rise)]
        fading[: len(left)] = left
        if self.stroke < frame <= self.release:
            fading = np.where(held, self.weights[first - 1], fading)
        self.weights = np.concatenate([self.weights[:first], fading * (1 - rise)])
        self.release = min(self.release, frame)


def draw_manner(
    seed: int, name: str, stroke: int, style: dict[str, float], intensity: float
) -> Manner:
    """The same arguments always give the same manner."""
    draw = random.Random(f"{seed} {name} {stroke}").uniform
    energy = sum(_STYLES.get(style_name, 0) * weight for style_name, weight in style.items())
    size = 1 + 0.12 * energy + 0.2 * (intensity - 1) + draw(-0.1, 0.1)
    tempo = 1 + 0.08 * energy + 0.06 * (intensity - 1) + draw(-0.08, 0.08)
    return Manner(
        LEFT if draw(0, 1) < 0.3 else RIGHT,
        min(max(size, 0.72), 1.3),
        min(max(tempo, 0.8), 1.15),
        draw(0.75, 1.35),
        tuple(draw(-0.015, 0.015) for _ in range(6)),
    )


@dataclass(frozen=True, eq=False)
class _Plan:
    """The timing of the next order."""

    take: Take
    begin: int
    stroke: int
    rise: np.ndarray  # (frames, columns) its weights until it has taken over


@dataclass(eq=False)
class Player:
    """All that is remembered of one character's gestures."""

    waiting: list[Order] = field(default_factory=list)  # in order of stroke
    plays: list[Play] = field(default_factory=list)  # in order of beginning
    _next: _Plan | None = None  # for the first of `waiting`
    _now: int = 0  # the frame at which that order became the first

    def has_room(self, frame: int) -> bool:
        """Whether another order may wait at `frame`."""
        self.advance(frame)
        return len(self.waiting) < MOST_WAITING

    def add(self, order: Order) -> None:
        """Orders come in order of `start`."""
        self.advance(order.start)
        insort(self.waiting, order, key=lambda waiting: waiting.stroke)
        if self.waiting[0] is order:
            self._next, self._now = None, order.start

    def interrupt(self, frame: int) -> None:
        self.waiting.clear()
        self._next = None
        for play in self.plays:
            play.lands = play.lands and play.stroke < frame
            if frame < play.end:
                play.fade(frame, _ramp(_EASE_OUT, _STAGGER, falling=True))

    def advance(self, frame: int) -> None:
        """Begin each waiting order whose time comes before `frame`."""
        while self.waiting and self._now < frame:
            plan = self._next = self._next or self._plan(self.waiting[0])
            if plan.begin >= frame:
                return
            order = self.waiting.pop(0)
            self._next, self._now = None, plan.begin
            if order.asked or plan.stroke - order.stroke <= _MOST_LATE:
                self._begin(order.gesture.name, plan)

    def forget(self, frame: int) -> None:
        """Drop the plays that are over by `frame`."""
        self.plays = [play for play in self.plays if play.end > frame]

    def _plan(self, order: Order) -> _Plan:
        earliest = max(self._now, order.start)
        running = [play for play in self.plays if play.end > earliest]
        raised = [play for play in running if any(play.take.grip)]
        manner = order.manner._replace(side=raised[-1].take.side) if raised else order.manner
        take = order.gesture.take(manner)
        requested = order.stroke <= order.start
        for play in running:
            if play.lands and play.stroke >= earliest:
                shown = min(play.stroke + _QUEUED_HOLD, play.release) if requested else 0
                earliest = max(play.stroke + 1, shown)

        needed = _frames_needed(take, running, earliest)
        # A request has no word to be in time for, so it can afford a part of its wind-up.
        unhurried = _STAGGER + min(take.stroke // 2, 4) if requested else 0
        stroke = max(order.stroke, earliest + needed + unhurried - 1)
        begin = min(stroke + 1 - needed, stroke + 3 - take.stroke - max(take.prepare, needed))
        if running and running[-1].release >= earliest:
            # Let the last gesture finish if there is time, but never let it start to retract.
            begin = min(running[-1].release, stroke + 1 - needed - _STAGGER)
        begin = max(begin, earliest)
        # The rise overlaps the wind-up a little, so that the hand does not stop between the two.
        available = stroke + 1 - begin
        frames = min(max(available - take.stroke + 2, needed + _STAGGER), available)
        return _Plan(take, begin, stroke, _ramp(frames, min(frames - needed, _STAGGER)))

    def _begin(self, name: str, plan: _Plan) -> None:
        take, begin = plan.take, plan.begin
        grip = np.append(np.repeat(take.grip, LIMB_JOINTS), 1)
        retract = max(take.retract, _frames_between(take.limbs[-1], STANDING, take) + _STAGGER)
        fall = _ramp(retract, _STAGGER, falling=True)
        for play in self.plays:
            # A nod or a shake leaves the hands to finish what they are doing.
            if play.end > begin and (any(take.grip) or not any(play.take.grip)):
                rise = np.ones((max(len(plan.rise), _EASE_OUT), len(grip)))
                rise[: len(plan.rise)] = plan.rise
                leaving = _ramp(len(rise), _STAGGER, falling=True)
                play.fade(begin, np.where(grip > 0, rise, leaving), grip > 0)
        release = plan.stroke + len(take.trunk) - take.stroke
        hold = np.ones((release - begin - len(plan.rise), len(grip)))
        weights = np.concatenate([plan.rise, hold, 1 - fall]) * grip
        self.plays.append(Play(name, take, begin, plan.stroke, release, weights))


def _frames_needed(take: Take, running: list[Play], frame: int) -> int:
    """The fewest frames in which a person could get to the stroke from what is under way."""
    poses = take.limbs[[max(take.stroke - 4, 0), take.stroke], None]
    sources = [np.stack([STANDING, STANDING])]
    for play in running:
        if any(play.take.grip):
            first = min(max(frame - play.stroke + play.take.stroke, 0), len(play.take.limbs) - 1)
            holding = np.array(play.take.grip)[:, None, None] > 0
            if play.lands and frame <= play.release:
                sources = [np.where(holding, play.take.limbs[first], pose) for pose in sources]
            sources += [np.where(holding, play.take.limbs[i], sources[0]) for i in (first, -1)]
    return _frames_between(poses, np.stack(sources), take)


def _frames_between(limbs: np.ndarray, others: np.ndarray, take: Take) -> int:
    """For the arm joint that turns the most, of the limbs that `take` uses."""
    cosines = np.vecdot(limbs[..., :4, :], others[..., :4, :])[..., np.array(take.grip) > 0, :]
    degrees = 2 * math.degrees(math.acos(max(cosines.min(initial=1), -1)))
    return min(max(math.ceil(degrees / _DEGREES_A_FRAME) + 1, _QUICKEST), _SLOWEST)


@lru_cache(maxsize=256)
def _ramp(frames: int, stagger: int, falling: bool = False) -> np.ndarray:
    """(frames, columns) from just over 0 to 1, with the joints up to `stagger` frames apart."""
    delays = stagger * (_FALL_DELAY if falling else _RISE_DELAY)
    phase = ((np.arange(1, frames + 1)[:, None] - delays) / (frames - stagger)).clip(0, 1)
    return phase * phase * (3 - 2 * phase)
