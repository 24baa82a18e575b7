"""A recording's motion, as the rows of either codec."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cospeech.formats.bone_map import BoneMap
from cospeech.formats.bvh_reader import Bvh, read_bvh
from cospeech.formats.from_rig import bvh_to_humanoid
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import FINGERS, HUMANOID
from cospeech.pose.joint_matrices import joint_rows
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import FPS, Skeleton
from cospeech_training.data.beat2 import read_beat2

HUMANOID_CM = Skeleton(HUMANOID.joints, HUMANOID.parents, 100 * HUMANOID.offsets)


@dataclass(frozen=True, eq=False)
class Captured:
    motion: Motion  # on the humanoid
    bvh: Bvh | None = None

    @property
    def has_fingers(self) -> bool:
        return bool(self.motion.rotations[:, FINGERS].std(0).max() > 1e-3)

    def centred(self) -> Motion:
        """Standing at the origin and facing +Z, on average."""
        motion, up = self.motion, np.array([0, 1, 0], np.float32)
        x, _, z = quat.rotate(motion.rotations[:, 0], np.array([0, 0, 1])).mean(0)
        turn = quat.from_rotvec(-np.arctan2(x, z) * up)
        rotations = motion.rotations.copy()
        rotations[:, 0] = quat.multiply(turn, rotations[:, 0])
        root = quat.rotate(turn, motion.root - motion.root.mean(0) * (1 - up))
        return Motion(rotations, root.astype(np.float32))

    def joint_rows(self, skeleton: Skeleton, rig: Rig | None = None) -> np.ndarray:
        """The file's own channels where it has that skeleton; otherwise retargeted onto it."""
        bvh = self.bvh
        if (
            bvh
            and set(skeleton.joints) <= set(bvh.skeleton.joints)
            and round(1 / bvh.frame_time) == FPS
        ):
            joints = [bvh.skeleton.joints.index(name) for name in skeleton.joints]
            return joint_rows(*(values[:, joints] for values in bvh.local_transforms()))
        return joint_rows(*(rig or Rig(skeleton)).local_transforms(self.centred()))


def read_motion(path: Path, bone_map: BoneMap | None = None) -> Captured:
    if path.suffix.lower() == ".npz":
        return Captured(read_beat2(path))
    bvh = read_bvh(path, bone_map)
    return Captured(bvh_to_humanoid(bvh), bvh)
