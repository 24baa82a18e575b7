"""Measure the lips against timed phones, through the same stream that users drive."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cospeech.audio.files import read_audio
from cospeech.face.lips_shapes import VISEME_SHAPES
from cospeech.model.runtime import Model
from cospeech.perform.layers.lips import LipsLayer
from cospeech.perform.performer import Performer
from cospeech.perform.schedule import WINDOW, Schedule
from cospeech.perform.stream import GestureStream
from cospeech.pose.face import FACE, SHAPE
from cospeech.pose.motion import concatenate
from cospeech_client.wire import FPS
from cospeech_training.lips.articulation import RATE, viseme_track
from cospeech_training.lips.phones import Phone

# Live lips are the same for any hop, and the body's model is far quicker on a long one.
SCHEDULES = {"known ahead": WINDOW, "live": Schedule(hop=FPS, horizon=FPS)}
_OPEN = "AA AE AH1 AO AW AY"
_CLOSED = "P B M"
_ROUND, _SPREAD = "UW W OW", "IY IH EY EH AE AA"
_BITTEN, _UNBITTEN = "F V", "P B M TH DH S Z SH T D N L K G"
_SHUT = 0.05  # `jawOpen` below this is a mouth at rest
_TOUCHING = 0.07  # `jawOpen` less `mouthClose`, below which the lips look closed
_PAUSE_MARGIN = 0.2  # seconds from any phone
_JAW = SHAPE["jawOpen"]


class Speaker:
    def __init__(self) -> None:
        self._model, self._performer = Model(), Performer(auto_gestures=False, face=False)
        self._performer.layers = [LipsLayer()]

    def face(self, recording: Path, schedule: Schedule) -> np.ndarray:
        """(frames, 52)."""
        stream = GestureStream(self._model, schedule, performer=self._performer)
        stream.push_audio(read_audio(recording))
        first = stream.pull()
        stream.finish()
        return concatenate([first, stream.pull()]).channels[FACE]


def speech_figures(
    faces: Sequence[np.ndarray], phones: Sequence[Sequence[Phone]]
) -> dict[str, float]:
    """Percentages over all the recordings, and the delay. A phone is read at its middle frame."""
    names = [phone.name for own in phones for phone in own]
    middles = [[int((p.start + p.end) / 2 * FPS) for p in own] for own in phones]
    rows = [face.take(at, 0, mode="clip") for face, at in zip(faces, middles, strict=True)]
    shapes = np.concatenate(rows)

    def of(kinds: str, shape: str) -> np.ndarray:
        wanted = kinds.split()
        return shapes[[n in wanted or n.rstrip("012") in wanted for n in names], SHAPE[shape]]

    def greater(shape: str, more: str, less: str) -> float:
        return share_greater(of(more, shape), of(less, shape))

    def touching(kinds: str) -> float:
        return _percent(of(kinds, "jawOpen") - of(kinds, "mouthClose") < _TOUCHING)

    pauses = [face[_in_pause(own, len(face))] for face, own in zip(faces, phones, strict=True)]
    return {
        "jaw wider in open vowels than in p, b, m, % of pairs": greater("jawOpen", _OPEN, _CLOSED),
        "lips closed in p, b, m, %": touching(_CLOSED),
        "lips closed in open vowels, %": touching(_OPEN),
        "lips rounder in oo, w, oh, % of pairs": greater("mouthPucker", _ROUND, _SPREAD),
        "lip further in for f, v, % of pairs": greater("mouthRollLower", _BITTEN, _UNBITTEN),
        "shut in pauses, % of frames": share_shut(np.concatenate(pauses)),
        "delay, ms": _delay(faces, phones),
    }


def share_greater(more: np.ndarray, less: np.ndarray) -> float:
    """The percentage of all pairs in which the one from `more` is greater. A tie is a miss."""
    pairs = len(more) * len(less)
    return 100 * np.searchsorted(np.sort(less), more).sum() / pairs if pairs else np.nan


def share_shut(face: np.ndarray) -> float:
    return _percent(face[:, _JAW] < _SHUT)


def _percent(truths: np.ndarray) -> float:
    return 100 * float(truths.mean()) if len(truths) else np.nan


def _in_pause(phones: Sequence[Phone], frames: int) -> np.ndarray:
    paused = np.ones(frames, bool)
    for start, end, _ in phones:
        paused[max(int((start - _PAUSE_MARGIN) * FPS), 0) : int((end + _PAUSE_MARGIN) * FPS)] = (
            False
        )
    return paused


def _delay(faces: Sequence[np.ndarray], phones: Sequence[Sequence[Phone]]) -> float:
    """Milliseconds by which the jaw follows the one that the phones call for, at the best fit.

    A frame stands for the middle of its own audio, so a wait for that audio is not counted.
    """
    delays = np.arange(-100, 201, 2)
    wanted = []
    for face, own in zip(faces, phones, strict=True):
        jaw = viseme_track(own, len(face) * RATE // FPS) @ VISEME_SHAPES[:, _JAW]
        times = (np.arange(len(face)) + 0.5) / FPS - delays[:, None] / 1000
        wanted.append(np.interp(times, (np.arange(len(jaw)) + 0.5) / RATE, jaw))
    fits = np.corrcoef(np.concatenate(faces)[:, _JAW], np.concatenate(wanted, 1))[0, 1:]
    return float(delays[fits.argmax()])
