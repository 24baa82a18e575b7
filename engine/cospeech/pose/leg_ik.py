"""Inverse kinematics of the legs, which keeps the feet in place under moving hips."""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion

THIGHS = np.array([JOINT[side + "UpperLeg"] for side in SIDES])
SHINS, FEET = THIGHS + 1, THIGHS + 2
_THIGH, _SHIN = HUMANOID.offsets[[SHINS, FEET]].astype(float)  # each (2, 3), in the T pose


def hip_joints(motion: Motion) -> np.ndarray:
    """(frames, 2, 3) where the thighs start, in the world."""
    return motion.root[:, None] + quat.rotate(motion.rotations[:, :1], HUMANOID.offsets[THIGHS])


def plant_feet(motion: Motion, ankles: np.ndarray, knees_out: np.ndarray) -> None:
    """Set the legs' rotations in place, so that the feet lie flat with the ankles at `ankles`.

    `ankles` is (2, 3), in the world. `knees_out` is (frames, 2): the radians by which each knee
    swings outward, about the line from its hip to its ankle.
    """
    reach = ankles - hip_joints(motion)
    # The knee is a hinge about X. With y + iz as a complex number, a turn about X is a product.
    thigh, shin = _THIGH[:, 1] + 1j * _THIGH[:, 2], _SHIN[:, 1] + 1j * _SHIN[:, 2]
    length_squared = np.vecdot(reach, reach) - (_THIGH + _SHIN)[:, 0] ** 2
    cosine = (length_squared - abs(thigh) ** 2 - abs(shin) ** 2) / (2 * abs(thigh * shin))
    bend = np.arccos(cosine.clip(-1, 1)) - np.angle(shin / thigh)
    knees = quat.from_rotvec(bend[..., None] * (1, 0, 0))
    aimed = quat.between(_THIGH + quat.rotate(knees, _SHIN), reach)
    swing = quat.from_rotvec(quat.normalised(reach) * (knees_out * (-1, 1))[..., None])
    thighs = quat.multiply(swing, aimed)  # in the world
    motion.rotations[:, THIGHS] = quat.multiply(quat.inverse(motion.rotations[:, :1]), thighs)
    motion.rotations[:, SHINS] = knees
    motion.rotations[:, FEET] = quat.inverse(quat.multiply(thighs, knees))
