"""An agent's audio, from its arrival until its frames are published. Nothing is kept longer."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cospeech.perform.passage import Passage
from cospeech.perform.stream import GestureStream
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.recogniser import BLOCK

SILENT_DB = -100.0
_keys = itertools.count()


class _Piece(NamedTuple):
    end: int  # its position on the timeline, in samples
    samples: np.ndarray
    arrived: float | None


class Tape:
    """Sources write to a stream through it, so that the meter and the recogniser hear it too."""

    def __init__(self, stream: GestureStream) -> None:
        self.stream = stream
        self.clear()

    def clear(self) -> None:
        self.key = next(_keys)  # The recogniser takes each key as one unbroken stream of audio.
        self._unplayed: deque[_Piece] = deque()
        self._unrecognised: deque[_Piece] = deque()
        self._recognise_until = 0
        self._filler_from: int | None = None  # the frame where silence that only fills in starts

    def write(
        self,
        samples: np.ndarray,
        arrived: float | None = None,
        recognise: bool = False,
        passage: Passage | None = None,
    ) -> None:
        """`arrived` is None for audio that is meant to wait, and so has no latency."""
        start, self._filler_from = self.stream.samples, None
        self.stream.timeline.add_audio(samples, passage)
        if recognise:  # The silence that follows is heard too, which brings out the last word.
            self._recognise_until = start + len(samples) + SAMPLE_RATE
        for at in range(0, len(samples), BLOCK):
            part = samples[at : at + BLOCK]
            piece = _Piece(start + at + len(part), part, arrived)
            self._unplayed.append(piece)
            if piece.end <= self._recognise_until:
                self._unrecognised.append(piece)

    def fill_to(self, frame: int) -> None:
        """Add silence up to this frame, for want of audio."""
        if (missing := first_sample(frame) - self.stream.samples) > 0:
            first_silent = whole_frames(self.stream.samples - 1) + 1
            self.write(np.zeros(missing, np.float32))
            self._filler_from = first_silent

    @property
    def end(self) -> int:
        """The sample where the audio ends, leaving out silence that only fills in."""
        return self.stream.samples if self._filler_from is None else first_sample(self._filler_from)

    def take_back_filler(self) -> None:
        """Make way for real audio, so that it does not wait behind silence."""
        if self._filler_from is not None:
            self.stream.take_back_audio(self._filler_from)
            self._filler_from = None
            for pieces in (self._unplayed, self._unrecognised):
                while pieces and pieces[-1].end > self.stream.samples:
                    pieces.pop()

    def skip(self, frames: int, drafted_too: bool) -> None:
        """Cut this much out of the audio that is still to come."""
        cut = self.stream.skip(frames, drafted_too)
        kept = self._unplayed, self._unrecognised
        self.clear()
        self._unplayed, self._unrecognised = (
            deque(p._replace(end=p.end - len(cut)) for p in pieces if p.end > cut.stop)
            for pieces in kept
        )

    def play(self, sample: int) -> float | None:
        """Move on to this sample, and say when it arrived."""
        while self._unplayed and self._unplayed[0].end <= sample:
            self._unplayed.popleft()
        return self._unplayed[0].arrived if self._unplayed else None

    def blocks_to_recognise(self, until: int) -> Iterator[tuple[np.ndarray, int]]:
        """Samples, and where they end. Small pieces wait until they fill a block."""
        pieces = self._unrecognised
        while pieces and pieces[0].end <= until and pieces[-1].end - pieces[0].end >= BLOCK:
            parts: list[np.ndarray] = []
            while pieces and sum(map(len, parts)) < BLOCK:
                end, samples, _ = pieces.popleft()
                parts.append(samples)
            yield np.concatenate(parts), end

    @property
    def level(self) -> float:
        """Of the audio being played, in dB from full scale."""
        power = np.mean(self._unplayed[0].samples ** 2) if self._unplayed else 0
        return float(10 * np.log10(max(power, 10 ** (SILENT_DB / 10))))
