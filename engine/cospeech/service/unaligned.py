"""An utterance's script and audio, on their way to the aligner."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from cospeech.perform.passage import Passage
from cospeech.speech.features import SAMPLE_RATE

_keys = itertools.count()


class UnalignedScript:
    def __init__(self, passage: Passage) -> None:
        self.key, self.passage = next(_keys), passage
        self.dropped = False  # Its utterance was cut short, so its words are no longer wanted.
        self._texts: list[str] = []
        self._audio: deque[np.ndarray] = deque()
        self._given = 0  # samples
        self._ended = False

    def add_text(self, texts: Iterable[str]) -> None:
        self._texts += texts

    def add_audio(self, samples: np.ndarray, last: bool) -> None:
        self._audio.append(samples)
        self._ended = last

    @property
    def all_given(self) -> bool:
        return self.dropped or (self._ended and not self._audio)

    def pieces(self, until: float) -> Iterator[tuple[str, np.ndarray, bool]]:
        """New text, the audio before this time of the timeline, and whether that is the last."""
        while self._audio and not self.dropped:
            if self._given / SAMPLE_RATE > self.passage.own_time(until):
                return
            text, self._texts = " ".join(self._texts), []
            self._given += len(samples := self._audio.popleft())
            yield text, samples, self.all_given
