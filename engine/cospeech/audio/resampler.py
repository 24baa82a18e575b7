"""Bring a stream of audio to 16 kHz."""

import av
import numpy as np

from cospeech.speech.features import SAMPLE_RATE


class Resampler:
    """FFmpeg's, as for files. It holds back about a millisecond."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._filter = av.AudioResampler("flt", "mono", SAMPLE_RATE)

    def convert(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """Mono float32 in and out."""
        if self.rate == SAMPLE_RATE:
            return samples
        frames = []
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = self.rate
            frames += self._filter.resample(frame)
        if last:
            frames += self._filter.resample(None)
        return np.concatenate([samples[:0], *(frame.to_ndarray()[0] for frame in frames)])
