"""Which way a rig stands, and which of several poses is the most neutral."""

from collections.abc import Mapping

import numpy as np

from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import unit
from cospeech.pose.bone_names import ARM, LEG
from cospeech.pose.humanoid import SIDES

Places = Mapping[str, np.ndarray]  # by humanoid joint, (..., 3)


class NotStandingError(UserError):
    def __init__(self) -> None:
        super().__init__("the rig does not stand upright at rest; export it in a T or A pose")


def body_axes(at: Places, snap_degrees: float = 10) -> np.ndarray:
    """The rotation from our axes to the rig's. It faces along an axis if it nearly does."""
    up = nearest_axis(at["head"] - at["hips"])
    left = unit(_leftwards(at))
    legs = [at[side + "UpperLeg"] - at[side + "Foot"] for side in SIDES]
    if not left.any() or abs(left @ up) > 0.7 or not all(unit(leg) @ up > 0.7 for leg in legs):
        raise NotStandingError
    left = unit(left - (left @ up) * up)
    if left @ nearest_axis(left) > np.cos(np.radians(snap_degrees)):
        left = nearest_axis(left)
    return quat.from_6d(np.concatenate([left, up])).astype(np.float32)


def nearest_axis(direction: np.ndarray) -> np.ndarray:
    axis = np.abs(direction).argmax(-1)[..., None]
    return np.sign(direction) * (np.arange(3) == axis)


def unevenness(at: Places) -> np.ndarray:
    """0 for a symmetric pose with straight legs and back. A relaxed stand gives about 0.1."""
    left, height = unit(_leftwards(at)), at["head"] - (at["leftFoot"] + at["rightFoot"]) / 2
    size = np.linalg.norm(height, axis=-1) + 1e-9
    score = 2 * np.linalg.norm(unit(height) - nearest_axis(height), axis=-1)
    for part in ARM + LEG:
        gap = at["left" + part] - at["right" + part]
        score += np.linalg.norm(gap - np.vecdot(gap, left)[..., None] * left, axis=-1) / size
    for side in SIDES:
        arm = unit(at[side + "LowerArm"] - at[side + "UpperArm"])
        score += 2 * np.maximum(np.vecdot(arm, unit(height)) - 0.3, 0)  # It is raised.
        joints = [at[side + part] for part in LEG]
        for bone in (at["head"] - at["hips"], joints[0] - joints[1], joints[1] - joints[2]):
            score += 2 * (1 - np.vecdot(unit(bone), unit(height)))
    return score


def _leftwards(at: Places) -> np.ndarray:
    return at["leftUpperArm"] - at["rightUpperArm"] + at["leftUpperLeg"] - at["rightUpperLeg"]
