"""Turn timed phones into the blend of visemes that the network should give.

Each phone pulls the mouth towards its own shape, with a strength that fades on either side of it
(Cohen and Massaro 1993). So the lips round well before "oo", and nothing keeps them open in "m".
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cospeech.face.lips_shapes import VISEMES
from cospeech_training.lips.phones import Phone

RATE = 100  # steps a second
_SMOOTHING = 0.013  # seconds
_LONGEST_SCHWA = 0.065  # seconds; a longer AH is the open vowel of "cup"
_GLIDE_AT = 0.65  # of a diphthong


class _Pull(NamedTuple):
    strength: float
    before: float  # seconds in which the pull fades by a factor of e
    after: float


_LIPS = _Pull(16, 0.009, 0.008)
_TEETH = _Pull(2, 0.018, 0.015)
_TONGUE = _Pull(0.8, 0.018, 0.018)
_BREATH = _Pull(0.15, 0.02, 0.02)
_VOWEL = _Pull(1.3, 0.025, 0.025)
_ROUNDED = _Pull(1.6, 0.06, 0.035)
_PAUSE = _Pull(0.25, 0.01, 0.01)

_TARGETS: dict[str, tuple[_Pull, dict[str, float]]] = {
    "pause": (_PAUSE, {"sil": 1}),
    "P B M": (_LIPS, {"PP": 1}),
    "F V": (_LIPS, {"FF": 1}),
    "TH DH": (_TEETH, {"TH": 1}),
    "S Z": (_TEETH, {"SS": 1}),
    "SH ZH CH JH": (_TEETH, {"CH": 1}),
    "T D": (_TONGUE, {"DD": 1}),
    "N L": (_TONGUE, {"nn": 1}),
    "K G NG": (_TONGUE, {"kk": 1}),
    "HH": (_BREATH, {"kk": 1}),
    "R": (_VOWEL, {"RR": 1}),
    "ER": (_VOWEL, {"RR": 0.8, "E": 0.2}),
    "AA AY AW": (_VOWEL, {"aa": 1}),
    "AE": (_VOWEL, {"aa": 0.75, "E": 0.25}),
    "AH": (_VOWEL, {"aa": 0.6, "E": 0.4}),
    "schwa": (_VOWEL, {"E": 0.5, "nn": 0.5}),
    "EH": (_VOWEL, {"E": 0.8, "aa": 0.2}),
    "EY": (_VOWEL, {"E": 1}),
    "IH": (_VOWEL, {"I": 0.55, "E": 0.45}),
    "IY Y": (_VOWEL, {"I": 1}),
    "AO": (_VOWEL, {"O": 0.7, "aa": 0.3}),
    "OW OY": (_ROUNDED, {"O": 1}),
    "UH": (_VOWEL, {"U": 0.5, "O": 0.5}),
    "UW": (_ROUNDED, {"U": 1}),
    "W": (_ROUNDED._replace(strength=3, after=0.02), {"U": 1}),
}
_TARGET_OF = {name: target for names, target in _TARGETS.items() for name in names.split()}
_GLIDES = {"AY": "IH", "EY": "IY", "OY": "IH", "AW": "UH", "OW": "UH"}


def viseme_track(phones: Sequence[Phone], steps: int) -> np.ndarray:
    """(steps, visemes) weights, which add up to 1 at each step."""
    parts = list(_parts(phones, steps / RATE))
    starts, ends = np.array([part[:2] for part in parts], np.float32).T
    pulls, shapes = zip(*(_TARGET_OF[part.name] for part in parts), strict=True)
    strength, before, after = np.array(pulls, np.float32).T
    time = (np.arange(steps, dtype=np.float32)[:, None] + 0.5) / RATE
    distance = np.maximum((starts - time) / before, (time - ends) / after).clip(0, 30)
    blends = np.array([[shape.get(name, 0) for name in VISEMES] for shape in shapes], np.float32)
    weights = (strength * np.exp(-distance)) @ blends
    return gaussian_filter1d(weights / weights.sum(1, keepdims=True), _SMOOTHING * RATE, axis=0)


def _parts(phones: Sequence[Phone], seconds: float) -> Iterator[Phone]:
    """The stretches that each have one target, pauses among them."""
    done = 0.0
    for start, end, name in phones:
        if start > done:
            yield Phone(done, start, "pause")
        name, done = name.rstrip("012"), end
        if name in _GLIDES:
            turn = start + _GLIDE_AT * (end - start)
            yield from (Phone(start, turn, name), Phone(turn, end, _GLIDES[name]))
        elif name in _TARGET_OF:
            short = name == "AH" and end - start < _LONGEST_SCHWA
            yield Phone(start, end, "schwa" if short else name)
    yield Phone(done, seconds, "pause")
