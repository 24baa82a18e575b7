"""Smooth curves through a gesture's keys, sampled once so that each use only looks them up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cospeech.gestures.gesture_file import GestureFile, HandPose, direction
from cospeech.gestures.hand_shapes import hand_shape
from cospeech.pose.arm_ik import unit

RATE = 60  # samples a second
# The columns of a hand's track. `GROWTH` is how far the wrist moves for each unit of extra size,
# and `FREE` is 0 where it touches something and 1 where it may be varied.
GOALS, GROWTH, FREE, SHRUG, SHAPE = slice(0, 12), slice(12, 15), 15, 16, slice(17, 77)
_HOME = np.array([0.16, -0.12, 0.24])  # metres from the chest; smaller gestures draw in to here
_SECOND_HAND_LAG = 2  # samples
_DRAG = 0.16  # radians by which the fingers trail, for each metre a second of the wrist
_ELBOW = direction((0.45, -1, -0.25))


@dataclass(frozen=True, eq=False)
class Tracks:
    start: float  # seconds after the stroke, at the first sample
    end: float
    body: np.ndarray  # (samples, 6) radians: the trunk's bend, turn and tilt, then the head's
    hands: np.ndarray  # (samples, 2, columns), the leading hand first
    used: tuple[bool, bool]  # whether the gesture moves each of those hands
    touches: tuple[bool, bool]  # whether each of them ever touches something

    def at(self, samples: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Look up `body` or `hands` at these seconds after the stroke."""
        places = np.minimum(np.maximum((times - self.start) * RATE, 0), len(samples) - 1.001)
        before = places.astype(int)
        share = (places - before).reshape(-1, *[1] * (samples.ndim - 1))
        return samples[before] * (1 - share) + samples[before + 1] * share


def sample_tracks(file: GestureFile) -> Tracks:
    start, end = min(file.key[0].time, 0), max(file.key[-1].time, 0)
    times = start + np.arange(round((end - start) * RATE) + 4) / RATE
    leading: list[tuple[float, HandPose]] = [(key.time, key) for key in file.key]
    others = [(key.time, key.other) for key in file.key if key.other]
    hands = [_hand(leading, times, file.anchor == "chest")]
    if file.hand == "both" and not any(key.touch for key in file.key):
        # Two hands in perfect step look mechanical.
        hands.append(hands[0][np.maximum(np.arange(len(times)) - _SECOND_HAND_LAG, 0)])
    else:
        hands.append(_hand(others, times, True) if others else hands[0])
    trunk = curve([(key.time, key.trunk) for key in file.key if key.trunk], times, (0, 0, 0))
    head = curve([(key.time, key.head) for key in file.key if key.head], times, (0, 0, 0))
    leads = any(key.wrist for key in file.key)
    return Tracks(
        start,
        end,
        np.radians(np.c_[trunk, head]),
        np.stack(hands, 1),
        (leads, any(pose.wrist for _, pose in others) or (leads and file.hand == "both")),
        (bool(hands[0][:, FREE].min() < 1), bool(hands[1][:, FREE].min() < 1)),
    )


def _hand(keys: list[tuple[float, HandPose]], times: np.ndarray, on_chest: bool) -> np.ndarray:
    places = [(time, np.array(pose.wrist) / 100, pose.touch) for time, pose in keys if pose.wrist]
    wrists = []
    if places:
        # Size scales the movement about its middle, and half as much its distance from home.
        middle = np.mean([place for _, place, _ in places], 0)
        pivot = (middle + _HOME) / 2 if on_chest else middle
        for time, place, touch in places:
            wrists.append((time, [*place, *(place - pivot) * (not touch), not touch]))
    wrist = curve(wrists, times, (*_HOME, 0, 0, 0, 1))
    directions = [
        curve([(t, direction(v)) for t, pose in keys if (v := getattr(pose, name))], times, usual)
        for name, usual in (("fingers", (0, 0, 1)), ("palm", (-1, 0, 0)), ("elbow", _ELBOW))
    ]
    directions[0] -= _DRAG * RATE * np.gradient(wrist[:, :3], axis=0) * wrist[:, 6:]
    directions[0] = unit(directions[0])
    shrugs = [(t, [np.radians(pose.shoulder)]) for t, pose in keys if pose.shoulder is not None]
    shapes = [(t, hand_shape(pose.shape).ravel()) for t, pose in keys if pose.shape]
    shape = curve(shapes, times, hand_shape("relaxed").ravel())
    return np.hstack([wrist[:, :3], *directions, wrist[:, 3:], curve(shrugs, times, [0]), shape])


def curve(
    keys: Sequence[tuple[float, Sequence[float] | np.ndarray]],
    times: np.ndarray,
    default: Sequence[float] | np.ndarray,
) -> np.ndarray:
    """(times, values): a cubic through the keys that starts and ends at rest.

    It never overshoots a key (Fritsch and Carlson 1980), so hands that meet do not cross.
    """
    if len(keys) < 2:
        return np.tile(np.asarray(keys[0][1] if keys else default, float), (len(times), 1))
    at, values = (np.array(column, float) for column in zip(*keys, strict=True))
    spans = np.diff(at)[:, None]
    secants = np.diff(values, axis=0) / spans
    before, after = secants[:-1], secants[1:]
    steepest = 3 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    slopes = np.zeros_like(values)
    slopes[1:-1] = (0.6 * (before + after)).clip(-steepest, steepest)  # 0.6 rounds out a circle
    key = (np.searchsorted(at, times) - 1).clip(0, len(at) - 2)
    share = ((times - at[key])[:, None] / spans[key]).clip(0, 1)
    bulge = spans[key] * share * (1 - share) * ((1 - share) * slopes[key] - share * slopes[key + 1])
    return values[key] + share * share * (3 - 2 * share) * (values[key + 1] - values[key]) + bulge
