"""What a motion measures. docs/evaluation.md defines each figure."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import ARMS, JOINT, joints_named
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

WRISTS = joints_named("Hand")
FEET = joints_named("Foot", "Toes")
_HAND_POINTS = joints_named("Hand", "MiddleProximal", "MiddleDistal")
_TRUNK = [JOINT[name] for name in ("hips", "spine", "chest", "upperChest")]
_TRUNK_RADII = np.array([0.16, 0.18, 0.12])  # metres: half the width, a section's height, depth


def angular_velocities(motion: Motion, joints: list[int]) -> np.ndarray:
    """(frames, joints, 3) degrees a second, of the local rotations; 0 in the first frame."""
    rotations = motion.rotations[:, joints].astype(np.float64)
    before = np.concatenate([rotations[:1], rotations[:-1]])
    return np.degrees(quat.to_rotvec(quat.multiply(quat.inverse(before), rotations))) * FPS


def speed(motion: Motion, joints: list[int] = ARMS) -> np.ndarray:
    """(frames,) the joints' mean angular speed, degrees a second."""
    return np.linalg.norm(angular_velocities(motion, joints), axis=-1).mean(1)


def arm_jolt(motion: Motion) -> np.ndarray:
    """(frames,) mean change of the arms' angular velocities from the frame before."""
    velocities = angular_velocities(motion, ARMS)
    return np.linalg.norm(np.diff(velocities, axis=0, prepend=0), axis=-1).mean(1)


def largest_arm_step(motion: Motion) -> float:
    """Degrees in one frame."""
    return float(np.linalg.norm(angular_velocities(motion, ARMS), axis=-1).max() / FPS)


def wrist_spread(positions: np.ndarray) -> float:
    """Centimetres, from (frames, joints, 3) positions; the mean of the two wrists."""
    wrists = positions[:, WRISTS] - positions[:, :1]
    return float(100 * np.linalg.norm(wrists.std(0), axis=-1).mean())


def foot_speed(positions: np.ndarray) -> float:
    """Centimetres a second."""
    return float(100 * FPS * np.linalg.norm(np.diff(positions[:, FEET], axis=0), axis=-1).mean())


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
