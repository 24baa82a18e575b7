"""A quiet standing pose."""

import numpy as np

from cospeech.gestures.gesture import LIMBS
from cospeech.gestures.hand_shapes import hand_shape
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion

_ARM = np.radians([[0, 0, -3], [4, 2, -75], [6, -22, 0], [10, 0, 0]])
STANDING = np.concatenate([quat.from_rotvec(_ARM), hand_shape("relaxed")])  # the left limb


def standing(frames: int) -> Motion:
    rotations = np.tile(quat.IDENTITY, (frames, len(HUMANOID.joints), 1))
    rotations[:, LIMBS] = STANDING, STANDING * MIRROR
    return Motion(rotations, np.tile(HUMANOID.offsets[0], (frames, 1)))
