"""Fit the normalisation of the starter recipe."""

import numpy as np

from cospeech.pose.encoding import PoseSpace
from cospeech.pose.humanoid import FINGERS, JOINT, joints_named

COMPONENTS = 48


def _weights() -> np.ndarray:
    """How much an error in each flattened value shows."""
    joints = np.ones(len(JOINT))
    joints[FINGERS] = 0.25
    joints[joints_named("Hand")] = 0.7
    joints[joints_named("hips", "spine", "hest", "Shoulder")] = 1.8
    joints[joints_named("neck", "head")] = 2.5
    return np.concatenate([np.full(3, 6.0), np.repeat(joints, 6)])


def fit_pose_space(rows: np.ndarray, rest: np.ndarray) -> PoseSpace:
    """Principal components of flattened poses about `rest`, whose code is then 0."""
    weights = _weights()
    weighted = (rows - rest) * weights
    variances, axes = np.linalg.eigh(weighted.T @ weighted / len(rows))
    variances, axes = variances[::-1][:COMPONENTS], axes[:, ::-1][:, :COMPONENTS]
    # Half whitened: large movements still count for most, and small ones rise above the noise.
    scale = (np.maximum(variances, 1e-6 * variances[0]) * variances[0]) ** 0.25 / 1.2
    to_code, from_code = weights[:, None] * axes / scale, (axes * scale).T / weights
    return PoseSpace(*(np.ascontiguousarray(a, np.float32) for a in (rest, to_code, from_code)))
