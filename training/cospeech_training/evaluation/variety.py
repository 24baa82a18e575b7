"""How much a motion varies, in itself and from others. docs/evaluation.md defines each figure."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import ARMS, FINGERS
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_LEFT_ARM, _RIGHT_ARM = ARMS[:2], ARMS[2:]
_IDLE_ARM_SHARE = 0.35  # of the other arm's speed
_SHAPES_VARIANCE = 0.9
_MINUTE = 60 * FPS


def _mean_speeds(motions: Sequence[Motion], joints: list[int], seconds: int) -> np.ndarray:
    """The joints' speed in every window of that length that lies within one of the motions."""
    window = np.ones(seconds * FPS) / (seconds * FPS)
    return np.concatenate(
        [np.convolve(measures.speed(m, joints), window, "valid") for m in motions]
    )


def ebb(motions: Sequence[Motion]) -> float:
    """How much the arms' pace rises and falls, over the recordings of one voice."""
    speeds = _mean_speeds(motions, ARMS, 2)
    return float(speeds.std() / speeds.mean())


def one_armed(motions: Sequence[Motion]) -> float:
    """The share of frames in which one arm moves much less than the other."""
    left, right = (_mean_speeds(motions, arm, 1) for arm in (_LEFT_ARM, _RIGHT_ARM))
    return float(np.mean(np.minimum(left, right) < _IDLE_ARM_SHARE * np.maximum(left, right)))


def hand_shapes(motions: Sequence[Motion]) -> float:
    """Principal components that hold 90% of the fingers' variance in a minute; the mean.

    The count grows with the length of the motion, so every set is cut to the same length.
    """
    fingers = quat.to_rotvec(np.concatenate([motion.rotations[:, FINGERS] for motion in motions]))
    counts = []
    for minute in np.array_split(fingers, max(round(len(fingers) / _MINUTE), 1)):
        rows = minute.reshape(len(minute), -1)
        held = np.cumsum(np.linalg.svd(rows - rows.mean(0), compute_uv=False) ** 2)
        counts.append(1 + np.sum(held < _SHAPES_VARIANCE * held[-1]))
    return float(np.mean(counts))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of two (frames, ...) arrays over their common length, each less its mean frame."""
    frames = min(len(first), len(second))
    a, b = ((values[:frames] - values[:frames].mean(0)).ravel() for values in (first, second))
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-9))


def likenesses(voices: Sequence[str], motions: Sequence[Motion]) -> list[float]:
    """The correlation of the wrists' paths, for each pair of motions of different voices."""
    paths = zip(voices, map(measures.wrist_paths, motions), strict=True)
    return [correlation(a, b) for (one, a), (other, b) in combinations(paths, 2) if one != other]


def moves_fingers(motion: Motion) -> bool:
    return bool(measures.speed(motion, FINGERS).max() > 1)
