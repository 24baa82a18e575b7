"""Recognition in a process of its own, so that no hang or crash in it touches a pose."""

import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from cospeech.config import Config
from cospeech.service.child import Child, serve
from cospeech.speech.recogniser import Listener, check_model, find_model, load_model
from cospeech.speech.words import Word

_HUNG_SECONDS = 20.0  # on one block; a stream's first takes seconds on a busy machine
_SEAT_SECONDS = 1.0  # A stream that sends no audio for this long makes room for another.


class Recognition:
    """No method waits. A key is any number that stands for one unbroken stream of audio.

    If it is `lazy`, its model is loaded only when the first speech comes.
    """

    def __init__(self, config: Config, lazy: bool = False) -> None:
        if config.vosk_model:
            check_model(config.vosk_model)
        self._config = config
        self._seats: dict[int, float] = {}  # key -> when last heard
        self._blocks: queue.Queue[tuple[float, int, bytes, int]] = queue.Queue(256)
        self._results: deque[tuple[int, Word]] = deque()
        self._child = Child("recogniser")
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        if not lazy:
            self._supervisor.start()

    @property
    def state(self) -> str:
        """Either "starting" or "running", or "off" if there is no model."""
        return self._child.state

    def hear(self, key: int, samples: np.ndarray, end: int, useful_until: float) -> None:
        """The samples end at `end`. They are skipped if their turn comes too late."""
        if self._supervisor.ident is None:
            self._supervisor.start()
        now = time.perf_counter()
        self._seats = {s: heard for s, heard in self._seats.items() if now - heard < _SEAT_SECONDS}
        if key in self._seats or len(self._seats) < self._config.recognised_agents:
            self._seats[key] = now
            with suppress(queue.Full):
                self._blocks.put_nowait((useful_until, key, samples.tobytes(), end))

    def words(self) -> Iterator[tuple[int, Word]]:
        """New words with their keys. Call it often: it also ends a recogniser that hangs."""
        self._child.kill_if_hung()
        while self._results:
            yield self._results.popleft()

    def close(self) -> None:
        self._child.close()

    def _supervise(self) -> None:
        if folder := find_model(self._config.vosk_model, self._config.vosk_url):
            arguments = [str(folder), str(self._config.recognised_agents)]
            self._child.supervise(__name__, arguments, self._recognise_block)
        self._child.state = "off"

    def _recognise_block(self) -> None:
        with suppress(queue.Empty):
            useful_until, key, samples, end = self._blocks.get(timeout=0.2)
            if time.perf_counter() < useful_until:
                words = self._child.ask((key, samples, end), _HUNG_SECONDS)
                for text, start, end in words:
                    self._results.append((key, Word(text, start, end, recognised=True)))


def _load() -> Callable[..., object]:
    """This runs in the child, whose arguments are the model's folder and the number of seats."""
    model = load_model(Path(sys.argv[1]))
    listener = lru_cache(int(sys.argv[2]))(lambda key: Listener(model))

    def answer(key: int, samples: bytes, end: int) -> list[tuple[str, float, float]]:
        words = listener(key).hear(np.frombuffer(samples, np.float32), end)
        return [(word.text, word.start, word.end) for word in words]

    return answer


if __name__ == "__main__":
    serve(_load)
