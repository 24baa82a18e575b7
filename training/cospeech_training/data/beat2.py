"""BEAT2's SMPL-X motion on the humanoid."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.from_rig import resampled
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion

# Degrees of curl in a relaxed hand, knuckle first. SMPL-X stores fingers relative to such a hand.
_RELAXED = {
    "Index": (10, 16, 5),
    "Middle": (14, 19, 6),
    "Little": (18, 17, 7),
    "Ring": (16, 19, 7),
}
_FINGER_BONES = ("Proximal", "Intermediate", "Distal")


def _pair(bone: str) -> list[str]:
    return [side + bone for side in SIDES]


def _hand(side: str) -> list[str]:
    fingers = [side + finger + bone for finger in _RELAXED for bone in _FINGER_BONES]
    return fingers + [f"{side}Thumb{bone}" for bone in ("Metacarpal", "Proximal", "Distal")]


_SMPLX_JOINTS = [
    *["hips", *_pair("UpperLeg"), "spine", *_pair("LowerLeg"), "chest", *_pair("Foot")],
    *["upperChest", *_pair("Toes"), "neck", *_pair("Shoulder"), "head", *_pair("UpperArm")],
    *[*_pair("LowerArm"), *_pair("Hand"), "jaw", *_pair("Eye"), *_hand("left"), *_hand("right")],
]


def read_beat2(path: Path) -> Motion:
    try:
        with np.load(path) as take:
            poses, root, fps = take["poses"], take["trans"], float(take["mocap_frame_rate"])
        poses = poses.reshape(len(poses), len(_SMPLX_JOINTS), 3)
    except (KeyError, ValueError, EOFError, BadZipFile) as error:
        raise UserError(
            f"{path} is not BEAT2's SMPL-X motion ({error}); give that or BVH"
        ) from error
    order = [_SMPLX_JOINTS.index(joint) for joint in HUMANOID.joints]
    rotvecs = poses[:, order].astype(np.float32)
    for side, downward in zip(SIDES, (-1, 1), strict=True):
        for finger, curls in _RELAXED.items():
            joints = [JOINT[side + finger + bone] for bone in _FINGER_BONES]
            rotvecs[:, joints, 2] += downward * np.radians(curls)
    motion = resampled(Motion(quat.from_rotvec(rotvecs), root.astype(np.float32)), fps)
    # SMPL-X's translation is that of its template's origin, which is well above the hips.
    floor = np.median(motion.positions()[..., 1].min(1))
    return Motion(motion.rotations, motion.root - np.array([0, floor, 0], np.float32))
