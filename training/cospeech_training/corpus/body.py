"""Poses as (frames, 1 + joints, 3) arrays: the root's position, then rotation vectors.

In this form they can be added, scaled and blended, which is all that building the corpus takes.
"""

import numpy as np

from cospeech.pose import humanoid
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion


def rows_named(*parts: str) -> list[int]:
    return [1 + joint for joint in humanoid.joints_named(*parts)]


PELVIS = [0, *rows_named("hips")]
TRUNK = rows_named("spine", "hest")
HEAD = rows_named("neck", "head")
SHOULDERS = rows_named("Shoulder")
ARMS = rows_named("Arm")
HANDS = rows_named("Hand")
FINGERS = [1 + joint for joint in humanoid.FINGERS]
# A limb is a shoulder, an upper arm, a forearm, a hand and 15 finger joints.
LEFT_LIMB, RIGHT_LIMB = (
    list(range(1 + JOINT[f"{side}Shoulder"], 2 + JOINT[f"{side}LittleDistal"]))
    for side in humanoid.SIDES
)
MIRROR = np.array([1, -1, -1], np.float32)  # times a rotation vector, gives the other side's
_LEGS = rows_named("Leg", "Foot")
_SWAPS = {"left": "right", "right": "left"}
_OTHER_SIDE = [0] + [
    1 + next((JOINT[new + name[len(old) :]] for old, new in _SWAPS.items() if old in name), index)
    for name, index in JOINT.items()
]


def from_motion(motion: Motion) -> np.ndarray:
    return np.concatenate([motion.root[:, None], quat.to_rotvec(motion.rotations)], 1, dtype="f")


def to_motion(poses: np.ndarray) -> Motion:
    return Motion(quat.from_rotvec(poses[:, 1:]), poses[:, 0])


def mirrored(poses: np.ndarray) -> np.ndarray:
    flipped = poses[:, _OTHER_SIDE] * MIRROR
    flipped[:, 0] *= -1
    return flipped


class Stance:
    """Legs that keep the feet of `rest` planted while the pelvis sways.

    The legs are a linear function of the pelvis. A linear pose space keeps that relation, so the
    model's feet stay put with no foot locking at run time.
    """

    def __init__(self, rest: np.ndarray) -> None:
        self._rest = rest
        places = np.arange(rest.size).reshape(rest.shape)
        self._given = np.delete(places[PELVIS].ravel(), 1)
        self._solved = np.append(places[_LEGS].ravel(), 1)  # the legs, and the hips' height
        nudge = 1e-5
        nudges = np.vstack([np.zeros(rest.size), nudge * np.eye(rest.size)])
        motion = to_motion(rest + nudges.reshape(-1, *rest.shape))
        feet = humanoid.joints_named("Foot")
        where = np.concatenate([motion.positions(), motion.world_rotations()], -1)[:, feet]
        jacobian = (where[1:] - where[0]).reshape(rest.size, -1) / nudge
        cost = np.append(np.ones(len(self._solved) - 1), 0.1)[:, None]  # drop rather than bend
        self._response = (
            -jacobian[self._given] @ np.linalg.pinv(jacobian[self._solved] / cost, 1e-4) / cost.T
        )

    def planted(self, poses: np.ndarray) -> np.ndarray:
        offsets = (poses - self._rest).reshape(len(poses), -1)
        offsets[:, self._solved] = offsets[:, self._given] @ self._response
        planted = self._rest + offsets.reshape(poses.shape)
        planted[:, rows_named("Toes")] = self._rest[rows_named("Toes")]
        return planted
