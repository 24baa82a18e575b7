"""Inverse kinematics of an arm, in closed form, for any number of poses at once.

Everything here is for the left arm. Mirror a right arm's goals in X and its result by `MIRROR`.
"""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT

MIRROR = np.array([1.0, -1, -1, 1])  # times a rotation, gives that of the other side's joint
UPPER_ARM = float(HUMANOID.offsets[JOINT["leftLowerArm"], 0])  # metres
FOREARM = float(HUMANOID.offsets[JOINT["leftHand"], 0])
# The middle of the upper arm's range. No natural pose is half a turn from it, so rotations that
# share its sign blend through natural poses.
MID_UPPER_ARM = quat.multiply(*quat.from_rotvec(np.radians([[-45, 0, 0], [0, 0, -55]])))

_SHORTEST, _LONGEST = 0.13, 0.992 * (UPPER_ARM + FOREARM)  # the elbow bends 15 to 153 degrees
_MOST_TWIST = np.radians(105)  # either way from the thumb-up position
_MOST_FLEXION = np.sin(np.radians(70))
_TO_LITTLE_FINGER, _TO_THUMB = -np.sin(np.radians(40)), np.sin(np.radians(28))
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def solve_arm(
    reach: np.ndarray, fingers: np.ndarray, palm: np.ndarray, elbow: np.ndarray
) -> np.ndarray:
    """(..., 3, 4) rotations of the upper arm, the forearm and the hand.

    Each goal is (..., 3), in the axes to which the upper arm's rotation is then relative. `reach`
    runs from the shoulder joint to the wrist, in metres. The others are directions of any length:
    where the straight fingers point, where the palm faces, and where the elbow sticks out.
    A goal beyond a joint's range gives the nearest pose within it.
    """
    distance = np.sqrt(np.vecdot(reach, reach))[..., None] + 1e-9
    along = reach / distance
    aside = unit(elbow - np.vecdot(elbow, along)[..., None] * along)
    distance = np.minimum(np.maximum(distance, _SHORTEST), _LONGEST)
    cos_lift = (distance + (UPPER_ARM**2 - FOREARM**2) / distance) / (2 * UPPER_ARM)
    sin_lift = np.sqrt(1 - cos_lift * cos_lift)
    x_axis, z_axis = along * cos_lift + aside * sin_lift, along * sin_lift - aside * cos_lift
    y_axis = _cross(along, aside)  # the elbow's hinge
    forearm = (along * distance - x_axis * UPPER_ARM) / FOREARM
    bend = np.arccos(np.vecdot(forearm, x_axis))

    # The hand's directions in the untwisted forearm's axes. There, y + iz is a complex number, so
    # that a twist about the forearm is a product.
    across = y_axis - 1j * _cross(forearm, y_axis)  # conjugated, because `vecdot` conjugates it
    fingers = unit(fingers)
    back = np.vecdot(palm, fingers)[..., None] * fingers - palm
    ahead, swing = np.vecdot(forearm, fingers), np.vecdot(across, fingers)
    unswung = np.vecdot(across, back) - np.vecdot(forearm, back) / (1.000001 + ahead) * swing
    twist = np.minimum(np.maximum(np.angle(unswung), -_MOST_TWIST), _MOST_TWIST)
    swing = swing * np.exp(-1j * twist) / np.where(ahead < 0, np.abs(swing) + 1e-9, 1)
    flexion = np.minimum(np.maximum(swing.real, -_MOST_FLEXION), _MOST_FLEXION)
    deviation = np.minimum(np.maximum(swing.imag, _TO_LITTLE_FINGER), _TO_THUMB)
    straight = 1 + np.sqrt(np.maximum(1 - flexion * flexion - deviation * deviation, 0.1))

    # The forearm and the hand take half of the twist each, which spares a skinned wrist and elbow.
    turn, hinge = np.exp(0.25j * twist), np.exp(-0.5j * bend)
    tilt = (1j * flexion - deviation) * turn
    result = np.empty((*bend.shape, 3, 4))
    result[..., 0, :] = np.concatenate([x_axis, y_axis, z_axis], -1) @ _FROM_AXES + MID_UPPER_ARM
    lower, hand = result[..., 1, :], result[..., 2, :]
    lower[..., 0], lower[..., 1] = hinge.real * turn.imag, hinge.imag * turn.real
    lower[..., 2], lower[..., 3] = -hinge.imag * turn.imag, hinge.real * turn.real
    hand[..., 0], hand[..., 3] = straight * turn.imag, straight * turn.real
    hand[..., 1], hand[..., 2] = tilt.real, tilt.imag
    return unit(result)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1; a vector of no length stays so."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-18)[..., None]


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Several times faster than NumPy's on small arrays."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def _axes_to_quaternion() -> np.ndarray:
    """(9, 4): a rotation's three axes times this, plus `MID_UPPER_ARM`, lie along its quaternion.

    That follows from 4 (q . m) q = m - sum((R e) m e) over the unit axes e, for any quaternion m.
    """
    axes = np.eye(4)[:3]
    return -quat.multiply(quat.multiply(axes[None], MID_UPPER_ARM), axes[:, None]).reshape(9, 4)


_FROM_AXES = _axes_to_quaternion()
