"""A gesture made of key poses, and how each use of it is varied and solved."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from cospeech.gestures import reaching
from cospeech.gestures.gesture import LEFT, LIMB_JOINTS, RIGHT, Manner, Point, Take
from cospeech.gestures.gesture_file import GestureFile, read_gesture_file
from cospeech.gestures.tracks import FREE, GOALS, GROWTH, RATE, SHAPE, SHRUG, Tracks, sample_tracks
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech_client.wire import FPS

_LOOSE_GRIP = 0.93  # a hand in free space keeps the rest of the model's motion, and so stays alive
_SECOND_HAND_LAG = 0.025  # seconds; two hands in perfect step look mechanical
_SAG = 0.025  # metres a second by which a held hand sinks, for the first second
_LISTENER: Point = (0.0, 1.45, 2.0)
_SHOULDER_HEIGHT = 1.43
_CHEST = HUMANOID.offsets[: JOINT["upperChest"] + 1].sum(0)
_COLLAR, _COLLAR_BONE = HUMANOID.offsets[[JOINT["leftShoulder"], JOINT["leftUpperArm"]]]
_UNTURNED = np.array([[[0.0, 0, 0, 1]] * 2])
# How each of the trunk's joints shares in the trunk's bend, turn and tilt, and in the head's.
# The hips only bend, since the legs can undo that exactly and leave the feet where they are.
_SHARES = np.zeros((6, 6, 3))
_SHARES[0, :4, 0] = 0.45, 0.25, 0.2, 0.1
_SHARES[1, 1:4, 1] = 0.3, 0.35, 0.35
_SHARES[2, 1:4, 2] = -0.4, -0.35, -0.25
_SHARES[3, 4:, 0] = _SHARES[4, 4:, 1] = 0.4, 0.6
_SHARES[5, 4:, 2] = -0.4, -0.6


class KeyedGesture:
    """Its file is read on first use."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path

    @cached_property
    def file(self) -> GestureFile:
        return read_gesture_file(self.path)

    @property
    def description(self) -> str:
        return self.file.description

    @property
    def triggers(self) -> tuple[str, ...]:
        return self.file.triggers

    @cached_property
    def _tracks(self) -> Tracks:
        return sample_tracks(self.file)

    def take(self, manner: Manner) -> Take:
        file, tracks = self.file, self._tracks
        target = self._target(manner)
        side = {"left": LEFT, "right": RIGHT}.get(file.hand, manner.side)
        if target and file.hand == "either" and abs(_bearing(target)) > math.radians(8):
            side = LEFT if target[0] > 0 else RIGHT

        step = manner.tempo / FPS
        stroke = math.ceil(-tracks.start / step)
        after = math.ceil((tracks.end + file.hold * manner.linger) / step)
        times = np.arange(-stroke, after + 1) * step
        body, hands = _at(tracks, tracks.body, times), _at(tracks, tracks.hands, times)
        if file.hand == "both" and not tracks.touches:
            hands[:, 1] = _at(tracks, tracks.hands[:, 1], times - _SECOND_HAND_LAG)
        body *= manner.size

        goals = np.empty((len(times), 2, 5, 3))
        goals[:, :, reaching.WRIST :] = hands[..., GOALS].reshape(-1, 2, 4, 3)
        wrists = goals[:, :, reaching.WRIST]
        if not target:
            shift = np.reshape(manner.shift, (2, 3))
            wrists += (manner.size - 1) * hands[..., GROWTH] + hands[..., FREE, None] * shift
            wrists[..., 1] -= _SAG * (times - tracks.end).clip(0, 1)[:, None] * hands[..., FREE]
        in_chest = goals.copy()
        in_chest[:, :, reaching.SHOULDER] = _COLLAR + _COLLAR_BONE
        if target:
            own_side = np.array(target) * reaching.FLIP[side]
            seen = _face(own_side, body, manner, side, glance=file.anchor == "target")
            # The arm bends for a near target, so that the fingertip stops short of it.
            room = math.dist(seen, _COLLAR + _COLLAR_BONE) - 0.3
            wrists[:, 0] *= min(max(room / 0.55, 0.6), 1)
            in_chest[:, 0, reaching.WRIST] = wrists[:, 0]
            in_chest[:, 0] = reaching.from_aim(in_chest, seen[None])[:, 0]
        elif file.anchor == "head":
            in_chest[:, 0] = reaching.from_head(in_chest, _UNTURNED)[:, 0]
        if file.hand == "both" and file.anchor != "chest":
            in_chest[:, 1] = in_chest[:, 0]

        limbs = np.empty((len(times), 2, LIMB_JOINTS, 4))
        limbs[:, :, 0] = _collar_bones(in_chest, hands[..., SHRUG] * manner.size)
        shoulders = _COLLAR + quat.rotate(limbs[:, :, 0], _COLLAR_BONE)
        goals[:, :, reaching.SHOULDER] = in_chest[:, :, reaching.SHOULDER] = shoulders
        limbs[:, :, 1:4] = reaching.solve_limbs(in_chest, limbs[:, :, 0])
        limbs[:, :, 4:] = hands[..., SHAPE].reshape(len(times), 2, -1, 4)

        exact = tracks.touches or file.anchor != "chest"
        grip = [used * (1.0 if exact else _LOOSE_GRIP) for used in tracks.used]
        anchored = (True, file.hand == "both")
        order = slice(None, None, 1 if side == LEFT else -1)  # the leading hand has been first
        trunk = np.sin(body @ _SHARES.reshape(6, -1) / 2).reshape(-1, 6, 3)
        return Take(
            stroke,
            round(file.prepare / step),
            round(file.retract / step),
            trunk if side == LEFT else trunk * (1, -1, -1),
            limbs[:, order],
            grip[order],
            side,
            goals[:, order] if exact else None,
            file.anchor,
            anchored[order],
            target,
        )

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


def _at(tracks: Tracks, samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    places = ((times - tracks.start) * RATE).clip(0, len(samples) - 1.001)
    before = places.astype(int)
    share = (places - before).reshape(-1, *[1] * (samples.ndim - 1))
    return samples[before] * (1 - share) + samples[before + 1] * share


def _bearing(point: Point | np.ndarray) -> float:
    """Radians to the character's left."""
    return math.atan2(point[0], point[2])


def _face(
    target: np.ndarray, body: np.ndarray, manner: Manner, side: int, glance: bool
) -> np.ndarray:
    """Turn `body` towards a target, and give where the turned chest then sees it.

    Both are mirrored so that the left hand leads. The trunk turns as far as the arm needs. With
    `glance`, the head goes most of the way from the listener to the target.
    """
    bearing = _bearing(target)
    distance = math.hypot(target[0], target[2])
    steepness = math.atan2(target[1] - _SHOULDER_HEIGHT, distance)
    level = math.cos(steepness)  # the bearing of something overhead or underfoot matters little
    turn = (0.12 * bearing + 0.4 * max(bearing - math.radians(80), 0)) * math.sqrt(level)
    body[:, 1] += turn
    if glance:
        gaze = _bearing(np.array(manner.listener or _LISTENER) * reaching.FLIP[side])
        gaze = min(max(gaze, -1), 1)
        body[:, 4] += (min(max(0.8 * bearing - turn, -0.7), 0.7) - 0.6 * gaze) * level
        body[:, 3] -= 0.35 * steepness
    bearing -= turn
    return (
        np.array([distance * math.sin(bearing), target[1], distance * math.cos(bearing)]) - _CHEST
    )


def _collar_bones(goals: np.ndarray, shrug: np.ndarray) -> np.ndarray:
    """(..., 4): a shoulder rises with a high hand, and comes forward with a far or crossed one."""
    reach = goals[..., reaching.WRIST, :] - goals[..., reaching.SHOULDER, :]
    out, up, forward = reach[..., 0], reach[..., 1], reach[..., 2]
    halves = np.zeros((*shrug.shape, 4))
    halves[..., 1] = 0.2 * np.minimum(out, 0) - 0.12 * forward
    halves[..., 2] = (shrug - 0.05 + 0.06 * up + 0.6 * np.maximum(up, 0)) / 2
    halves[..., 3] = 1
    return quat.normalised(halves)
