"""All that one agent is about to say: its audio, its words, and the events that go with them."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cospeech.perform.passage import Passage, WholeStream
from cospeech.perform.sample_queue import pop_samples
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.words import Word
from cospeech_client.tags import TAG
from cospeech_client.wire import FPS, Event

INTERRUPTED = "interrupted"
_EVENTS_A_FRAME = 64  # The rest wait for the next frame, so that a flood of words costs little.
_WORDS_AT_ONCE = 200  # of an utterance are placed; the rest wait for later frames likewise
_KEPT_SECONDS = 2.0  # after a passage ends, for words that are aligned or recognised late


class Timeline:
    """Positions count 16 kHz samples, or frames, from the stream's start."""

    def __init__(self) -> None:
        self.samples = 0  # where the audio ends
        self.passages: deque[Passage] = deque()  # those that have started, in order
        self.whole_stream = WholeStream()
        self._audio: deque[np.ndarray] = deque()  # what the model has not heard yet
        self._heard_samples = 0  # where that starts
        self._just_heard: list[np.ndarray] = []  # what it has taken since the layers' last step
        self._words: deque[Word] = deque()  # placed, and not yet given to the model
        self._events: list[tuple[int, int, Event]] = []  # a heap, by frame and then by age
        self._ages = itertools.count()

    def add_audio(self, samples: np.ndarray, passage: Passage | None = None) -> None:
        """Mono float32. The first audio of a passage starts it, even if it is empty."""
        if passage:
            if not passage.started:
                self.passages.append(passage)
                self.announce(Event("started", whole_frames(self.samples), passage.name))
            passage.add_audio(self.samples, len(samples))
            self._place_words(passage)
        if len(samples):
            self._audio.append(samples)
            self.samples += len(samples)

    def add_words(self, words: Iterable[Word], passage: Passage | None = None) -> None:
        """Their times are the passage's own, or without one the timeline's."""
        passage = passage or self.whole_stream
        passage.add_words(words)
        self._place_words(passage)

    def end(self, passage: Passage, reason: str) -> None:
        passage.ending = reason
        self._place_words(passage)
        self.announce(Event("ended", whole_frames(self.samples), passage.name, reason))

    def announce(self, event: Event) -> None:
        heapq.heappush(self._events, (event.frame, next(self._ages), event))

    def take_audio(self, count: int) -> np.ndarray:
        """The next `count` samples, for the model. They must be there."""
        self._heard_samples += count
        self._just_heard.append(pop_samples(self._audio, count))
        return self._just_heard[-1]

    def take_just_heard(self) -> tuple[int, list[np.ndarray]]:
        """For the lips: where the audio that the model has taken since their last step starts,
        and its blocks. It starts before the end of the last if some of that has been dropped.
        """
        blocks, self._just_heard = self._just_heard, []
        return self._heard_samples - sum(map(len, blocks)), blocks

    def _forget_heard_from(self, sample: int) -> None:
        start, blocks = self.take_just_heard()
        if blocks and start < sample:
            self._just_heard = [np.concatenate(blocks)[: sample - start]]
        self._heard_samples = sample

    def take_words(self) -> list[Word]:
        """The words that have got a place since the last call, without their tags."""
        words = list(self._words)
        self._words.clear()
        return words

    def take_events(self, first: int, end: int) -> Iterator[Event]:
        """What happens in these frames. An event that is overdue happens in the first.

        This ends a step of the layers, so audio that no layer has read is not kept any longer.
        """
        self._just_heard.clear()
        if behind := next((p for p in self.passages if self._can_place_a_word(p)), None):
            self._place_words(behind)
        for _ in range(_EVENTS_A_FRAME * (end - first)):
            if not self._events or self._events[0][0] >= end:
                break
            frame, _, event = heapq.heappop(self._events)
            frame = max(frame, first)
            yield event if event.frame == frame else replace(event, frame=frame)
        while self.passages and self.passages[0].ending:
            if self.passages[0].end + _KEPT_SECONDS > first / FPS:
                break
            self.passages.popleft()

    def drop_audio_from(self, frame: int) -> None:
        """New audio follows on at this frame. The model must have heard all that is before it."""
        self._audio.clear()
        self.samples = first_sample(frame)
        self._forget_heard_from(self.samples)

    def drop_from(self, frame: int) -> list[str]:
        """Forget all speech from this frame on.

        Returns the names of the passages that end by themselves before it, and have yet to say so.
        """
        self.drop_audio_from(frame)
        self.passages.clear()
        self.whole_stream = WholeStream()
        self._words.clear()
        self._events = sorted(
            (at, age, event)
            for at, age, event in self._events
            if at < frame or event.reason == INTERRUPTED or event.type == "stalled"
        )
        endings = (event for *_, event in self._events if event.type == "ended")
        return [event.utterance for event in endings if event.reason != INTERRUPTED]

    @property
    def unheard_samples(self) -> int:
        return self.samples - self._heard_samples

    def unhear_from(self, frame: int) -> None:
        """The model starts again at this frame. What it had heard is gone, so silence stands in."""
        self._audio.appendleft(np.zeros(self._heard_samples - first_sample(frame), np.float32))
        self._forget_heard_from(first_sample(frame))

    def skip(self, frames: int) -> range:
        """Bring every passage forward by this many frames, cutting out the audio that comes first.

        Returns the samples that were cut. Only those that the model has not heard can be.
        """
        samples, seconds = first_sample(frames), frames / FPS
        cut = range(self._heard_samples, min(self._heard_samples + samples, self.samples))
        pop_samples(self._audio, len(cut))
        self.samples -= len(cut)
        for passage in self.passages:
            passage.move(-samples)
        self.whole_stream = WholeStream()
        self._words = deque(Word(w.text, w.start - seconds, w.end - seconds) for w in self._words)
        self._events = [(frame - frames, age, event) for frame, age, event in self._events]
        return cut

    def _can_place_a_word(self, passage: Passage) -> bool:
        return bool(passage.unplaced) and passage.on_timeline(passage.unplaced[0].start) < math.inf

    def _place_words(self, passage: Passage) -> None:
        whole = passage is self.whole_stream
        for _ in range(len(passage.unplaced) if whole else _WORDS_AT_ONCE):
            if not self._can_place_a_word(passage):
                return
            word = passage.unplaced.popleft()
            if text := " ".join(TAG.sub(" ", word.text).split()):
                start = passage.on_timeline(word.start)
                self._words.append(Word(text, start, word.end + (start - word.start)))
                frame = round(start * FPS)
                if not whole:  # Rounding must not put a word after its passage's end.
                    frame = min(frame, whole_frames(round(passage.end * SAMPLE_RATE)))
                self.announce(Event("word", frame, text=text))
