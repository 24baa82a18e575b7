"""Fit each recipe's codec to a sample of its takes."""

import numpy as np

from cospeech.pose.humanoid import FINGERS, JOINT, joints_named
from cospeech.pose.joint_matrices import JointCodec
from cospeech.pose.spline import FINGER_COLUMNS, SplineCodec
from cospeech.speech.prosody import COLUMN
from cospeech_client.wire import Skeleton
from cospeech_training.data.takes import Take

_BODY_COMPONENTS = 38
_FINGER_COMPONENTS = 22  # apart from the body's, so that untracked fingers can be left out


def _weights() -> np.ndarray:
    """How much an error in each flattened value shows."""
    joints = np.ones(len(JOINT))
    joints[FINGERS] = 0.16
    joints[joints_named("Hand")] = 0.7
    joints[joints_named("UpperArm")] = 1.3
    joints[joints_named("hips", "spine", "hest", "Shoulder")] = 1.8
    joints[joints_named("neck", "head")] = 2.5
    return np.concatenate([np.full(3, 6.0), np.repeat(joints, 6)])


def _pooled(sample: list[Take], fingers: np.ndarray) -> np.ndarray:
    """All rows, with untracked fingers in the mean pose of the tracked ones."""
    rows = np.concatenate([take.rows for take in sample])
    tracked = np.concatenate([np.full(len(take.rows), take.has_fingers) for take in sample])
    if tracked.any():
        rows[np.ix_(~tracked, fingers)] = rows[np.ix_(tracked, fingers)].mean(0)
    return rows


def fit_spline_codec(sample: list[Take]) -> SplineCodec:
    """Principal components about the pose of long silences, whose token is then 0."""
    rows, weights = _pooled(sample, FINGER_COLUMNS), _weights()
    quiet = np.concatenate([take.speech[:, 0, COLUMN["pause"]] > 1.9 for take in sample])
    rest = np.median(rows[quiet] if quiet.any() else rows, 0)
    weighted = (rows - rest) * weights
    variances, axes = np.zeros(0), np.zeros((len(rest), 0))
    for part, count in ((~FINGER_COLUMNS, _BODY_COMPONENTS), (FINGER_COLUMNS, _FINGER_COMPONENTS)):
        values, vectors = np.linalg.eigh(weighted[:, part].T @ weighted[:, part] / len(rows))
        variances = np.append(variances, values[::-1][:count])
        axes = np.hstack([axes, np.eye(len(rest))[:, part] @ vectors[:, ::-1][:, :count]])
    # Half whitened: large movements still count for most, and small ones rise above the noise.
    scale = (np.maximum(variances, 1e-6 * variances[0]) * variances[0]) ** 0.25 / 1.2
    to_code, from_code = weights[:, None] * axes / scale, (axes * scale).T / weights
    return SplineCodec(*(np.ascontiguousarray(a, np.float32) for a in (rest, to_code, from_code)))


def fit_joint_codec(skeleton: Skeleton, sample: list[Take]) -> JointCodec:
    unit = np.ones(sample[0].rows.shape[1])
    fingers = JointCodec.on(skeleton, unit, unit).finger_values()[: len(unit)]
    rows = _pooled(sample, fingers).astype(np.float64)
    # A floor, so that a column which barely moves in the sample cannot be blown up elsewhere.
    return JointCodec.on(skeleton, rows.mean(0), np.maximum(rows.std(0), 1e-2))
