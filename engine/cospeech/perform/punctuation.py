"""Find the questions in a passage's words."""

import bisect
import re
from typing import NamedTuple

from cospeech.speech.words import Word
from cospeech_client.tags import TAG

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
        """A row may hold several sentences, whose characters then share its time evenly."""
        text = TAG.sub("", row.text).rstrip()
        for mark in _QUESTION_MARK.finditer(text):
            end = row.start + (row.end - row.start) * mark.end() / len(text)
            bisect.insort(self.questions, Question(max(row.start, end - _ENDING), end))
            self.present = True
        self.present = self.present or bool(_OTHER_END.search(text))
