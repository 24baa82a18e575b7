"""The hand shapes that a key pose can name."""

from functools import cache

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT

# A finger is its bend at each of three joints and then its spread towards the thumb, in degrees.
_Finger = tuple[float, float, float, float]
# A thumb is the direction of each of its three bones: along the hand, out of the back of the
# hand, and away from the little finger.
_Thumb = tuple[tuple[float, float, float], ...]

_CURLED = [(78, 92, 52, -2), (82, 92, 52, 0), (84, 92, 52, 3), (86, 88, 52, 6)]
_SPREAD = [(0, 4, 2, 15), (0, 4, 2, 2), (2, 5, 2, -12), (2, 5, 3, -28)]
_INDEX = (-2, 3, 1, 0)

_THUMB_BESIDE = ((7, -2.5, 5), (9, -1, 2), (9, 0, 1))
_THUMB_LEVEL = ((7.5, -1.5, 5), (9, -0.5, 2.5), (9, 0, 1.5))
_THUMB_SLACK = ((7, -4, 5), (8, -4, 3), (9, -3, 2))
_THUMB_EASY = ((6, -3, 6), (7, -2.5, 5.5), (7, -1, 6))
_THUMB_OUT = ((4, -2, 8), (4, -1, 9), (2, 0, 9))
_THUMB_UP = ((5, -2, 8), (2, -1, 9), (-1, 0, 9))
_THUMB_OVER = ((7.5, -4.5, 0.5), (6.5, -3.5, -4.5), (2, 2, -8))
_THUMB_IN = ((6, -6, 0), (5, -2.5, -7), (2, 2, -9))
_THUMB_PINCH = ((5, -7, 2), (8, -5.5, -1), (9, -2, -2))
_THUMB_TIP = ((6.5, -6, 2), (7, -6, -1), (7, -6, -2))

_SHAPES: dict[str, tuple[_Thumb, list[_Finger]]] = {
    "relaxed": (
        _THUMB_SLACK,
        [(14, 16, 9, 3), (19, 22, 12, 0), (23, 27, 14, -3), (25, 29, 16, -7)],
    ),
    "open": (_THUMB_EASY, [(3, 6, 3, 6), (5, 8, 4, 0), (8, 10, 5, -5), (10, 12, 6, -12)]),
    "flat": (_THUMB_BESIDE, [(1, 2, 1, -3), (2, 2, 1, 0), (2, 3, 1, 3), (2, 3, 2, 5)]),
    "resting": (_THUMB_LEVEL, [(3, 4, 2, -2), (5, 5, 3, 0), (6, 7, 3, 2), (6, 8, 4, 3)]),
    "spread": (_THUMB_OUT, [*_SPREAD]),
    "cup": (_THUMB_EASY, [(18, 28, 16, 8), (20, 32, 18, 0), (22, 34, 18, -7), (22, 32, 18, -15)]),
    "hook": (_THUMB_SLACK, [(52, 62, 28, 0), (56, 66, 30, 0), (58, 68, 30, 1), (58, 66, 30, 2)]),
    "fist": (_THUMB_OVER, [*_CURLED]),
    "point": (_THUMB_OVER, [_INDEX, (74, 92, 50, 0), *_CURLED[2:]]),
    "two": (_THUMB_IN, [(0, 2, 1, 13), (0, 2, 1, -9), *_CURLED[2:]]),
    "three": (_THUMB_IN, [(0, 2, 1, 16), (0, 2, 1, 0), (4, 4, 2, -16), _CURLED[3]]),
    "four": (_THUMB_IN, [*_SPREAD]),
    "thumb": (_THUMB_UP, [*_CURLED]),
    "phone": (_THUMB_UP, [*_CURLED[:3], (22, 4, 2, -28)]),
    "ring": (_THUMB_PINCH, [(46, 55, 36, 2), (14, 14, 6, 0), (2, 8, 4, -11), (-8, 5, 3, -25)]),
    "pinch": (_THUMB_PINCH, [(56, 44, 20, 2), (66, 80, 44, 0), *_CURLED[2:]]),
    "pick": (_THUMB_TIP, [(66, 30, 12, 2), (8, 18, 10, 0), (2, 14, 8, -5), (-4, 12, 6, -12)]),
    "gap": (((5, -7, 3), (6, -8, 0), (6, -7, -1)), [(47, 28, 12, 2), *_CURLED[1:]]),
}
SHAPE_NAMES = tuple(_SHAPES)


@cache
def hand_shape(name: str) -> np.ndarray:
    """(15, 4) local rotations of the left hand's fingers, in the humanoid's order."""
    thumb, fingers = _SHAPES[name]
    first = JOINT["leftThumbMetacarpal"]
    bones = HUMANOID.offsets[[first + 1, first + 2, first + 2]].astype(float)
    rotations, parent = [], np.array([0.0, 0, 0, 1])
    for bone, direction in zip(bones, np.array(thumb, float), strict=True):
        rotations.append(quat.between(bone, quat.rotate(quat.inverse(parent), direction)))
        parent = quat.multiply(parent, rotations[-1])
    angles = np.radians(fingers)
    joints = quat.from_rotvec(angles[:, :3, None] * (0, 0, -1))
    joints[:, 0] = quat.multiply(quat.from_rotvec(angles[:, 3:] * (0, -1, 0)), joints[:, 0])
    return np.concatenate([rotations, joints.reshape(-1, 4)])
