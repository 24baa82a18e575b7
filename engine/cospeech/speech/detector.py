"""Tells speech from other sound, such as typing, doors and music.

A small causal network scores each frame's spectrum. `python -m cospeech_training.speech_detector`
rebuilds it.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from cospeech.onnx_session import cpu_session

GRAPH = Path(__file__).with_name("detector.onnx")
# The first of each band's bins, which are 15.6 Hz apart. Up to 2.3 kHz the bands are narrow enough
# to part a voice's harmonics. The last edge ends the last band, at 7.5 kHz.
_EDGES = np.r_[4:148:2, np.geomspace(148, 480, 25).round().astype(int)]
BANDS = len(_EDGES) - 1
PAST_FRAMES = 2  # The network compares each frame with this many before it.
MEMORY = 64  # the size of its recurrent state
# The log odds of speech at which the answer changes. To miss speech is the worse fault.
_ON, _OFF = 0.5, -3.0


class DetectorState:
    """What the detector remembers of one stream."""

    def __init__(self) -> None:
        self.past = np.zeros((1, PAST_FRAMES, BANDS), np.float32)  # log powers above silence
        self.memory = np.zeros(MEMORY, np.float32)
        self.speech = False  # the last answer


def band_powers(power: np.ndarray) -> np.ndarray:
    """The network's input: (..., bands) sums of the (..., 513) power spectrum."""
    return np.add.reduceat(power, _EDGES, -1, np.float32)[..., :-1]


def is_speech(states: Sequence[DetectorState], power: np.ndarray) -> np.ndarray:
    """(streams, frames) True within phrases of speech. Each stream's state is updated in place.

    `power` is the (streams, frames, 513) result of `features.power_spectra`.
    """
    if not power.size:
        return np.zeros(power.shape[:2], bool)
    inputs = {
        "bands": band_powers(power)[:, None],
        "past": np.array([state.past for state in states]),
        "memory": np.array([[state.memory for state in states]]),
    }
    scores, past, memory = _session().run(None, inputs)
    answers = []
    for stream, (state, own) in enumerate(zip(states, scores.T[0].tolist(), strict=True)):
        state.past, state.memory = past[stream], memory[0, stream]
        for score in own:
            state.speech = score > (_OFF if state.speech else _ON)
            answers.append(state.speech)
    return np.array(answers).reshape(power.shape[:2])


@functools.cache
def _session() -> onnxruntime.InferenceSession:
    return cpu_session(GRAPH)
