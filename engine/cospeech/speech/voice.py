"""Which frames hold a voice. Three tests must agree: webrtcvad, the level, and our detector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cospeech.speech import detector, features


class VoiceListener(features.FeatureExtractor):
    """What the tests remember of one audio stream."""

    def __init__(self) -> None:
        super().__init__()
        self.detector = detector.DetectorState()


class Heard(NamedTuple):
    voice: np.ndarray  # (streams, frames) True in speech
    power: np.ndarray  # (streams, frames, 513) the spectrum
    bands: features.BandLevels


def listen(
    streams: Sequence[VoiceListener], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
) -> Heard:
    """Each block holds the same number of whole frames, from its stream's first frame on."""
    windows, power = features.power_spectra(streams, blocks, first_frames)
    bands = features.band_levels(streams, power)
    is_speech = detector.is_speech([stream.detector for stream in streams], power)
    above_noise = bands.above_noise[:, 0] * is_speech
    voice, _ = features.voice_activity(streams, windows, bands.peak, above_noise)
    return Heard(voice, power, bands)
