"""Turn the goals of a gesture's hands into arm rotations, given what each is anchored to.

Goals are (..., 5, 3), for a left arm or a right one mirrored in X. Their rows are the shoulder
joint's place, the wrist's place, and the directions of the fingers, the palm and the elbow.
"""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import solve_arm
from cospeech.pose.humanoid import HUMANOID, JOINT

SHOULDER, WRIST, FINGERS, PALM, ELBOW = range(5)
FLIP = np.array([[1.0, 1, 1], [-1, 1, 1]])  # mirrors the right side's vectors
_OFFSETS = HUMANOID.offsets.astype(float)
_AXES = np.eye(3)
_OPEN_SIDE = np.array([0.75, 0, 0.66])  # an arm that leans this way is clear of the body
_LEAST_OPEN = 0.22  # the cosine of the largest angle between an aiming arm and `_OPEN_SIDE`


def solve_limbs(goals: np.ndarray, collar_bones: np.ndarray) -> np.ndarray:
    """(..., 3, 4) local rotations of the arm, from goals in the upper chest's axes."""
    reach = goals[..., WRIST, :] - goals[..., SHOULDER, :]
    arm = solve_arm(reach, goals[..., FINGERS, :], goals[..., PALM, :], goals[..., ELBOW, :])
    arm[..., 0, :] = quat.multiply(quat.inverse(collar_bones), arm[..., 0, :])
    return arm


def from_head(goals: np.ndarray, neck_and_head: np.ndarray) -> np.ndarray:
    """Carry (rows, 2, 5, 3) goals from the head's axes to the upper chest's.

    `neck_and_head` is (rows, 2, 4), their local rotations.
    """
    axes = quat.rotate(neck_and_head[:, :, None], _AXES)  # these matrices act on rows
    place = _OFFSETS[JOINT["neck"]] + _OFFSETS[JOINT["head"]] @ axes[:, 0]
    hand = goals[:, :, WRIST:ELBOW] * FLIP[:, None] @ (axes[:, 1] @ axes[:, 0])[:, None]
    hand[:, :, 0] += place[:, None]
    moved = goals.copy()
    moved[:, :, WRIST:ELBOW] = hand * FLIP[:, None]
    return moved


def seen_from_chest(points: np.ndarray, back: np.ndarray, root: np.ndarray) -> np.ndarray:
    """(rows, 3) points of the world in the upper chest's axes.

    `back` is (rows, 4, 4), the local rotations from the hips up, and `root` is the hips' place.
    """
    axes = quat.rotate(back[:, :, None], _AXES)
    points = np.vecdot(axes[:, 0], (points - root)[:, None])
    for joint in range(1, 4):
        points = np.vecdot(axes[:, joint], (points - _OFFSETS[joint])[:, None])
    return points


def from_aim(goals: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Carry (rows, 2, 5, 3) goals to the upper chest's axes, in which `targets` (rows, 3) lie.

    The goals start at the shoulder joint, and their forward axis runs from there to the target.
    """
    sight = targets[:, None] * FLIP - goals[:, :, SHOULDER]
    forward = quat.normalised(sight)
    lacking = np.maximum(_LEAST_OPEN - forward @ _OPEN_SIDE, 0)
    forward = quat.normalised(forward + lacking[..., None] * _OPEN_SIDE)
    # Two reflections make the shortest turn from `_OPEN_SIDE` to `forward`. It has no singular
    # direction within the arm's range, as a frame built from "up" would have overhead.
    halfway = quat.normalised(forward + _OPEN_SIDE)[:, :, None]
    turned = goals[:, :, WRIST:] @ _FORWARD_TO_CLOSED_SIDE
    turned -= 2 * np.vecdot(turned, halfway)[..., None] * halfway
    # The fingers aim from the wrist, which may be off the line of sight.
    turned[:, :, 1] = quat.normalised(turned[:, :, 1]) - forward
    turned[:, :, 1] += quat.normalised(sight - turned[:, :, 0])
    turned[:, :, 0] += goals[:, :, SHOULDER]
    return np.concatenate([goals[:, :, :WRIST], turned], 2)


_FORWARD_TO_CLOSED_SIDE = np.array([np.cross(_AXES[1], _OPEN_SIDE), _AXES[1], -_OPEN_SIDE])
