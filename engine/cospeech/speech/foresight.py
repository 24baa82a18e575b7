"""What is coming, for speech that is known ahead.

A stroke can land on its syllable only if it is prepared first. So each row is told of the next
stressed syllable, and takes that syllable's dice and arousal in place of its own.
"""

import numpy as np

from cospeech.speech.prosody import COLUMN, COMING, DICE, STRESS_FRAMES

NOTICE = 18  # frames before a beat at which it is announced
FRAMES = NOTICE + STRESS_FRAMES  # of audio beyond a row that bear on it: 0.8 s

_WAITS = np.arange(NOTICE + 2, dtype=np.float32)  # the last stands for any longer wait
# By the wait for the beat: the countdown, then the shares of its stress in the last three columns.
_SHAPES = np.stack(
    [
        2 * (1 - _WAITS / _WAITS[-1]),
        2 * (_WAITS <= NOTICE),
        2 * np.exp(-np.square((_WAITS - 7) / 4)) * (_WAITS <= NOTICE),
        2 * np.exp(-np.square(_WAITS / 3.5)) * (_WAITS <= NOTICE),
    ],
    1,
    dtype=np.float32,
)
_FILLED = slice(COLUMN[COMING[0]], COLUMN[COMING[-1]] + 1)


def foresee(features: np.ndarray, sighted: np.ndarray, known: np.ndarray) -> None:
    """Fill in (streams, frames, values) wherever `sighted`, (streams, frames), is True.

    A stream's rows from its `known` on have not been heard, and must be 0.
    """
    streams, frames = np.nonzero(sighted)
    marks = features[..., [COLUMN["beat"], COLUMN["voice"]]] == 1
    numbers = np.arange(features.shape[1])[:, None]
    next_marks = np.minimum.accumulate(np.where(marks, numbers, 2**30)[:, ::-1], 1)[:, ::-1]
    to_beat, to_voice = (next_marks[streams, frames] - frames[:, None]).T
    wait = np.minimum(to_beat, NOTICE + 1)
    source = frames + wait * (wait <= NOTICE)
    settled = np.minimum(source + STRESS_FRAMES, known[streams] - 1)
    coming = np.ones((len(frames), len(COMING)), np.float32)
    coming[:, 1], coming[:, 2:] = to_voice <= FRAMES, _SHAPES[wait]
    coming[:, 3:] *= features[streams, settled, COLUMN["stress"], None]
    features[streams, frames, _FILLED] = coming
    for columns in (DICE, COLUMN["arousal"]):
        features[streams, frames, columns] = features[streams, source, columns]
