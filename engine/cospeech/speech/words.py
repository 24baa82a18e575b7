"""Words, and the vectors that the model sees for them."""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cospeech_client.wire import FPS

LAUGHTER = "#"  # the whole text of a Word that is a laugh
WORD_SECONDS = 0.3  # about how long a word lasts in conversation
WORD_FRAMES = 54  # how long the model sees a word, which is how long its gesture lasts
# Cosines of a word's age tell the model how far into the gesture it is.
_AGE_CODE = np.cos(np.pi * np.outer(np.arange(WORD_FRAMES) / WORD_FRAMES, np.arange(1, 9)))
_LONGEST_PHRASE = 3  # words


@dataclass(frozen=True)
class Word:
    text: str  # one word, or several that share the time evenly
    start: float  # seconds of audio
    end: float
    recognised: bool = False  # `start` is when a recogniser knew it, a little after it was spoken


def is_laughter(text: str) -> bool:
    """Whether the text is GENEA's mark for a laugh: # or ###, with no word beside it."""
    return bool(re.fullmatch(r"\s*#+[.,!?]*\s*", text))


def plain_words(text: str) -> list[str]:
    """Lower case, without punctuation. The laughter mark reads as "haha"."""
    if is_laughter(text):
        return ["haha"]
    return re.findall(r"\w+", re.sub("['\u2019]", "", text.lower()))


@dataclass(frozen=True)
class WordTable:
    """Vectors for words and short phrases, keyed as `plain_words` spells them. The rest are 0."""

    dimensions: Sequence[str]
    vectors: Mapping[str, Sequence[float]]

    def look_up(self, last_words: Sequence[str]) -> Sequence[float] | None:
        """The vector of the longest phrase that ends with the last of these words."""
        for first in range(len(last_words)):
            if vector := self.vectors.get(" ".join(last_words[first:])):
                return vector
        return None


class WordTrack:
    """The words of one stream, as a vector a frame. Where two overlap, the later one wins."""

    def __init__(self, table: WordTable) -> None:
        self._table = table
        self._last_words: deque[str] = deque(maxlen=_LONGEST_PHRASE)
        self._cues: list[tuple[int, Sequence[float]]] = []  # first frame and vector, in time order

    def add(self, words: Iterable[Word], earliest_frame: int = 0) -> None:
        """A word that starts before `earliest_frame` came late, and takes effect there."""
        for word in words:
            parts = plain_words(word.text)
            for index, part in enumerate(parts):
                self._last_words.append(part)
                start = round(FPS * (word.start + (word.end - word.start) * index / len(parts)))
                vector = self._table.look_up(list(self._last_words))
                if vector and start + WORD_FRAMES > earliest_frame:
                    self._cues.append((max(start, earliest_frame), vector))
        self._cues.sort(key=lambda cue: cue[0])

    def drop_from(self, frame: int) -> None:
        self._cues = [cue for cue in self._cues if cue[0] < frame]

    def vectors(self, first_frame: int, count: int) -> np.ndarray:
        """(count, dimensions + age code). Words that ended before `first_frame` are forgotten."""
        while self._cues and self._cues[0][0] + WORD_FRAMES <= first_frame:
            del self._cues[0]
        width = len(self._table.dimensions)
        rows = np.zeros((count, width + _AGE_CODE.shape[1]), np.float32)
        for start, vector in self._cues:
            if start >= first_frame + count:
                break
            ages = np.arange(
                max(first_frame - start, 0), min(first_frame + count - start, WORD_FRAMES)
            )
            rows[ages + start - first_frame, :width] = vector
            rows[ages + start - first_frame, width:] = _AGE_CODE[ages]
        return rows
