"""The few hundred points that stand for a body's skin. Point N is the same place on every body.

Rings of points lie level around the trunk, the head and each thigh of the T pose. Each hand is a
ball at each of its joints and fingertips.
"""

from typing import NamedTuple

import numpy as np

from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.rig import T_POSE

AROUND = 16  # points in a ring. The first is at the front, and they go on round by the left.
_TURNS = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
CIRCLE = np.stack([np.sin(_TURNS), 0 * _TURNS, np.cos(_TURNS)], -1)
CHIN, CROWN = 1.547, 1.788  # the mannequin's, in metres above the floor

# A row for each ring: the joint that carries it, and its place along its part. Then come the
# mannequin's half width, half depth and the X and Z of its middle there, in millimetres.
_TRUNK = [  # from the hip joints (0) to the shoulder joints (1)
    ("hips", 0.0, 171, 96, 0, -2),
    ("hips", 0.1, 163, 91, 0, -1),
    ("hips", 0.2, 163, 100, 0, 2),
    ("spine", 0.3, 155, 95, 0, 1),
    ("spine", 0.4, 151, 92, 0, -2),
    ("spine", 0.5, 154, 94, 0, -4),
    ("chest", 0.6, 166, 102, 0, -6),
    ("chest", 0.7, 178, 109, 0, -8),
    ("upperChest", 0.8, 188, 115, 0, -10),
    ("upperChest", 0.9, 211, 118, 0, -12),
    ("upperChest", 1.0, 211, 116, 0, -12),
    ("upperChest", 1.1, 195, 92, 0, -13),
]
_HEAD = [  # from the chin to the crown
    ("head", 0.04, 30, 33, 0, 44),
    ("head", 0.16, 57, 64, 0, 34),
    ("head", 0.3, 72, 81, 0, 26),
    ("head", 0.46, 91, 95, 0, 17),
    ("head", 0.64, 88, 94, 0, 14),
    ("head", 0.82, 72, 79, 0, 18),
    ("head", 0.97, 31, 35, 0, 20),
]
_THIGH = [  # the left one, from the hip joint to the knee
    (0.0, 84, 84, 84, 0),
    (0.15, 85, 85, 87, 2),
    (0.3, 83, 83, 91, 4),
    (0.5, 77, 77, 96, 7),
    (0.75, 67, 67, 102, 12),
    (1.0, 59, 59, 108, 15),
]
_RINGS = _TRUNK + _HEAD
_RINGS += [
    (side + "UpperLeg", place, width, depth, sign * x, z)
    for side, sign in zip(SIDES, (1, -1), strict=True)
    for place, width, depth, x, z in _THIGH
]
RING_JOINTS = np.array([JOINT[ring[0]] for ring in _RINGS])
RING_PLACES = np.array([ring[1] for ring in _RINGS])
_ENDS = np.cumsum([0, len(_TRUNK), len(_HEAD), len(_THIGH), len(_THIGH)])
TRUNK, HEAD, *THIGHS = PARTS = [range(*_ENDS[part : part + 2]) for part in range(4)]

# For each hand, the joint that carries each ball. After the joints' own balls come the five
# fingertips, and then the cuff, which is at the wrist unless the avatar has wide sleeves.
_HAND = np.arange(JOINT["leftHand"], JOINT["leftLittleDistal"] + 1)
_LEFT_BALLS = np.r_[_HAND, _HAND[3::3], _HAND[0]]
BALL_JOINTS = _LEFT_BALLS + np.array([[0], [JOINT["rightHand"] - _HAND[0]]])
TIPS, CUFF = slice(len(_HAND), -1), -1
_RADII = np.array([22, 17, 12, 10.5, *[13, 9.5, 8.8] * 4, 9, 8, 8, 8, 8, 22]) / 1000


class Skin(NamedTuple):
    """In the T pose, and in the units of the joints that go with it."""

    rings: np.ndarray  # (rings, AROUND, 3)
    balls: np.ndarray  # (2, balls, 3)
    radii: np.ndarray  # (2, balls)


def ring_heights(joints: np.ndarray, chin: float, crown: float) -> np.ndarray:
    """(rings,) for a body whose (joints, 3) stand in the T pose."""
    hip, knee, shoulder = (
        joints[[JOINT[side + name] for side in SIDES], 1].mean()
        for name in ("UpperLeg", "LowerLeg", "UpperArm")
    )
    spans = [(hip, shoulder), (chin, crown), (hip, knee), (hip, knee)]
    start, end = np.repeat(spans, [len(part) for part in PARTS], 0).T
    return start + RING_PLACES * (end - start)


def plain_hands(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Balls and radii in the mannequin's proportions, for hands with these joints."""
    balls = joints[BALL_JOINTS]
    last = BALL_JOINTS[:, TIPS]
    balls[:, TIPS] += 0.75 * (joints[last] - joints[np.take(HUMANOID.parents, last)])
    return balls, np.tile(_RADII, (2, 1)) * _span(joints, "Hand") / _span(T_POSE, "Hand")


def arm_length(joints: np.ndarray) -> float:
    """From the shoulder joint to the wrist."""
    return _span(joints, "UpperArm") + _span(joints, "LowerArm")


def _span(joints: np.ndarray, bone: str) -> float:
    """A bone's length, as the mean of the two sides'."""
    tip = {"UpperArm": "LowerArm", "LowerArm": "Hand", "Hand": "MiddleProximal"}[bone]
    spans = [joints[JOINT[side + tip]] - joints[JOINT[side + bone]] for side in SIDES]
    return float(np.linalg.norm(spans, axis=-1).mean())


def _mannequin() -> Skin:
    width, depth, x, z = np.array([ring[2:] for ring in _RINGS]).T / 1000
    middles = np.stack([x, ring_heights(T_POSE, CHIN, CROWN), z], -1)
    rings = middles[:, None] + np.stack([width, 0 * width, depth], -1)[:, None] * CIRCLE
    return Skin(rings, *plain_hands(T_POSE))


MANNEQUIN = _mannequin()
