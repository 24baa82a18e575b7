"""The self-supervised speech encoder, on one window of audio."""

from pathlib import Path

import numpy as np

from cospeech.onnx_session import cpu_session
from cospeech.speech.features import first_sample
from cospeech.speech.hearing import WINDOW_FRAMES

WINDOW_SAMPLES = first_sample(WINDOW_FRAMES)
STRIDE = 320  # samples from one of the encoder's states to the next


class SpeechEncoder:
    def __init__(self, graph: Path | bytes, threads: int = 1) -> None:
        self._session = cpu_session(graph, threads)

    def states(self, audio: np.ndarray) -> np.ndarray:
        """(states, width) for at most WINDOW_SAMPLES of normalised audio."""
        window = np.pad(audio.astype(np.float32), (0, WINDOW_SAMPLES - len(audio)))
        return self._session.run(None, {"audio": window[None]})[0][0]

    def at(self, audio: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """(positions, width): the states, interpolated linearly at those samples."""
        states = self.states(audio)
        before, past = np.divmod(positions, STRIDE)
        first, second = states.take([before, before + 1], axis=0, mode="clip")
        return first + (second - first) * (past / STRIDE)[:, None]
