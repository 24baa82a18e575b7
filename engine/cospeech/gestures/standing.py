"""The rest pose: a relaxed, symmetric stance, with the hands hanging clear of the thighs."""

import numpy as np

from cospeech.gestures.gesture import LIMBS
from cospeech.gestures.hand_shapes import hand_shape
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE

# The left collar bone, upper arm, forearm and hand. The arms hang as close as a figure with
# narrow shoulders and wide hips allows.
_ARM = np.radians([(0, 0, -4), (2, 2, -73.7), (4, -23, 0), (5, 0, 0)])
STANDING = np.concatenate([quat.from_rotvec(_ARM), hand_shape("relaxed")])  # the left limb
_THIGH_AND_SHIN = quat.from_rotvec(np.radians([[-2, 0, -1], [3, 0, 0]]))  # the knee is soft


def _rest_pose() -> Motion:
    rotations = np.tile(quat.IDENTITY, (1, len(HUMANOID.joints), 1))
    rotations[:, LIMBS] = STANDING, STANDING * MIRROR
    flat_foot = quat.inverse(quat.multiply(*_THIGH_AND_SHIN))
    for side, mirror in zip(SIDES, (1, MIRROR), strict=True):
        thigh = JOINT[side + "UpperLeg"]
        rotations[:, thigh : thigh + 3] = np.vstack([_THIGH_AND_SHIN, flat_foot]) * mirror
    # The hips go where the ankles keep the T pose's height and distance forward.
    ankle = JOINT["leftFoot"]
    moved = Motion(rotations, T_POSE[:1]).positions()[:, ankle] - T_POSE[ankle]
    return Motion(rotations, (T_POSE[:1] - moved * (0, 1, 1)).astype(np.float32))


_REST = _rest_pose()


def standing(frames: int) -> Motion:
    return Motion(_REST.rotations.repeat(frames, 0), _REST.root.repeat(frames, 0))
