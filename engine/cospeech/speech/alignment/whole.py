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
_QUIET_PEAK = 0.1  # A quieter recording is raised to this, or it would pass for room noise.
_LEAST_HEARD = 0.4  # of the script's words
_GOOD_FIT = -1.5  # No wrong script scores this well, so one that does needs no other test.
# These apply to a script that fits worse.
_LEAST_HEARD_POORLY = 0.8
_LEAST_COVERED = 0.55  # of the speech, by its words
_LEAST_ADVANTAGE = {True: 0.5, False: 0.2}  # a frame, by whether the script is English
_LUCK = 20.0  # Chance moves the total advantage this much, so a short script is seldom refused.

log = logging.getLogger(__name__)


def align(text: str, audio: np.ndarray) -> list[Word]:
    """The words of a script, with their times in 16 kHz mono audio.

    Bracketed text and lone punctuation take no time, and stand at the start of the next word.
    """
    aligner = _CheckedAligner()
    aligner.add_text(text)
    if 0 < (peak := max(audio.max(initial=0), -audio.min(initial=0))) < _QUIET_PEAK:
        audio = audio * (_QUIET_PEAK / peak)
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
        self._advantage = self._advantage_needed = 0.0

    def is_convinced(self, written_words: int) -> bool:
        if self._fit > _GOOD_FIT:
            return self._heard_words >= _LEAST_HEARD * written_words
        return (
            self._heard_words >= int(_LEAST_HEARD_POORLY * written_words + 0.5)
            and self._heard_frames >= _LEAST_COVERED * self._speech_frames
            and self._advantage + _LUCK >= self._advantage_needed
        )

    def _match(self, words: list[ScriptWord], finished: bool) -> list[Match]:
        matches, score = self._find(words, finished)
        reached = matches[-1].index + 1 if matches else 0
        # "No, no, no" is its own control, and proves nothing.
        varied = len({word.ways[0][1].tobytes() for word in words[:reached]}) > 3
        if varied and self._fit <= _GOOD_FIT:
            self._advantage += (
                score - self._find(words[:reached][::-1] + words[reached:], finished)[1]
            )
            frames = int(is_speech(self._scores)[: matches[-1].end].sum())
            self._advantage_needed += _LEAST_ADVANTAGE[words[0].english] * frames
        return matches
