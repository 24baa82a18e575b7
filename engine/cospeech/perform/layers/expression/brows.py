"""When the brows rise: on strong accents, and on questions."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from statistics import median

import numpy as np

from cospeech.perform.layers.expression.controls import ACCENT, QUESTION
from cospeech.perform.layers.expression.plan import Plan
from cospeech.perform.timeline import Timeline
from cospeech_client.wire import FPS

STRONG_STRESS = 0.7
PITCH_FRAMES = 24  # before a pause, in which a final rise is looked for
_ACCENT_GAP = 40  # frames; brows that rise on every strong accent look mechanical
_FLASH = np.array(
    [0.25, 0.65, 0.92, 1, 1, 0.95, 0.85, 0.7, 0.54, 0.38, 0.24, 0.13, 0.05, 0], np.float32
)
_QUESTION_HOLD = 24  # frames after the question, while it waits for the answer
_HIGH_ENDING, _LEAST_RISE = 0.15, 0.3  # octaves


class Brows:
    def __init__(self, plan: Plan, random: Random) -> None:
        self._plan, self._random = plan, random
        self._next_accent = -math.inf  # the first frame that may have one
        self.strength = 1.0

    def accent(self, frame: int) -> None:
        if frame >= self._next_accent:
            self._next_accent = frame + _ACCENT_GAP
            self._plan.play(ACCENT, frame, self.strength * self._random.uniform(0.7, 1.1) * _FLASH)

    def question(self, frame: int, end: int) -> None:
        """For a question that ends at the frame `end`. Words that came late may be too late."""
        if frame >= end + _QUESTION_HOLD:
            return
        self._plan.ease(QUESTION, frame, self.strength, 6)
        self._plan.at(end + _QUESTION_HOLD, self.lower)
        self._next_accent = end + _QUESTION_HOLD

    def lower(self, frame: int) -> None:
        self._plan.cancel(self.lower)
        self._plan.ease(QUESTION, frame, 0, 14)


def take_questions(timeline: Timeline, before: int) -> Iterator[tuple[int, int]]:
    """The first and last frame of each written question's ending, if it starts before a frame."""
    for passage in (timeline.whole_stream, *timeline.passages):
        questions = passage.punctuation.questions
        while questions and (first := passage.on_timeline(questions[0].start) * FPS) < before:
            start, end = questions.pop(0)
            yield int(first), round(first + (end - start) * FPS)


def is_punctuated(timeline: Timeline, frame: int) -> bool:
    """Whether the words of the speech at this frame say which sentences are questions."""
    begun = (p for p in reversed(timeline.passages) if p.own_time(frame / FPS) >= 0)
    return next(begun, timeline.whole_stream).punctuation.present


def ends_in_a_rise(pitches: Sequence[float]) -> bool:
    """Of a phrase's last frames, in octaves above the speaker's usual pitch, or 0 for none."""
    voiced = [pitch for pitch in pitches if pitch][-14:]
    if len(voiced) < 8:
        return False
    # Medians pass over the single frames that a pitch tracker misreads.
    last = median(voiced[-5:])
    lowest = min(median(voiced[at : at + 3]) for at in range(len(voiced) - 4))
    return last > _HIGH_ENDING and last - lowest > _LEAST_RISE
