"""A gesture made of key poses, and how each use of it is varied and solved."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from cospeech.gestures import reaching
from cospeech.gestures.gesture import LEFT, LIMB_JOINTS, RIGHT, Anchored, Manner, Point, Take
from cospeech.gestures.gesture_file import GestureFile, Heading, read_gesture_file, read_heading
from cospeech.gestures.sitting import SEATED_HIPS
from cospeech.gestures.standing import STANDING
from cospeech.gestures.tracks import FREE, GOALS, GROWTH, SHAPE, SHRUG, Tracks, sample_tracks
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import unit
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech_client.wire import FPS

_LOOSE_GRIP = 0.93  # a hand in free space keeps the rest of the model's motion, and so stays alive
_SAG = np.array([0, 0.025, 0])  # metres a second by which a held hand sinks, for the first second
_EASY_REACH = 0.46  # metres from the shoulder; a free hand goes at most 0.1 beyond it
_OPENING = 0.5  # see `Take.elbow_give`; it takes a touching hand round the body, not through it
_LISTENER: Point = (0.0, 1.45, 2.0)
_SHOULDER_HEIGHT = 1.43
_SITTING_DOWN = SEATED_HIPS - HUMANOID.offsets[0]  # how far it moves the whole upper body
_HANGING = -0.36  # metres above the chest; a wrist that stays below this hangs by the side
_CHEST = HUMANOID.offsets[: JOINT["upperChest"] + 1].sum(0)
_COLLAR, _COLLAR_BONE = HUMANOID.offsets[[JOINT["leftShoulder"], JOINT["leftUpperArm"]]]
_INDEX_ASIDE = HUMANOID.offsets[JOINT["leftIndexProximal"], 2]
_HEAD = HUMANOID.offsets[[JOINT["neck"], JOINT["head"]]].sum(0)  # from the upper chest
# How each of the trunk's joints shares in the trunk's bend, turn and tilt, and in the head's.
# The hips only bend, since the legs can undo that exactly and leave the feet where they are.
_SHARES = np.zeros((6, 6, 3))
_SHARES[0, :4, 0] = 0.45, 0.25, 0.2, 0.1
_SHARES[1, 1:4, 1] = 0.3, 0.35, 0.35
_SHARES[2, 1:4, 2] = -0.4, -0.35, -0.25
_SHARES[3, 4:, 0] = _SHARES[4, 4:, 1] = 0.4, 0.6
_SHARES[5, 4:, 2] = -0.4, -0.6


class KeyedGesture:
    def __init__(self, name: str, path: Path, file: GestureFile | None = None) -> None:
        """Without `file`, `path` is one of ours and is read on first use."""
        self.name = name
        self._path, self._file = path, file

    @cached_property
    def _heading(self) -> Heading:
        return self._file or read_heading(self._path)

    @cached_property
    def file(self) -> GestureFile:
        return self._file or read_gesture_file(self._path)

    @property
    def description(self) -> str:
        return self._heading.description

    @property
    def triggers(self) -> tuple[str, ...]:
        return self._file.triggers if self._file else ()  # The classifier chooses ours.

    @property
    def face(self) -> str | None:
        return self._file.face if self._file else None  # Ours are listed with the expressions.

    @cached_property
    def _tracks(self) -> Tracks:
        return sample_tracks(self.file)

    def take(self, manner: Manner) -> Take:
        """Until the last lines, the leading hand is a left hand, and comes first."""
        file, tracks = self.file, self._tracks
        if manner.seated:  # Places are worked out for a standing body, so they move instead.
            manner = manner._replace(
                target=_moved(manner.target, -_SITTING_DOWN),
                listener=_moved(manner.listener, -_SITTING_DOWN),
            )
        target = self._target(manner)
        side = self._side(manner, target)
        step = manner.tempo / FPS
        stroke = math.ceil(-tracks.start / step)
        after = math.ceil((tracks.end + file.hold * manner.linger) / step)
        times = np.arange(-stroke, after + 1) * step
        body = tracks.at(tracks.body, times) * manner.size
        seen = None
        if target:
            flip, listener = reaching.FLIP[side], manner.listener or _LISTENER
            seen = _face(body, flip * target, flip * listener, file.anchor)

        limbs = np.zeros((len(times), 2, LIMB_JOINTS, 4))
        anchored = None
        # An arm that would only hang, as in a bow, stays on the thigh of a seated character.
        hangs = manner.seated and (tracks.hands[..., 1].max(0) < _HANGING).all()
        if any(tracks.used) and not hangs:
            goals = self._pose_limbs(limbs[:, : 1 + tracks.used[1]], times, manner, seen)
            if file.anchor != "chest":
                anchored = Anchored(side, goals, _moved(target, manner.seated * _SITTING_DOWN))
        folding = _folding(limbs) * (times / 0.4).clip(0, 1)[:, None]
        give = np.where(tracks.touches, _OPENING * (file.anchor == "chest"), folding)
        exact = any(tracks.touches) or file.anchor != "chest"
        grip = [(used and not hangs) * (1.0 if exact else _LOOSE_GRIP) for used in tracks.used]
        trunk = np.sin(body @ _SHARES.reshape(6, -1) / 2).reshape(-1, 6, 3)
        if side == RIGHT:
            trunk, limbs, grip, give = (
                trunk * (1, -1, -1),
                limbs[:, ::-1],
                grip[::-1],
                give[:, ::-1],
            )
        prepare, retract = round(file.prepare / step), round(file.retract / step)
        return Take(stroke, prepare, retract, trunk, limbs, grip, side, anchored, give)

    def _pose_limbs(
        self, limbs: np.ndarray, times: np.ndarray, manner: Manner, seen: np.ndarray | None
    ) -> np.ndarray:
        """Fill (frames, hands, limb joints, 4), for a head at rest and a target at `seen`.

        Returns the leading hand's goals, from its anchor.
        """
        tracks, count = self._tracks, limbs.shape[1]
        hands = tracks.at(tracks.hands[:, :count], times)
        goals = np.empty((len(times), count, 5, 3))
        goals[:, :, reaching.SHOULDER] = _COLLAR + _COLLAR_BONE
        goals[:, :, reaching.WRIST :] = hands[..., GOALS].reshape(-1, count, 4, 3)
        wrists = goals[:, :, reaching.WRIST]
        if seen is None:
            shift = np.reshape(manner.shift, (2, 3))[:count]
            shift = shift - (times - tracks.end).clip(0, 1)[:, None, None] * _SAG
            wrists += (manner.size - 1) * hands[..., GROWTH] + hands[..., FREE, None] * shift
            if self.file.anchor == "chest":
                _keep_elbows_soft(wrists)
        else:  # the arm bends for a near target, so that the fingertip stops short of it
            distance = math.dist(seen, _COLLAR + _COLLAR_BONE)
            stretch = min(max((distance - 0.33) / 0.55, 0.6), 1)
            wrists[:, 0] *= stretch
            # The wrist must then bend too, which it does best with the palm towards the elbow.
            goals[:, 0, reaching.PALM, 0] *= max(4 * stretch - 3, 0)
            # It is the index finger that aims, and it lies beside the hand's middle line.
            fingers, palm = goals[:, 0, reaching.FINGERS], goals[:, 0, reaching.PALM]
            beyond = np.maximum(distance - wrists[:, 0, 2:], 0.2)
            fingers -= _INDEX_ASIDE * unit(np.cross(palm, fingers)) / beyond
        leading = goals[:, 0].copy()
        if seen is not None:
            goals[:, 0] = reaching.from_aim(leading, seen)
        elif self.file.anchor == "head":
            wrists[:, 0] += _HEAD
        collar_bones = _collar_bones(goals, hands[..., SHRUG] * manner.size)
        goals[:, :, reaching.SHOULDER] = _COLLAR + quat.rotate(collar_bones, _COLLAR_BONE)
        leading[:, reaching.SHOULDER] = goals[:, 0, reaching.SHOULDER]
        limbs[:, :, 0] = collar_bones
        limbs[:, :, 1:4] = reaching.solve_limbs(goals, collar_bones)
        limbs[:, :, 4:] = hands[..., SHAPE].reshape(len(times), count, -1, 4)
        return leading

    def _side(self, manner: Manner, target: Point | None) -> int:
        if self.file.hand in SIDES:
            return SIDES.index(self.file.hand)
        if target and abs(_bearing(target)) > math.radians(8):
            return LEFT if target[0] > 0 else RIGHT
        gaze = _bearing(manner.listener or _LISTENER)
        if self.file.anchor == "head" and abs(gaze) > math.radians(12):
            return RIGHT if gaze > 0 else LEFT  # a turned head leaves no room for the near hand
        return manner.side

    def _target(self, manner: Manner) -> Point | None:
        if self.file.anchor == "listener":
            x, y, z = manner.listener or _LISTENER
        elif self.file.anchor == "target":
            x, y, z = manner.target or (2.2 if manner.side == LEFT else -2.2, 1.6, 2.2)
        else:
            return None
        # No arm can point into its own body, so such a target moves to just in front of it.
        inside = math.hypot(x, z) < 0.4 and 0.7 < y < 1.9
        return (x, y, 0.6) if inside else (x, y, z)


def _moved(point: Point | None, by: np.ndarray) -> Point | None:
    return point and (point[0] + by[0], point[1] + by[1], point[2] + by[2])


def _bearing(point: Point | np.ndarray) -> float:
    """Radians to the character's left."""
    return math.atan2(point[0], point[2])


def _face(body: np.ndarray, target: np.ndarray, listener: np.ndarray, anchor: str) -> np.ndarray:
    """Turn `body` towards a target, and give where the turned chest then sees it.

    The trunk turns as far as the arm needs. The head, which gaze has turned to the listener, goes
    most of the way from there to a pointed-at target.
    """
    bearing = (_bearing(target) + 2.5) % math.tau - 2.5  # straight behind counts as our side
    distance = math.hypot(target[0], target[2])
    steepness = math.atan2(target[1] - _SHOULDER_HEIGHT, distance)
    level = math.cos(steepness)  # the bearing of something overhead or underfoot matters little
    gaze = min(max(_bearing(listener), -1), 1)
    behind = max(bearing - math.radians(80), 0)
    turn = (0.12 * bearing + (0.45 - 0.14 * gaze) * behind) * math.sqrt(level)
    body[:, 1] += turn
    if anchor == "target":
        body[:, 4] += (min(max(0.8 * bearing - turn, -0.7), 0.7) - 0.6 * gaze) * level
        body[:, 3] -= 0.35 * steepness
    bearing -= turn
    return (
        np.array([distance * math.sin(bearing), target[1], distance * math.cos(bearing)]) - _CHEST
    )


def _folding(limbs: np.ndarray) -> np.ndarray:
    """(frames, 2) `Take.elbow_give`: people fold a long, raised arm before they lower it."""
    straightness = np.maximum(limbs[:, :, 2, 1] + 0.7, 0)  # 0 at a right angle
    raised = np.minimum(5 * (1 - np.abs(limbs[:, :, 1] @ STANDING[1])), 1)
    return -2.4 * straightness * raised


def _keep_elbows_soft(wrists: np.ndarray) -> None:
    """Draw in far wrists, in place. An elbow would snap through its last degrees to reach them."""
    reach = wrists - (_COLLAR + _COLLAR_BONE)
    distance = np.sqrt(np.vecdot(reach, reach))
    excess = np.maximum(distance - _EASY_REACH, 0)
    wrists -= reach * ((excess - 0.1 * np.tanh(excess / 0.1)) / (distance + 1e-9))[..., None]


def _collar_bones(goals: np.ndarray, shrug: np.ndarray) -> np.ndarray:
    """(..., 4): a shoulder rises with a high hand, and comes forward with a far or crossed one."""
    reach = goals[..., reaching.WRIST, :] - goals[..., reaching.SHOULDER, :]
    out, up, forward = reach[..., 0], reach[..., 1], reach[..., 2]
    halves = np.zeros((*shrug.shape, 4))
    halves[..., 1] = 0.2 * np.minimum(out, 0) - 0.12 * forward
    halves[..., 2] = (shrug - 0.05 + 0.06 * up + 0.6 * np.maximum(up, 0)) / 2
    halves[..., 3] = 1
    return unit(halves)
