"""Inverse kinematics of an arm, in closed form, for any number of poses at once.

Everything here is for the left arm. Mirror a right arm's goals in X and its result by `MIRROR`.
"""

from typing import Any

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT

MIRROR = np.array([1.0, -1, -1, 1])  # times a rotation, gives that of the other side's joint
UPPER_ARM = float(HUMANOID.offsets[JOINT["leftLowerArm"], 0])  # metres
FOREARM = float(HUMANOID.offsets[JOINT["leftHand"], 0])
# The middle of the upper arm's range. No natural pose is half a turn from it, so rotations that
# share its sign blend through natural poses.
MID_UPPER_ARM = quat.multiply(*quat.from_rotvec(np.radians([[-45, 0, 0], [0, 0, -55]])))

# The wrist's distance from the shoulder, in arm lengths. The elbow bends 15 to 153 degrees.
_SHORTEST, _LONGEST = 0.13 / (UPPER_ARM + FOREARM), 0.992
_MOST_TWIST = np.radians(105)  # either way from the thumb-up position
_MOST_FLEXION = np.sin(np.radians(70))
_TO_LITTLE_FINGER, _TO_THUMB = -np.sin(np.radians(40)), np.sin(np.radians(28))
_FEW = 4  # arms; up to this many are quicker to solve one by one
_Vector = tuple[Any, Any, Any]  # x, y and z: three scalars, or three arrays


def solve_arm(
    reach: np.ndarray,
    fingers: np.ndarray,
    palm: np.ndarray,
    elbow: np.ndarray,
    bones: np.ndarray | None = None,
) -> np.ndarray:
    """(..., 3, 4) rotations of the upper arm, the forearm and the hand.

    The goals share one shape, (..., 3), and are in the axes of the upper arm's parent. `reach`
    runs from the shoulder joint to the wrist, in metres. The others are directions of any length:
    where the straight fingers point, where the palm faces, and where the elbow sticks out.
    A goal beyond a joint's range gives the nearest pose within it. `bones` is (..., 2), the lengths
    of the upper arm and the forearm, if they are not the humanoid's.
    """
    # Vectors are split into components. For a single arm those are scalars, on which arithmetic
    # is ten times as fast as on arrays, and a live character has only an arm or two to solve.
    if 3 < reach.size <= 3 * _FEW:
        given = [reach, fingers, palm, elbow, *([] if bones is None else [bones])]
        arms = zip(*(each.reshape(reach.size // 3, -1) for each in given), strict=True)
        return np.array([solve_arm(*goals) for goals in arms]).reshape(*reach.shape[:-1], 3, 4)
    to_wrist, to_elbow, to_palm = _split(reach), _split(elbow), _split(palm)
    upper, lower = (UPPER_ARM, FOREARM) if bones is None else _split(bones)
    distance = _dot(to_wrist, to_wrist) ** 0.5 + 1e-9
    along = _scaled(to_wrist, 1 / distance)
    y_axis = _normalised(_cross(along, to_elbow))  # the elbow's hinge
    aside = _cross(y_axis, along)
    distance = _within(distance, _SHORTEST * (upper + lower), _LONGEST * (upper + lower))
    cos_lift = _within((distance + (upper**2 - lower**2) / distance) / (2 * upper), -1, 1)
    sin_lift = (1 - cos_lift * cos_lift) ** 0.5
    x_axis = _sum(along, cos_lift, aside, sin_lift)
    z_axis = _sum(along, sin_lift, aside, -cos_lift)
    cos_bend = (distance * cos_lift - upper) / lower
    sin_bend = distance * sin_lift / lower
    forearm = _sum(x_axis, cos_bend, z_axis, sin_bend)
    thumb_side = _sum(z_axis, cos_bend, x_axis, -sin_bend)

    # The hand's directions in the untwisted forearm's axes. There, y + iz is a complex number, so
    # that a twist about the forearm is a product.
    hand = _normalised(_split(fingers))
    back = _sum(hand, _dot(to_palm, hand), to_palm, -1)
    ahead, swing = _dot(hand, forearm), _dot(hand, y_axis) + 1j * _dot(hand, thumb_side)
    unswung = _dot(back, y_axis) + 1j * _dot(back, thumb_side)
    unswung = unswung - _dot(back, forearm) / (1.000001 + ahead) * swing
    twist = _within(np.arctan2(unswung.imag, unswung.real), -_MOST_TWIST, _MOST_TWIST)
    # A hand that is asked to point back along the forearm bends as far as it can that way.
    swing = swing * np.exp(-1j * twist) / ((ahead >= 0) + (ahead < 0) * (abs(swing) + 1e-9))
    flexion = _within(swing.real, -_MOST_FLEXION, _MOST_FLEXION)
    deviation = _within(swing.imag, _TO_LITTLE_FINGER, _TO_THUMB)
    straight = 1 + np.maximum(1 - flexion * flexion - deviation * deviation, 0.1) ** 0.5

    # The forearm and the hand take half of the twist each, which spares a skinned wrist and elbow.
    turn = np.exp(0.25j * twist)
    sin, cos, tilt = turn.imag, turn.real, (1j * flexion - deviation) * turn
    bent = 1 + cos_bend
    parts = [*x_axis, *y_axis, *z_axis]
    parts += bent * sin, -sin_bend * cos, sin_bend * sin, bent * cos
    parts += straight * sin, tilt.real, tilt.imag, straight * cos
    rotations = np.array(parts).T @ _TO_QUATERNIONS
    rotations[..., :4] += MID_UPPER_ARM
    return unit(rotations.reshape(*reach.shape[:-1], 3, 4))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1; a vector of no length stays so."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-18)[..., None]


def _split(vectors: np.ndarray) -> Any:
    """The components on the last axis: scalars for one vector, and otherwise flat arrays."""
    width = vectors.shape[-1]
    return vectors.ravel().tolist() if vectors.size == width else vectors.reshape(-1, width).T


def _dot(a: _Vector, b: _Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _scaled(a: _Vector, by: Any) -> _Vector:
    return a[0] * by, a[1] * by, a[2] * by


def _sum(a: _Vector, of_a: Any, b: _Vector, of_b: Any) -> _Vector:
    return a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b


def _normalised(a: _Vector) -> _Vector:
    return _scaled(a, (_dot(a, a) + 1e-18) ** -0.5)


def _within(value: Any, low: Any, high: Any) -> Any:
    if isinstance(value, float):
        return min(max(value, low), high)
    return np.minimum(np.maximum(value, low), high)


def _to_quaternions() -> np.ndarray:
    """(17, 12): takes the upper arm's three axes to its quaternion, and passes two more through.

    Any rotation q takes the unit axes e to R e, and 4 (q . m) q = m - sum((R e) m e) for any
    quaternion m. With `MID_UPPER_ARM` as m, the result has the sign that blending needs.
    """
    axes, matrix = np.eye(4)[:3], np.zeros((17, 12))
    products = quat.multiply(quat.multiply(axes[None], MID_UPPER_ARM), axes[:, None])
    matrix[:9, :4], matrix[9:, 4:] = -products.reshape(9, 4), np.eye(8)
    return matrix


_TO_QUATERNIONS = _to_quaternions()
