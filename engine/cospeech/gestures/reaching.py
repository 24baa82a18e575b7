"""Turn the goals of a gesture's hands into arm rotations, given what each is anchored to.

Goals are (..., 5, 3), for a left arm or a right one mirrored in X. Their rows are the shoulder
joint's place, the wrist's place, and the directions of the fingers, the palm and the elbow.
"""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import solve_arm, unit
from cospeech.pose.humanoid import HUMANOID, JOINT

SHOULDER, WRIST, FINGERS, PALM, ELBOW = range(5)
FLIP = np.array([[1.0, 1, 1], [-1, 1, 1]])  # mirrors the right side's vectors
_OFFSETS = HUMANOID.offsets.astype(float)
_STAND_OFF = 0.18  # metres
_HAND_LENGTH = 0.2
_OPEN_SIDE = unit(np.array([0.75, 0, 0.66]))  # an arm that leans this way is clear of the body
_LEAST_OPEN = 0.22  # the cosine of the largest angle between an aiming arm and `_OPEN_SIDE`
_FORWARD_TO_CLOSED_SIDE = np.array([np.cross((0, 1, 0), _OPEN_SIDE), (0, 1, 0), -_OPEN_SIDE])


def solve_limbs(goals: np.ndarray, collar_bones: np.ndarray) -> np.ndarray:
    """(..., 3, 4) local rotations of the arm, from goals in the upper chest's axes."""
    reach = goals[..., WRIST, :] - goals[..., SHOULDER, :]
    arm = solve_arm(reach, goals[..., FINGERS, :], goals[..., PALM, :], goals[..., ELBOW, :])
    arm[..., 0, :] = quat.multiply(quat.inverse(collar_bones), arm[..., 0, :])
    return arm


def from_head(
    goals: np.ndarray, neck_and_head: np.ndarray, flips: np.ndarray, away: np.ndarray
) -> np.ndarray:
    """Carry (rows, 5, 3) goals from the head's axes to the upper chest's.

    `neck_and_head` is (rows, 2, 4), their local rotations. `flips` holds each row's `FLIP`.
    `away` goes from 0 to 1 as the hand lets go. It then moves off to the side and the front, so
    that it travels round the face and not through it.
    """
    axes = quat.to_matrices(neck_and_head) * (flips[:, :, None] * flips[:, None])[:, None]
    moved = goals.copy()
    moved[:, WRIST, 0] *= 1 + away
    moved = moved @ axes[:, 1]
    moved[:, WRIST] += _OFFSETS[JOINT["head"]]
    moved = moved @ axes[:, 0]
    moved[:, WRIST] += _OFFSETS[JOINT["neck"]]
    # However the head turns, the wrist stays in front of the shoulder, where the elbow can follow,
    # and a wrist below the jaw stays in front of the chest.
    across = moved[:, WRIST, :2] - goals[:, SHOULDER, :2]
    nearest = goals[:, SHOULDER, 2] + np.maximum(0.14 - 3 * np.vecdot(across, across), 0.06)
    nearest = np.maximum(nearest, 0.3 - 1.1 * moved[:, WRIST, 1])
    pushed = np.maximum(nearest - moved[:, WRIST, 2], 0)
    moved[:, WRIST, 2] += pushed + _STAND_OFF * away
    moved[:, FINGERS, 2] -= pushed / _HAND_LENGTH  # they lean back to where they were
    moved[:, SHOULDER] = goals[:, SHOULDER]
    moved[:, ELBOW] += 2 * goals[:, ELBOW]  # the elbow hangs from the chest, and follows by a third
    return moved


def seen_from_chest(points: np.ndarray, back: np.ndarray) -> np.ndarray:
    """(rows, 3) offsets from the hips, turned from the world's axes to places in the upper chest's.

    `back` is (rows, 4, 4), the local rotations from the hips up.
    """
    axes = quat.to_matrices(back)
    points = np.vecdot(axes[:, 0], points[:, None])
    for joint in range(1, 4):
        points = np.vecdot(axes[:, joint], (points - _OFFSETS[joint])[:, None])
    return points


def from_aim(goals: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Carry (rows, 5, 3) goals to the upper chest's axes, in which `targets` (rows, 3) lie.

    The goals start at the shoulder joint, and their forward axis runs from there to the target.
    """
    shoulder = goals[:, SHOULDER]
    sight = targets - shoulder
    forward = unit(sight)
    forward = unit(
        forward + np.maximum(_LEAST_OPEN - forward @ _OPEN_SIDE, 0)[:, None] * _OPEN_SIDE
    )
    # Two reflections make the shortest turn from `_OPEN_SIDE` to `forward`. It has no singular
    # direction within the arm's range, as axes built from "up" would have overhead.
    halfway = unit(forward + _OPEN_SIDE)[:, None]
    turned = goals @ _FORWARD_TO_CLOSED_SIDE
    turned -= turned @ halfway.mT @ (2 * halfway)
    # The fingers aim from the wrist, which may be off the line of sight.
    turned[:, FINGERS] += unit(sight - turned[:, WRIST]) - forward
    turned[:, WRIST] += shoulder
    turned[:, SHOULDER] = shoulder
    return turned
