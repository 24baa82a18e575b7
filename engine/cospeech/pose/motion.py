"""A run of poses, and forward kinematics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID
from cospeech_client.wire import Skeleton


@dataclass(frozen=True, eq=False)
class Motion:
    """Poses at 30 frames a second."""

    rotations: np.ndarray  # (frames, joints, 4) x y z w, local to the parent
    root: np.ndarray  # (frames, 3) position of the root joint, metres
    skeleton: Skeleton = HUMANOID

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice | np.ndarray) -> "Motion":
        return Motion(self.rotations[frames], self.root[frames], self.skeleton)

    def world_rotations(self) -> np.ndarray:
        """(frames, joints, 4)"""
        world = self.rotations.copy()
        for joint, parent in enumerate(self.skeleton.parents[1:], 1):
            world[:, joint] = quat.multiply(world[:, parent], world[:, joint])
        return world

    def positions(self) -> np.ndarray:
        """(frames, joints, 3) in the world, metres."""
        parents = list(self.skeleton.parents)
        positions = quat.rotate(self.world_rotations()[:, parents], self.skeleton.offsets)
        positions[:, 0] = self.root
        for joint, parent in enumerate(parents[1:], 1):
            positions[:, joint] += positions[:, parent]
        return positions


def concatenate(parts: Sequence[Motion]) -> Motion:
    """Join runs of poses on one skeleton; none gives a motion of no frames."""
    if not (parts := [part for part in parts if len(part)]):
        return Motion(np.zeros((0, len(HUMANOID.joints), 4), np.float32), np.zeros((0, 3), "f"))
    rotations = np.concatenate([part.rotations for part in parts])
    return Motion(rotations, np.concatenate([part.root for part in parts]), parts[0].skeleton)
