"""Read a passage's words for the gestures that they call for, a little at a time."""

import bisect
import math
from collections import deque
from collections.abc import Container
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from cospeech.gestures.choice import WORDS_AFTER, WORDS_BEFORE, Choice, Chooser
from cospeech.speech.words import WORD_SECONDS, Word
from cospeech_client.tags import TAG

_WINDOW = 28  # words that the chooser judges at once
_WINDOW_CHARACTERS = 1000  # of rows split for one window, which bounds the work on tags too
_SENTENCE_PAUSE = 0.6  # seconds of silence that end a sentence in a transcript with no punctuation
_RECOGNISER_LAG = 0.5  # seconds, roughly, from a word's start until a recogniser is sure of it
_NEXT_WORD_WAIT = 0.35  # seconds for which a doubtful recognised word waits for the next


class Mark(NamedTuple):
    """A gesture that the text calls for."""

    seconds: float  # of its stroke, in the passage's own time
    name: str
    confidence: float  # 0 to 1, or infinite for a tag

    @property
    def is_tag(self) -> bool:
        return self.confidence == math.inf


@dataclass
class _Spoken:
    """One word."""

    text: str
    start: float
    end: float
    recognised: bool
    choice: Choice | None = None
    marked: bool = False


class Script:
    """Put timed text in `rows`, call `read`, and take gestures from `marks`."""

    def __init__(self) -> None:
        self.rows: deque[Word] = deque()  # in time order; each holds any number of words and tags
        self.marks: list[Mark] = []  # in time order
        self._before: deque[str] = deque(maxlen=WORDS_BEFORE)  # the words that are done with
        self._words: list[_Spoken] = []
        self._settled = 0  # how many of those were judged with all the context that matters
        self._judged_as_ending = False
        self._tags: list[str] = []  # waiting for the next word

    @property
    def is_done(self) -> bool:
        """Whether the rows so far hold nothing more to find."""
        if self.rows or self.marks or self._settled or self._tags:
            return False
        waiting = any(word.choice and not word.marked for word in self._words)
        return not self._words or (self._judged_as_ending and not waiting)

    def read(
        self, now: float, until: float, closed: bool, names: Container[str], chooser: Chooser | None
    ) -> bool:
        """Mark the gestures before `until`. Returns False if it must be called again for that.

        `closed` means that no more rows are expected. One call judges one window at most.
        """
        if not self._settled and (self.rows or self._ends(now, closed) != self._judged_as_ending):
            if self._next_start() >= until:
                return True
            self._split_rows(names, closed)
            self._judge(self._ends(now, closed), chooser)
        # The last words lack the context after them, so they count only if there is none to have.
        all_read = not self.rows and len(self._words) <= _WINDOW
        usable = self._words if all_read else self._words[: self._settled]
        due = list(takewhile(lambda word: word.start < until, usable))
        for word in due:
            if word.choice and not word.marked:
                word.marked = True
                bisect.insort(
                    self.marks, Mark(word.start, word.choice.name, word.choice.confidence)
                )
        if done := min(len(due), self._settled):
            self._before.extend(word.text for word in due[:done])
            del self._words[:done]
            self._settled -= done
        return all_read or self._next_start() >= until

    def _ends(self, now: float, closed: bool) -> bool:
        """Whether the text is known to end with the words in hand."""
        if self.rows or not 0 < len(self._words) <= _WINDOW:
            return False
        last = self._words[-1]
        # A recogniser may be in the middle of a phrase, as after the "no" of "no problem".
        return now > last.start + _RECOGNISER_LAG + _NEXT_WORD_WAIT if last.recognised else closed

    def _next_start(self) -> float:
        if self._words:
            return self._words[0].start
        return _span(self.rows[0])[0] if self.rows else math.inf

    def _split_rows(self, names: Container[str], closed: bool) -> None:
        characters = 0
        while self.rows and len(self._words) < _WINDOW and characters < _WINDOW_CHARACTERS:
            row = self.rows.popleft()
            characters += len(row.text) + 1
            self._split(row, names)
        if closed and not self.rows and self._words:
            self._land_tags(self._words[-1].end)

    def _split(self, row: Word, names: Container[str]) -> None:
        start, end = _span(row)
        if row.text == "#":  # how GENEA's transcripts mark laughter
            if "laugh" in names:
                bisect.insort(self.marks, Mark(start, "laugh", 1))
            return
        pieces = TAG.split(row.text)  # speech, a tag's text, speech, and so on
        seconds = (end - start) / max(sum(len(speech.split()) for speech in pieces[::2]), 1)
        spoken = 0
        for speech, tag in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
            for text in speech.split():
                at = start + spoken * seconds
                self._land_tags(at)
                self._add(_Spoken(text, at, at + seconds, row.recognised))
                spoken += 1
            name = "_".join(tag.lower().split())
            if name in names and name not in self._tags:
                self._tags.append(name)
        if not spoken:
            self._land_tags(start)

    def _add(self, word: _Spoken) -> None:
        if self._words and word.start - (last := self._words[-1]).end > _SENTENCE_PAUSE:
            last.text += "." if last.text[-1].isalnum() else ""
        self._words.append(word)

    def _land_tags(self, seconds: float) -> None:
        for name in self._tags:
            bisect.insort(self.marks, Mark(seconds, name, math.inf))
        self._tags.clear()

    def _judge(self, ends: bool, chooser: Chooser | None) -> None:
        window, self._judged_as_ending = self._words[:_WINDOW], ends
        self._settled = max(len(window) - WORDS_AFTER, 0)
        if not (chooser and window):
            return
        texts = [*self._before, *(word.text for word in window)]
        choices = chooser.choose(texts, ends)
        by_index = {choice.index: choice for choice in choices}
        for index, word in enumerate(window, len(self._before)):
            word.choice = by_index.get(index)


def _span(row: Word) -> tuple[float, float]:
    """When a row was spoken. A recogniser's is estimated from when it became known."""
    if not row.recognised:
        return row.start, row.end
    return row.start - _RECOGNISER_LAG, row.start - _RECOGNISER_LAG + WORD_SECONDS
