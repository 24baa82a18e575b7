"""Where the hands are and when they stop. docs/evaluation.md defines each figure."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT, joints_named
from cospeech.pose.measures import speed
from cospeech.pose.motion import Motion

_HAND_POINTS = joints_named("Hand", "MiddleProximal", "MiddleDistal")
_TRUNK = [JOINT[name] for name in ("hips", "spine", "chest", "upperChest")]
_TRUNK_RADII = np.array([0.16, 0.18, 0.12])  # metres: half the width, a section's height, depth


def hand_clearance(motion: Motion) -> np.ndarray:
    """(frames,) below 1 where a wrist, knuckle or fingertip is inside the torso's ellipsoids."""
    positions, to_local = motion.positions(), quat.inverse(motion.world_rotations()[:, _TRUNK])
    offsets = positions[:, _HAND_POINTS, None] - positions[:, None, _TRUNK]
    local = quat.rotate(to_local[:, None], offsets)
    return np.linalg.norm(local / _TRUNK_RADII, axis=-1).min((1, 2))


def stroke_ends(motion: Motion) -> np.ndarray:
    """Frames at which the arms, having moved, are slowest."""
    smooth = gaussian_filter1d(speed(motion), 1.0)
    return find_peaks(-smooth, prominence=8, distance=6)[0]
