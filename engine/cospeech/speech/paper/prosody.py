"""Energy and pitch with their slopes, measured ten times a frame and averaged."""

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.paper import pitch
from cospeech.speech.paper.windows import centred_windows
from cospeech_client.wire import FPS

PROSODY = ("energy", "energy_slope", "pitch", "pitch_slope")
_STEPS = 10  # a frame
_STEP_SECONDS = 1 / (FPS * _STEPS)
_LEAD = 3 * _STEPS  # analysed before the first frame, so that the pitch path runs on into it
# Praat's intensity for pitches from 100 Hz: 64 ms, with side lobes 190 dB down.
_TAPER = np.kaiser(1025, 20.24).astype(np.float32)
_HEARING_THRESHOLD = 4e-10  # power at 0 dB, taking samples as pascals


def prosody(audio: np.ndarray, start: int, frames: int, peak: float) -> np.ndarray:
    """(frames, PROSODY) from sample `start`. `peak` is the recording's largest amplitude."""
    steps = np.arange(-_LEAD, frames * _STEPS)
    centres = start + np.round(steps * _STEP_SECONDS * SAMPLE_RATE).astype(int)

    def windows(size: int) -> np.ndarray:
        """Where a window overhangs the audio, the value is undefined, and counts as 0."""
        inside = centres.clip(size // 2, len(audio) - size // 2)
        return centred_windows(audio, inside, size) * (centres == inside)[:, None]

    pressure = windows(len(_TAPER))
    power = (pressure - pressure.mean(1, keepdims=True)) ** 2 @ _TAPER / _TAPER.sum()
    decibels = 10 * np.log10(np.maximum(power / _HEARING_THRESHOLD, 10.0))
    hz = pitch.pitch_hz(windows(pitch.WINDOW), _STEP_SECONDS, peak)
    values = np.maximum(0, [np.log(decibels) - 3, np.log(hz + 1) - 4])
    slopes = np.diff(values, prepend=0) / (1000 * _STEP_SECONDS)  # per millisecond
    columns = np.stack([values, slopes], 1)[..., _LEAD:]
    return columns.reshape(len(PROSODY), frames, _STEPS).mean(2).T
