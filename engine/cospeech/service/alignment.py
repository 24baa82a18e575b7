"""Align the scripts of many utterances to their audio, in a child process.

The search is a Python loop. In a thread it would hold the interpreter's lock for milliseconds.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from cospeech.service.child import Child, serve
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word

_HUNG_SECONDS = 10.0  # on one turn
_TURN = SAMPLE_RATE  # the most samples of one utterance that are aligned before the next has a turn
_MOST_WAITING = 20 * SAMPLE_RATE  # samples of one utterance; older ones are passed over
_MOST_ALIGNERS = 128  # The child keeps the state of this many utterances, about 1 MB each.
_SAMPLE_BYTES = 4


@dataclass
class _Utterance:
    """Enough to start a new aligner in the middle, after a crash or when audio was passed over."""

    text: str = ""  # the script after the last word that was given
    sent_text: int = 0  # how many of those characters the aligner has
    audio: bytearray = field(default_factory=bytearray)  # float32 samples that wait for a turn
    position: int = 0  # of the first of those samples in the utterance
    origin: int | None = None  # the position at which its aligner began; None if it needs a new one
    last: bool = False


class Alignment:
    """No method waits. A key is any number that stands for one utterance."""

    def __init__(self) -> None:
        self._child = Child("aligner")
        self._started = False
        self._changed = threading.Condition()  # It guards everything below.
        self._utterances: dict[int, _Utterance] = {}
        self._turns: OrderedDict[int, None] = OrderedDict()  # keys with work, the next one first
        self._aligners: OrderedDict[int, None] = OrderedDict()  # the child's, least recent first
        self._results: deque[tuple[int, list[Word], bool]] = deque()

    def warm_up(self) -> None:
        """Start the child now, so that the first utterance need not wait for it."""
        if not self._started:
            self._started = True
            threading.Thread(
                target=self._child.supervise, args=(__name__, [], self._take_turn), daemon=True
            ).start()

    def feed(self, key: int, text: str, samples: np.ndarray, last: bool) -> None:
        """More of an utterance's script, which may be empty, and of its 16 kHz mono audio."""
        self.warm_up()
        with self._changed:
            utterance = self._utterances.setdefault(key, _Utterance())
            if text:
                utterance.text += f" {text}"
            utterance.audio += samples.astype(np.float32, copy=False).tobytes()
            utterance.last = last
            if len(utterance.audio) > _MOST_WAITING * _SAMPLE_BYTES:
                _take(utterance, len(utterance.audio) // _SAMPLE_BYTES - _MOST_WAITING)
                utterance.origin = None
            self._turns[key] = None
            if not utterance.position:  # Its first words are needed at once.
                self._turns.move_to_end(key, last=False)
            self._changed.notify()

    def forget(self, key: int) -> None:
        """No more words come for it. An utterance whose last words were given needs no call."""
        with self._changed:
            self._utterances.pop(key, None)
            self._turns.pop(key, None)
            self._results = deque(result for result in self._results if result[0] != key)

    def words(self) -> Iterator[tuple[int, list[Word], bool]]:
        """A key, its new words, and whether they are its last. Times are from its start.

        Call it often: it also ends an aligner that hangs.
        """
        self._child.kill_if_hung()
        if self._child.state == "off":
            with self._changed:
                for key in [key for key, utterance in self._utterances.items() if utterance.last]:
                    self.forget(key)
                    self._results.append((key, [], True))
        while self._results:
            yield self._results.popleft()

    def close(self) -> None:
        self._child.close()
        with self._changed:
            self._changed.notify()

    def _take_turn(self) -> None:
        with self._changed:
            if not self._turns:
                self._changed.wait(1.0)
                return
            key, _ = self._turns.popitem(last=False)
            utterance = self._utterances[key]
            fresh = utterance.origin is None or key not in self._aligners
            if fresh:
                utterance.origin, utterance.sent_text = utterance.position, 0
            origin = (utterance.origin or 0) / SAMPLE_RATE
            text, utterance.sent_text = utterance.text[utterance.sent_text :], len(utterance.text)
            audio = _take(utterance, _TURN)
            last = utterance.last and not utterance.audio
            if utterance.audio:
                self._turns[key] = None
            unwanted = self._make_room(key)
        found = []
        try:
            found = self._child.ask((unwanted, key, fresh, text, audio, last), _HUNG_SECONDS)
        except (OSError, StopIteration):
            self._aligners.clear()  # This turn's audio is not sent again, in case it was the cause.
            raise
        finally:
            words = [Word(word, origin + start, origin + end) for word, start, end in found]
            self._deliver(key, utterance, words, last)

    def _make_room(self, key: int) -> list[int]:
        """Count the key's aligner as the most recent, and return those that the child can drop."""
        self._aligners[key] = None
        self._aligners.move_to_end(key)
        wanted = [other for other in self._aligners if other in self._utterances][-_MOST_ALIGNERS:]
        unwanted = list(self._aligners.keys() - wanted)
        self._aligners = OrderedDict.fromkeys(wanted)
        return unwanted

    def _deliver(self, key: int, utterance: _Utterance, words: list[Word], last: bool) -> None:
        with self._changed:
            if self._utterances.get(key) is not utterance:
                return  # It was forgotten during its turn.
            given = 0
            for word in words:
                if (at := utterance.text.find(word.text, given, utterance.sent_text)) >= 0:
                    given = at + len(word.text)
            utterance.text = utterance.text[given:]
            utterance.sent_text -= given
            if last:
                del self._utterances[key]
                self._turns.pop(key, None)
            if words or last:
                self._results.append((key, words, last))


def _take(utterance: _Utterance, samples: int) -> bytearray:
    audio = utterance.audio[: samples * _SAMPLE_BYTES]
    del utterance.audio[: len(audio)]
    utterance.position += len(audio) // _SAMPLE_BYTES
    return audio


def _load() -> Callable[..., object]:
    """This runs in the child, so the engine itself never imports the aligner."""
    from cospeech.speech.alignment import Aligner

    aligners: dict[int, Aligner] = {}

    def answer(
        unwanted: list[int], key: int, fresh: bool, text: str, audio: bytes, last: bool
    ) -> list[tuple[str, float, float]]:
        for other in unwanted:
            del aligners[other]
        if fresh:
            aligners[key] = Aligner()
        aligners[key].add_text(text)
        words = aligners[key].push(np.frombuffer(audio, np.float32), last)
        return [(word.text, word.start, word.end) for word in words]

    answer([], 0, True, "ready", bytes(SAMPLE_RATE), True)  # This reads the model and dictionary.
    aligners.clear()
    return answer


if __name__ == "__main__":
    serve(_load)
