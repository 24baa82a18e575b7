"""When each of one character's gestures begins, lands and lets go, and its weight at each frame.

Nothing here looks at the model's motion or at a later cue, so the result does not depend on how
the frames are divided into steps.
"""

import math
import random
from bisect import insort
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from cospeech.gestures.gesture import LEFT, LIMB_JOINTS, LIMBS, RIGHT, Gesture, Manner, Take
from cospeech.gestures.standing import STANDING
from cospeech.pose.humanoid import JOINT

MOST_WAITING = 32  # cues; more than this at once are dropped
_MOST_LATE = 6  # frames; one that nobody asked for gives way if another would delay it more
_QUEUED_HOLD = 10  # frames for which a gesture shows before a request that waited for it
_EASE_OUT = 14  # the fewest frames in which a gesture that is cut short lets go
_DEGREES_A_FRAME = 12  # the mean speed of a hurried joint; its peak is half as much again
_QUICKEST, _SLOWEST = 7, 40  # frames, for any change of an arm's pose
_HEAD_START = 4  # frames to the first pose of a gesture that uses no arm
_STYLES = {"calm": -1, "lively": 1}
# The weights have a column for each joint of each limb, and a last one for the trunk. Joints do
# not move as one. Going up, the elbow and the fingers lead, and the hand trails. Coming down, the
# upper arm drops first. Both keep the arm from swinging through the air straight, like a salute.
_DELAYS = {  # of the collar bone, upper arm, forearm, hand and fingers, and then of the trunk
    "rise": (1, 1, 0, 1, 0.3, 0.5),
    "fingers last": (0, 0, 0, 0, 1, 0),
    "fingers first": (1, 1, 1, 1, 0, 1),
    "fall": (0, 0, 0.7, 1, 1, 0.3),
}
_MIDDLE, _RING = (JOINT[f"left{name}Proximal"] - LIMBS[LEFT, 0] for name in ("Middle", "Ring"))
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
    ease_out: int  # frames that it takes to let go, if it is cut short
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
        fading = fading * (1 - rise)
        self.weights = np.concatenate([self.weights[:first], fading[fading.any(1)]])
        self.release = min(self.release, frame)
        # An arm that goes full circle, as in some clips, cannot be blended on the far side of the
        # circle, where its rotation changes sign. It stops where it is instead.
        limbs, shown = self.take.limbs, max(frame - 1 - self.stroke + self.take.stroke, 0)
        if (np.vecdot(limbs[shown:-1], limbs[shown + 1 :]) < 0).any():
            self.take = replace(self.take, limbs=limbs[np.arange(len(limbs)).clip(max=shown)])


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
                play.fade(frame, _fall(play.take, play.ease_out))

    def advance(self, frame: int) -> None:
        """Begin each waiting order whose time comes before `frame`."""
        while self.waiting and self._now < frame:
            plan = self._next = self._next or self._plan(self.waiting[0])
            if plan.begin >= frame:
                return
            order = self.waiting.pop(0)
            self._next, self._now = None, plan.begin
            alone = all(play.end <= plan.begin for play in self.plays)
            if order.asked or alone or plan.stroke - order.stroke <= _MOST_LATE:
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
        unhurried = _STAGGER + min(take.stroke, 4) if any(take.grip) else take.stroke
        stroke = max(order.stroke, earliest + needed + requested * unhurried - 1)
        begin = min(stroke + 1 - needed, stroke + 1 - take.stroke - max(take.prepare, needed))
        if running and running[-1].release >= earliest:
            # Let the last gesture finish if there is time, but never let it start to retract.
            begin = min(running[-1].release, stroke + 1 - needed - _STAGGER)
        begin = max(begin, earliest)
        # The rise overlaps the wind-up, so that the hand does not stop between the two.
        available = stroke + 1 - begin
        stagger, early = (_STAGGER, take.stroke // 3) if any(take.grip) else (0, take.stroke)
        frames = min(max(available - early, needed + stagger), available)
        rise = _ramp(frames, min(frames - needed, stagger), "rise")
        if _shows_two_fingers(take):  # which is an insult until the palm has turned to the front
            rise = np.minimum(rise, _ramp(frames, frames - _QUICKEST, "fingers last"))
        return _Plan(take, begin, stroke, rise)

    def _begin(self, name: str, plan: _Plan) -> None:
        take, begin = plan.take, plan.begin
        limbs = np.outer(take.grip, np.ones(LIMB_JOINTS))
        limbs[:, 4:] = limbs[:, 4:] > 0  # the fingers are taken whole, or a pinch would not close
        grip = np.append(limbs, 1)
        ease_out = max(_frames_between(take.limbs[::4], STANDING, take) + _STAGGER, _EASE_OUT)
        ease_out += take.slack
        retract = max(take.retract, _frames_between(take.limbs[-1], STANDING, take) + _STAGGER)
        fall = _fall(take, retract)
        taken = np.append(grip[:-1] > 0, False)  # turns of the trunk add up, so it is never taken
        for play in self.plays:
            # A nod or a shake leaves the hands to finish, unless one is at the head.
            at_head = play.take.anchored and play.take.anchored.target is None
            if play.end > begin and (any(take.grip) or not any(play.take.grip) or at_head):
                leaving = _fall(play.take, play.ease_out)
                handover = np.ones((max(len(plan.rise), len(leaving)), len(grip)))
                handover[: len(plan.rise), taken] = plan.rise[:, taken]
                handover[: len(leaving), ~taken] = leaving[:, ~taken]
                play.fade(begin, handover, taken)
        release = plan.stroke + len(take.trunk) - take.stroke
        hold = np.ones((release - begin - len(plan.rise), len(grip)))
        weights = np.concatenate([plan.rise, hold, 1 - fall]) * grip
        self.plays.append(Play(name, take, begin, plan.stroke, release, weights, ease_out))


def _shows_two_fingers(take: Take) -> bool:
    middle, ring = take.limbs[take.stroke, take.side, [_MIDDLE, _RING], 3]  # 1 when straight
    return bool(middle > 0.95 and ring < 0.9)


def _fall(take: Take, frames: int) -> np.ndarray:
    """(frames, columns) the share that it has let go of."""
    fall = _ramp(frames, _STAGGER, "fall")
    if _shows_two_fingers(take):  # they relax before the palm turns away
        return np.maximum(fall, _ramp(frames, frames - _QUICKEST, "fingers first"))
    return fall


def _frames_needed(take: Take, running: list[Play], frame: int) -> int:
    """The fewest frames in which a person could get to the stroke from what is under way."""
    if not any(take.grip):
        return _HEAD_START
    poses = take.limbs[[max(take.stroke - 4, 0), take.stroke], None]
    sources = [np.stack([STANDING, STANDING])]
    for play in running:
        if any(play.take.grip):
            first = min(max(frame - play.stroke + play.take.stroke, 0), len(play.take.limbs) - 1)
            holding = np.array(play.take.grip)[:, None, None] > 0
            if play.lands and frame <= play.release:
                sources = [np.where(holding, play.take.limbs[first], pose) for pose in sources]
            sources += [np.where(holding, play.take.limbs[i], sources[0]) for i in (first, -1)]
    # An anchored arm moves as it takes over or lets go, which adds to the speed of the change.
    extra = 3 * any(other.anchored for other in [take, *(play.take for play in running)])
    extra += max(other.slack for other in [take, *(play.take for play in running)])
    return _frames_between(poses, np.stack(sources), take) + extra


def _frames_between(limbs: np.ndarray, others: np.ndarray, take: Take) -> int:
    """For the arm joint that turns the most, of the limbs that `take` uses."""
    cosines = np.vecdot(limbs[..., :4, :], others[..., :4, :])[..., np.array(take.grip) > 0, :]
    degrees = 2 * math.degrees(math.acos(max(cosines.min(initial=1), -1)))
    return min(max(math.ceil(degrees / _DEGREES_A_FRAME) + 1, _QUICKEST), _SLOWEST)


@lru_cache(maxsize=256)
def _ramp(frames: int, stagger: int, order: str) -> np.ndarray:
    """(frames, columns) from just over 0 to 1, with the joints up to `stagger` frames apart."""
    *arm, fingers, trunk = _DELAYS[order]
    delays = stagger * np.array([*arm, *[fingers] * (LIMB_JOINTS - len(arm))] * 2 + [trunk])
    phase = ((np.arange(1, frames + 1)[:, None] - delays) / (frames - stagger)).clip(0, 1)
    return phase * phase * (3 - 2 * phase)
