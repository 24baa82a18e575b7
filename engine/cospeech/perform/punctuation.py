"""Find the questions in a passage's words."""

import bisect
import re
from typing import NamedTuple

from cospeech.speech.words import Word
from cospeech_client.tags import TAG
from cospeech_client.wire import FPS

_QUESTION_MARK = re.compile("[?\uff1f\u061f]+")  # as most scripts, Chinese and Arabic write it
_OTHER_END = re.compile("[.!\u3002\uff01]")
_ENDING = 0.5  # the most seconds of a question that count as its ending


class Question(NamedTuple):
    """The ending of one, in the passage's own seconds."""

    start: float
    end: float


class Punctuation:
    def __init__(self) -> None:
        self.present = False  # Recognised words have none, so they say nothing of questions.
        self.questions: list[Question] = []  # in time order; whoever shows one removes it

    def read(self, row: Word) -> None:
        """A row may hold several sentences, whose characters then share its time evenly.

        Times are rounded to frames and repeats are left out, so that a flood of marks costs little.
        """
        text = TAG.sub("", row.text).rstrip()
        first, length = row.start * FPS, (row.end - row.start) * FPS
        marks = _QUESTION_MARK.finditer(text)
        ends = {round(first + length * mark.end() / len(text), 0) for mark in marks}  # frames
        for end in ends:
            question = Question(max(round(first, 0) / FPS, end / FPS - _ENDING), end / FPS)
            at = bisect.bisect_left(self.questions, question)
            if self.questions[at : at + 1] != [question]:
                self.questions.insert(at, question)
        self.present = self.present or bool(ends or _OTHER_END.search(text))
