"""The size and timing of the wrists' strokes. docs/evaluation.md defines each figure."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from cospeech.pose import measures
from cospeech.pose.motion import Motion
from cospeech.speech.words import Word
from cospeech_client.wire import FPS
from cospeech_training.data.accents import accents, runs, speaking
from cospeech_training.evaluation.figures import Figures, Performance

_FAST = 40  # cm/s that a wrist must reach in a fast stroke
_STOPPED_SHARE = 0.3  # of a stroke's top speed
_NEAR_ACCENT = 12  # frames within which a stroke's end belongs to an accent
_ON_TIME = -5, 1  # frames from an accent: 170 ms before it to 30 ms after
_ROUND_WORD = 0.4  # seconds on each side of a word
_WHOLE_RISE = 15  # cm by which a wrist rises in a whole gesture
_LANDED_BY = 6  # frames after the end of a short line
_BACK_WITHIN = 5  # cm of its first height
_BACK_AFTER = round(2.5 * FPS)


def _wrist_speeds(motion: Motion) -> np.ndarray:
    """(frames, 2) centimetres a second, centred on each frame."""
    return FPS * np.linalg.norm(np.gradient(measures.wrist_paths(motion), axis=0), axis=-1)


def fast_stroke_ends(motion: Motion) -> np.ndarray:
    """After each burst of the faster wrist, the frame in which it has all but stopped or turns."""
    speed = gaussian_filter1d(_wrist_speeds(motion).max(1), 0.7)
    slowest = np.append(np.diff(speed) >= 0, True)
    peaks = find_peaks(speed, height=_FAST, prominence=_FAST / 2)[0]
    ended = ((speed[peak:] < _STOPPED_SHARE * speed[peak]) | slowest[peak:] for peak in peaks)
    return peaks + np.array([frames[1:].argmax() + 1 for frames in ended], int)


def _offsets(frames: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From the nearest target to each frame. A frame midway between two has no offset."""
    offsets = frames[:, None] - targets
    distances = np.abs(offsets)
    nearest = distances == distances.min(1, keepdims=True, initial=_NEAR_ACCENT)
    return offsets[nearest & (nearest.sum(1, keepdims=True) == 1)]


def timing(performances: Sequence[Performance]) -> Figures:
    """Strokes at random also have a median offset of 0, so the share on time comes with chance."""
    offsets, by_chance, strokes, frames = [], [], 0, 0
    for levels, motion in performances:
        spoken, stressed, ends = speaking(levels), accents(levels), fast_stroke_ends(motion)
        offsets.append(_offsets(ends[spoken[ends]], stressed))
        by_chance.append(_offsets(np.flatnonzero(spoken), stressed))
        strokes, frames = strokes + spoken[ends].sum(), frames + spoken.sum()
    own, chance = np.concatenate(offsets), np.concatenate(by_chance)
    figures = {"fast strokes a minute": float(60 * FPS * strokes / frames)}
    if len(own):
        figures["stroke's end after accent, median ms"] = 1000 * float(np.median(own)) / FPS
        for name, values in {"strokes on time, %": own, "on time by chance, %": chance}.items():
            figures[name] = 100 * float(np.mean((_ON_TIME[0] <= values) & (values <= _ON_TIME[1])))
    return figures


def travel_round(word: Word, motion: Motion) -> float:
    """Centimetres that the two wrists cover together, from just before the word to just after."""
    first, end = round(FPS * (word.start - _ROUND_WORD)), round(FPS * (word.end + _ROUND_WORD))
    return float(_wrist_speeds(motion[max(first, 0) : end]).sum() / FPS)


def enlargement(plain: Sequence[float], raised: Sequence[float]) -> Figures:
    """From the travel round each word as it was spoken, and with that word raised."""
    before, after = np.array(plain), np.array(raised)
    resampled = np.random.default_rng(0).integers(len(before), size=(1000, len(before)))
    ratios = after[resampled].sum(1) / before[resampled].sum(1)
    return {
        "travel round a plain word, cm": float(before.mean()),
        "travel round a raised word, cm": float(after.mean()),
        "enlargement, %": 100 * float(after.sum() / before.sum() - 1),
        "its standard error": 100 * float(ratios.std()),
        "words enlarged, %": 100 * float(np.mean(after > before)),
    }


def rise_and_return(performances: Sequence[Performance]) -> Figures:
    """For short lines, each followed by silence. A rise after the last word does not count."""
    rises, left, landed = [], [], []
    for levels, motion in performances:
        heights = measures.wrist_paths(motion)[..., 1]
        heights = heights - heights[0]
        end = runs(speaking(levels))[-1, 1]
        rises.append(heights[: end + 1].max())
        landed.append(np.any(fast_stroke_ends(motion) <= end + _LANDED_BY))
        left.append(np.abs(heights[min(end + _BACK_AFTER, len(heights) - 1)]).max())
    whole = (np.array(rises) >= _WHOLE_RISE) & (np.array(left) <= _BACK_WITHIN)
    return {
        "rise, median cm": float(np.median(rises)),
        "rise, least cm": float(np.min(rises)),
        "height left afterwards, worst cm": float(np.max(left)),
        "whole gestures, %": 100 * float(whole.mean()),
        "a stroke lands in the line, %": 100 * float(np.mean(landed)),
    }
