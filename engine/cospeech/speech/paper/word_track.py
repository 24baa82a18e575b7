"""The words of one stream, as the paper's model sees them."""

import re
import string
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cospeech.speech.paper.vectors import LookUp
from cospeech.speech.words import WORD_SECONDS, Word, is_laughter
from cospeech_client.wire import FPS

FLAGS = ("laughter", "silence")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + "\u2018\u2019\u201c\u201d\u2026")
# GENEA writes a word that is said while laughing as "Yeah#.", and the paper's model learned those
# with the laughter flag set. "C#" and "#1" do not match.
_SAID_LAUGHING = re.compile(r"(?:[^\W\d][\w']|\bI)[.,!?]?#+(?![\w#])")


class _Span(NamedTuple):
    start: int  # frames
    end: int
    word: str  # empty where there was only punctuation
    laughter: bool


class PaperWordTrack:
    """A word's vector lasts while it is spoken. Where two overlap, the later one wins."""

    def __init__(self, look_up: LookUp, width: int) -> None:
        self._look_up, self._width = look_up, width
        self._spans: list[_Span] = []  # in time order

    def add(self, words: Iterable[Word], earliest_frame: int = 0) -> None:
        """Of a word that came late, only the part from `earliest_frame` on counts."""
        for word in _with_durations(words):
            text = word.text.encode(errors="ignore").decode()  # drops lone surrogates
            parts = text.translate(_NO_PUNCTUATION).split() or [""]
            laughter = is_laughter(text) or bool(_SAID_LAUGHING.search(text))
            first, last = int(word.start * FPS), int(word.end * FPS)
            for index, part in enumerate(parts):
                start = max(first + (last - first) * index // len(parts), earliest_frame)
                end = first + (last - first) * (index + 1) // len(parts)
                if start < end:
                    self._spans.append(_Span(start, end, part, laughter))
        self._spans.sort(key=lambda span: span.start)

    def drop_from(self, frame: int) -> None:
        kept = (span for span in self._spans if span.start < frame)
        self._spans = [span._replace(end=min(span.end, frame)) for span in kept]

    def vectors(self, first_frame: int, count: int) -> np.ndarray:
        """(count, width + FLAGS). Words that ended before `first_frame` are forgotten."""
        self._spans = [span for span in self._spans if span.end > first_frame]
        rows = np.zeros((count, self._width + len(FLAGS)), np.float32)
        rows[:, -1] = 1
        for span in self._spans:
            if span.start >= first_frame + count:
                break
            spoken = rows[max(span.start - first_frame, 0) : span.end - first_frame]
            spoken[:, : self._width] = self._look_up(span.word) if span.word else 0
            spoken[:, self._width :] = span.laughter, 0
        return rows


def _with_durations(words: Iterable[Word]) -> Iterator[Word]:
    """The recogniser gives only the instant at which it knew some words: they lead up to it."""
    for (start, end), group in groupby(words, lambda word: (word.start, word.end)):
        if start == end:
            texts = [word.text for word in group]
            yield Word(" ".join(texts), end - WORD_SECONDS * len(texts), end)
        else:
            yield from group
