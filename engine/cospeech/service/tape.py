"""An agent's audio, from its arrival until its frames are published. Nothing is kept longer."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.recogniser import BLOCK

SILENT_DB = -100.0
_speakers = itertools.count()


class _Piece(NamedTuple):
    end: int  # the stream's sample count after it
    samples: np.ndarray
    arrived: float | None


class Tape:
    def __init__(self) -> None:
        self.speaker = next(_speakers)  # as the recogniser knows it
        self._unplayed: deque[_Piece] = deque()
        self._unheard: deque[_Piece] = deque()
        self._listen_until = 0

    def append(
        self, samples: np.ndarray, start: int, arrived: float | None, recognise: bool
    ) -> None:
        """`arrived` is None for audio that is meant to wait, and so has no latency."""
        if recognise:  # and the silence after it, which brings out the last word
            self._listen_until = start + len(samples) + SAMPLE_RATE
        for at in range(0, len(samples), BLOCK):
            part = samples[at : at + BLOCK]
            piece = _Piece(start + at + len(part), part, arrived)
            self._unplayed.append(piece)
            if piece.end <= self._listen_until:
                self._unheard.append(piece)

    def play(self, sample: int) -> float | None:
        """Move on to this sample, and say when it arrived."""
        while self._unplayed and self._unplayed[0].end <= sample:
            self._unplayed.popleft()
        return self._unplayed[0].arrived if self._unplayed else None

    def blocks_to_recognise(self, until: int) -> Iterator[tuple[np.ndarray, int]]:
        """Samples, and where they end. Small pieces wait until they fill a block."""
        unheard = self._unheard
        while unheard and unheard[0].end <= until and unheard[-1].end - unheard[0].end >= BLOCK:
            parts: list[np.ndarray] = []
            while unheard and sum(map(len, parts)) < BLOCK:
                end, samples, _ = unheard.popleft()
                parts.append(samples)
            yield np.concatenate(parts), end

    @property
    def level(self) -> float:
        """Of the audio being played, in dB from full scale."""
        power = np.mean(self._unplayed[0].samples ** 2) if self._unplayed else 0
        return float(10 * np.log10(max(power, 10 ** (SILENT_DB / 10))))
