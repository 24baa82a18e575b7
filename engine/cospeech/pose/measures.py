"""How fast and how smoothly a motion moves. docs/evaluation.md defines each figure."""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import ARMS, joints_named
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

WRISTS = joints_named("Hand")
FEET = joints_named("Foot", "Toes")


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


def wrist_paths(motion: Motion) -> np.ndarray:
    """(frames, 2, 3) centimetres from the hips."""
    positions = motion.positions()
    return 100 * (positions[:, WRISTS] - positions[:, :1])
