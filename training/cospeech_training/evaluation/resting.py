"""What a body does when it is not gesturing. docs/evaluation.md defines each figure."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import periodogram

from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT, joints_named
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_training.evaluation.figures import Figures
from cospeech_training.evaluation.variety import correlation

_WEIGHT_SHIFT = 2  # cm that the hips move sideways, over the feet
_WATCHED = joints_named("hips", "head", "Arm", "Hand")
_SHORTEST_LOOP = 3 * FPS
_CHEST = [JOINT["chest"], JOINT["upperChest"]]
_BREATHS = 0.15, 0.5  # a second


def in_silence(motions: Sequence[Motion]) -> Figures:
    """The mean over long motions, and the worst looping."""
    places = [100 * motion.positions() for motion in motions]

    def extent(joint: str) -> float:
        return float(np.mean([np.linalg.norm(np.ptp(p[:, JOINT[joint]], axis=0)) for p in places]))

    return {
        "hips' range, cm": extent("hips"),
        "head's range, cm": extent("head"),
        "wrists' range, cm": (extent("leftHand") + extent("rightHand")) / 2,
        "weight shifts": float(np.mean(list(map(_weight_shifts, places)))),
        "looping": max(map(_looping, places)),
    }


def _weight_shifts(places: np.ndarray) -> int:
    """From (frames, joints, 3) centimetres. Moves that go on in one direction count once."""
    sideways = gaussian_filter1d(places[:, 0, 0] - places[:, measures.FEET, 0].mean(1), FPS / 4)
    shifts, direction = 0, 0
    low = high = sideways[0]  # the extremes since the last shift
    for place in sideways:
        low, high = min(low, place), max(high, place)
        if direction != 1 and place - low >= _WEIGHT_SHIFT:
            shifts, direction, high = shifts + 1, 1, place
        elif direction != -1 and high - place >= _WEIGHT_SHIFT:
            shifts, direction, low = shifts + 1, -1, place
    return shifts


def _looping(places: np.ndarray) -> float:
    """The best correlation of the velocities with themselves later: 1 for a loop.

    Positions would not do, since any pose that is held correlates with itself.
    """
    velocities = gaussian_filter1d(places[:, _WATCHED], FPS / 6, axis=0, order=1)
    lags = range(_SHORTEST_LOOP, len(places) // 2 + 1, 2)
    return max(correlation(velocities, velocities[lag:]) for lag in lags)


def breathing(motions: Sequence[Motion]) -> float:
    """Degrees by which the chest bends at the pace of breath; the RMS."""
    powers = []
    for motion in motions:
        bend = np.degrees(quat.to_rotvec(motion.rotations[:, _CHEST])[..., 0])
        pace, power = periodogram(bend, FPS, detrend="linear", scaling="spectrum", axis=0)
        powers.append(power[(_BREATHS[0] <= pace) & (pace <= _BREATHS[1])].sum())
    return float(np.sqrt(np.mean(powers)))


def distance_from_rest(clips: Sequence[Motion]) -> Figures:
    """The furthest that any joint is from one pose: the median of all first and last frames."""
    ends = 100 * np.array([clip[np.array([0, -1])].positions() for clip in clips])
    first, last = np.linalg.norm(ends - np.median(ends, (0, 1)), axis=-1).max((0, 2))
    return {"first frame from rest, cm": float(first), "last frame from rest, cm": float(last)}
