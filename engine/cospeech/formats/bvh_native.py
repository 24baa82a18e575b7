"""Motion on a model's own skeleton, in the form of GENEA's BVH files."""

import numpy as np

from cospeech.formats.bvh_reader import Bvh
from cospeech.formats.bvh_writer import euler_degrees
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_CHANNELS = ["Xposition", "Yposition", "Zposition", "Zrotation", "Xrotation", "Yrotation"]


def native_bvh(motion: Motion) -> Bvh:
    """In the skeleton's own units, with six channels on every joint."""
    skeleton = motion.skeleton
    joints = range(len(skeleton.joints))
    values = np.empty((len(motion), len(joints), len(_CHANNELS)), np.float32)
    values[..., :3], values[:, 0, :3] = skeleton.offsets, motion.root
    for joint in joints:
        values[:, joint, 3:] = euler_degrees(motion.rotations[:, joint], (2, 0, 1))
    tips = {joint: skeleton.offsets[joint] / 2 for joint in joints if joint not in skeleton.parents}
    return Bvh(skeleton, tips, [_CHANNELS] * len(joints), values.reshape(len(motion), -1), 1 / FPS)
