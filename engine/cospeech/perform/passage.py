"""A stretch of speech with a clock of its own, such as one utterance."""

import bisect
import math
from collections import deque
from collections.abc import Iterable
from operator import attrgetter

from cospeech.perform.punctuation import Punctuation
from cospeech.perform.script import Script
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word


class Passage:
    """Words are timed from the passage's start, and get a place on the timeline from its audio.

    So a word moves when its audio comes late, and never happens if its audio never comes.
    """

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.ending = ""  # why it ended, once all of its audio is on the timeline
        self.expects_words = True  # more words may still come
        self.unplaced: deque[Word] = deque()  # in time order
        self.script = Script()
        self.punctuation = Punctuation()
        self._samples = 0
        # Late audio leaves gaps. For each unbroken run of audio: where it starts in the passage,
        # and how much later that is on the timeline, in samples.
        self._run_starts: list[int] = []
        self._run_delays: list[int] = []

    def add_words(self, words: Iterable[Word]) -> None:
        words = sorted(words, key=attrgetter("start"))
        for word in words:
            self.punctuation.read(word)
        for queue in (self.unplaced, self.script.rows):
            in_order = not (queue and words) or queue[-1].start <= words[0].start
            queue.extend(words)
            if not in_order:
                merged = sorted(queue, key=attrgetter("start"))
                queue.clear()
                queue.extend(merged)

    def add_audio(self, position: int, count: int) -> None:
        """Record that its next `count` samples lie at `position` on the timeline."""
        if self._run_delays[-1:] != [delay := position - self._samples]:
            self._run_starts.append(self._samples)
            self._run_delays.append(delay)
        self._samples += count

    def move(self, samples: int) -> None:
        self._run_delays = [delay + samples for delay in self._run_delays]

    @property
    def started(self) -> bool:
        return bool(self._run_starts)

    def on_timeline(self, seconds: float) -> float:
        """The timeline's time for one of the passage's own; infinite until its audio has come."""
        sample = seconds * SAMPLE_RATE
        if sample >= self._samples:
            if self.ending != "finished":
                return math.inf
            sample = self._samples  # A voice's last word times can overrun its audio a little.
        run = max(bisect.bisect(self._run_starts, sample) - 1, 0)
        return (sample + self._run_delays[run]) / SAMPLE_RATE

    def own_time(self, seconds: float) -> float:
        """The passage's time at one of the timeline's, had none of its audio come late."""
        return seconds - self._run_delays[0] / SAMPLE_RATE

    @property
    def end(self) -> float:
        """Seconds of the timeline at which its audio so far ends."""
        return (self._samples + self._run_delays[-1]) / SAMPLE_RATE


class WholeStream(Passage):
    """Holds words that are timed on the timeline itself, as a file's or live audio's are."""

    def __init__(self) -> None:
        super().__init__()
        self.expects_words = False  # A caller gives whole sentences, unless a word says otherwise.

    def on_timeline(self, seconds: float) -> float:
        return seconds

    def own_time(self, seconds: float) -> float:
        return seconds
