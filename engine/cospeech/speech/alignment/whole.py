"""Align a whole script to a whole recording, and refuse a script that belongs to other audio."""

import logging

import numpy as np

from cospeech.errors import UserError
from cospeech.speech.alignment.aligner import Aligner
from cospeech.speech.alignment.script import ScriptWord, count_spoken
from cospeech.speech.alignment.search import Match
from cospeech.speech.alignment.sounds import is_speech
from cospeech.speech.words import Word

_PATIENCE_SECONDS = 2.0
_LEAST_HEARD = 0.4  # of the script's words
_GOOD_FIT = -1.5  # No wrong script scores this well, so one that does needs no other test.
# By whether the script is English: the score a frame by which it must beat its own words in reverse
# order, and how many words it takes for that test to be fair.
_LEAST_ADVANTAGE = {True: 0.4, False: 0.15}
_FEWEST_WORDS = {True: 6, False: 20}

log = logging.getLogger(__name__)


def align(text: str, audio: np.ndarray) -> list[Word]:
    """The words of a script, with their times in 16 kHz mono audio.

    Bracketed text and lone punctuation take no time, and stand at the start of the next word.
    """
    aligner = _CheckedAligner()
    aligner.add_text(text)
    words = aligner.push(audio, last=True)
    written = count_spoken(text)
    if written and not aligner.is_convinced(written):
        raise UserError(
            "the script does not match the speech in the audio; give the words that are spoken, "
            "or a transcript with times"
        )
    if missing := written - sum(count_spoken(word.text) for word in words):
        log.warning("%d words of the script were not found in the audio, and are left out", missing)
    return words


class _CheckedAligner(Aligner):
    """An odd voice fits its own script no better than a clear voice fits a wrong one.

    So where the fit is poor, each search is repeated with the words in reverse order as a control.
    The right script does much better than its control, and a wrong one does not.
    """

    def __init__(self) -> None:
        super().__init__(_PATIENCE_SECONDS)
        self._advantage = 0.0
        self._controlled_frames = 0
        self._english = True

    def is_convinced(self, written_words: int) -> bool:
        if self._heard_words < _LEAST_HEARD * written_words:
            return False
        return (
            self._fit > _GOOD_FIT
            or written_words < _FEWEST_WORDS[self._english]
            or self._advantage >= _LEAST_ADVANTAGE[self._english] * self._controlled_frames
        )

    def _match(self, words: list[ScriptWord], finished: bool) -> list[Match]:
        matches, score = self._find(words, finished)
        if matches and self._fit <= _GOOD_FIT:
            self._english &= words[0].english
            reached = matches[-1].index + 1
            self._advantage += (
                score - self._find(words[:reached][::-1] + words[reached:], finished)[1]
            )
            self._controlled_frames += int(is_speech(self._scores)[: matches[-1].end].sum())
        return matches
