"""Speech that is known ahead, in the order it will be said."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.errors import UserError
from cospeech.service.messages import Say
from cospeech.speech.words import Word

MAX_UTTERANCES = 256
_ABANDONED_SECONDS = 5.0
_OVERRUN_SECONDS = 5.0  # that words may run past the last chunk
_WORDS_AHEAD_SECONDS = 300.0  # and past any other


@dataclass
class Utterance:
    name: str
    resampler: Resampler
    timed: bool  # it brings its own words
    heard_at: float = 0.0  # when its last chunk came
    chunks: int = 0  # received
    seconds: float = 0.0  # received
    released: int = 0  # samples
    started: bool = False
    ending: str = ""  # the reason, once no more will come
    held: deque[tuple[np.ndarray, list[Word]]] = field(default_factory=deque)


class Utterances:
    """An utterance's chunks are held until every earlier utterance has had its last."""

    def __init__(self) -> None:
        self.unended: dict[str, Utterance] = {}  # the agent takes each out as it ends
        self.held_samples = 0
        self._waiting: deque[Utterance] = deque()
        self._numbers = itertools.count(1)

    def add(self, request: Say, now: float) -> Utterance:
        name = request.utterance or f"#{next(self._numbers)}"
        utterance = self.unended.get(name)
        seconds = request.seconds + (utterance.seconds if utterance else 0)
        reach = seconds + (_OVERRUN_SECONDS if request.last else _WORDS_AHEAD_SECONDS)
        if any(end > reach for _, _, end in request.words or ()):
            raise UserError("a word ends far past the audio; give seconds of the utterance")
        if utterance is None:
            if request.index:
                raise UserError(f"utterance {name!r} has ended or never began; start at index 0")
            if len(self.unended) >= MAX_UTTERANCES:
                raise UserError(f"{MAX_UTTERANCES} utterances are queued; wait, or interrupt")
            utterance = Utterance(name, Resampler(request.rate), request.words is not None)
            self.unended[name] = utterance
            self._waiting.append(utterance)
        elif utterance.ending:
            raise UserError(f"utterance {name!r} has had its last chunk; choose a new name")
        elif (request.index, request.rate) != (utterance.chunks, utterance.resampler.rate):
            raise UserError(
                f"utterance {name!r} got chunk {request.index} at {request.rate} Hz; "
                f"send chunk {utterance.chunks} at {utterance.resampler.rate} Hz"
            )
        samples = utterance.resampler.convert(request.samples(), request.last)
        if len(samples) or request.words:
            utterance.held.append((samples, [Word(*word) for word in request.words or ()]))
        self.held_samples += len(samples)
        utterance.chunks += 1
        utterance.seconds, utterance.heard_at = seconds, now
        utterance.ending = "finished" if request.last else ""
        return utterance

    def give_up_waiting(self, now: float) -> None:
        """Call when the audio has run out: ends the open utterance if its sender has vanished."""
        if self._waiting and now - self._waiting[0].heard_at > _ABANDONED_SECONDS:
            self._waiting[0].ending = "abandoned"

    def release(self) -> Iterator[Utterance]:
        """Each utterance whose turn has come. The caller takes its `held` chunks."""
        while self._waiting:
            utterance = self._waiting[0]
            self.held_samples -= sum(len(samples) for samples, _ in utterance.held)
            yield utterance
            if not utterance.ending:
                return
            self._waiting.popleft()

    def clear(self) -> None:
        self.unended.clear()
        self._waiting.clear()
        self.held_samples = 0
