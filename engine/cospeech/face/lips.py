"""The network that hears the mouth's shape in audio. `cospeech_training.lips` trains it."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from cospeech.onnx_session import cpu_session
from cospeech.speech.features import sliding

GRAPH = Path(__file__).with_name("lips.onnx")
LOOK_AHEAD = 3  # frames after its own that a frame's shape may depend on, if they are known
MEMORY_SIZE = 128  # values in each of the two states that the network's LSTM carries

# A frame is heard as three overlapping windows. The last one ends where the frame does.
WINDOW, WINDOW_HOP, WINDOWS = 384, 178, 3  # samples, samples, count
SPAN = WINDOW + (WINDOWS - 1) * WINDOW_HOP
# The taper peaks late, so that the newest samples count.
_TAPER = np.concatenate([np.hanning(576)[:288], np.hanning(192)[96:]]).astype(np.float32)


def spectra(samples: np.ndarray) -> np.ndarray:
    """(..., WINDOW) -> (..., bins) magnitudes."""
    # NumPy transforms float32 several times as fast when it has a scale to apply.
    return np.abs(np.fft.rfft(samples * _TAPER, norm="forward"))


@cache
def load_network() -> onnxruntime.InferenceSession:
    return cpu_session(GRAPH)


def hear_visemes(spans: np.ndarray, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the visemes' weights, (frames, agents, LOOK_AHEAD + 1, visemes), and the new memory.

    `spans` is (frames, agents, SPAN): the samples that end with each frame. `memory` is
    (2, agents, MEMORY_SIZE), and starts as zeros. On hearing a frame, the network gives its guess
    at that frame, and then at each of the few before it. The weights are all 0 without speech.
    """
    inputs = {"spectra": spectra(sliding(spans, WINDOW, WINDOW_HOP)), "memory": memory}
    weights, memory = load_network().run(["weights", "new_memory"], inputs)
    return weights.reshape(*spans.shape[:2], LOOK_AHEAD + 1, -1), memory
