"""The rest pose that VRM avatars share. Ours has a relaxed stance and thumbs; theirs is rigid."""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton


def plain_vrm_rig() -> Rig:
    """Our proportions, with legs straight down and thumbs level, at 45 degrees to the front."""
    offsets = HUMANOID.offsets.copy()
    for side, outwards in zip(SIDES, (1, -1), strict=True):
        down, thumb = np.array([0, -1, 0]), quat.normalised(np.array([outwards, 0, 1]))
        directions = {"LowerLeg": down, "Foot": down, "ThumbProximal": thumb, "ThumbDistal": thumb}
        for name, direction in directions.items():
            offsets[JOINT[side + name]] = direction * np.linalg.norm(offsets[JOINT[side + name]])
    return Rig(Skeleton(HUMANOID.joints, HUMANOID.parents, offsets), stated=JOINT)
