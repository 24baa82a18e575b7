"""Bring a BVH file's motion onto the humanoid."""

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.bvh_reader import Bvh
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS


def bvh_to_humanoid(bvh: Bvh) -> Motion:
    """Any axes, units, frame rate and rest pose. Bones that the humanoid lacks are folded in."""
    if not len(bvh.values):
        raise UserError("the BVH file has no frames; export it with its animation")
    rig = bvh.rig
    return resampled(rig.to_humanoid(*bvh.local_transforms()), 1 / bvh.frame_time)


def resampled(motion: Motion, source_fps: float) -> Motion:
    # Files round their frame time, as in 0.03333, which would drift against the audio.
    whole_fps = round(source_fps)
    step = (whole_fps if abs(source_fps / max(whole_fps, 1) - 1) < 5e-4 else source_fps) / FPS
    at = np.arange(0, len(motion) - 1 + 1e-6, step)
    before = at.astype(int)
    after, share = np.minimum(before + 1, len(motion) - 1), (at - before).astype(np.float32)
    rotations = quat.without_sign_flips(motion.rotations)
    blended = rotations[before] + share[:, None, None] * (rotations[after] - rotations[before])
    root = motion.root[before] + share[:, None] * (motion.root[after] - motion.root[before])
    return Motion(quat.normalised(blended), root, motion.skeleton)
