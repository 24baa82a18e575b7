"""Bring a stream of audio to 16 kHz."""

import math

import av
import numpy as np

from cospeech.speech.features import SAMPLE_RATE

_PHASE_BITS = 10  # FFmpeg's default: 1,024 filters, for each position between two input samples


class Resampler:
    """FFmpeg's, as for files. It holds back about a millisecond."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._filter: av.AudioResampler | None = None  # made on first use, and freed after the last

    def convert(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """Mono float32 in and out."""
        if self.rate == SAMPLE_RATE:
            return samples
        frames = []
        if len(samples):
            self._filter = self._filter or self._new_filter()
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = self.rate
            frames += self._filter.resample(frame)
        if last and self._filter:
            frames += self._filter.resample(None)
            self._filter = None
        return np.concatenate([samples[:0], *(frame.to_ndarray()[0] for frame in frames)])

    def _new_filter(self) -> av.AudioResampler:
        # A high rate has long filters and needs fewer of them. With all 1,024, a rate such as
        # 383,999 Hz takes 20 ms and 3 MB to set up. The usual rates are exact with fewer still.
        bits = _PHASE_BITS - max(math.floor(math.log2(self.rate / SAMPLE_RATE)), 0)
        options = {"phase_shift": str(bits)}
        return av.AudioResampler("flt", "mono", SAMPLE_RATE, options=options, threads=1)
