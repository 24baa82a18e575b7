"""Find the plane in which an elbow or a knee bends.

Where a limb is straight, nothing in a skeleton says how it is rolled, and rigs differ: in a T pose
our elbows bend forwards, while those of GENEA's data bend upwards.
"""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import unit

# The way in which each of the humanoid's limbs bends.
BENDS = {"UpperArm": np.array([0.0, 0, 1]), "UpperLeg": np.array([0.0, 0, -1])}
_STRAIGHT = 15  # degrees of bend that show no plane


def without_crook(upper: np.ndarray, resting: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """A limb that rests nearly straight owes its small angle to its bones' shape, not its hinge."""
    if unit(upper) @ unit(resting) < np.cos(np.radians(_STRAIGHT)):
        return lower
    return unit(lower) - unit(resting) + unit(upper)


def hinge_roll(upper: np.ndarray, lower: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The turn about the `upper` bone that takes the `expected` way of bending to the real one.

    `lower` (poses, 3) holds the lower bone's direction in some poses, with the upper one held
    still. Poses that do not clearly show another plane give no turn.
    """
    upper, lower = unit(upper), unit(lower)
    expected = unit(expected - (expected @ upper) * upper)
    aside = lower - (lower @ upper)[:, None] * upper
    sines = np.linalg.norm(aside, axis=1)
    bend = (sines @ aside) / (sines.sum() + 1e-9)  # The most bent poses count most.
    angle = np.arctan2(np.cross(expected, bend) @ upper, expected @ bend)
    size = np.linalg.norm(bend)
    trust = np.interp(size, np.sin(np.radians([_STRAIGHT, 25])), [0, 1])
    trust *= np.interp(size * sines.sum() / (sines @ sines + 1e-9), [0.8, 0.9], [0, 1])  # one plane
    # A real hinge is a little oblique. A limb that bends backwards is a bird's, and is not rolled.
    trust *= np.interp(np.degrees(abs(angle)), [15, 30, 125, 140], [0, 1, 1, 0])
    return quat.from_rotvec(trust * angle * upper)
