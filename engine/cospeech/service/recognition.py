"""Recognition in a process of its own, so that no hang or crash in it touches a pose."""

import io
import logging
import math
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.speech.recogniser import Listener, check_model, find_model, load_model
from cospeech.speech.words import Word

_HUNG_SECONDS = 20.0  # on one block; a speaker's first takes seconds on a busy machine
_LOADING_SECONDS = 300.0  # Vosk's large models take minutes
_SEAT_SECONDS = 3.0  # a speaker who is quiet for this long makes room for another
_RESTART_SECONDS = 1.0
_MOST_FAILED_STARTS = 5  # in a row; a model too large for the memory would be killed every time

log = logging.getLogger(__name__)


class Recognition:
    """No method waits. A speaker is any number that stands for one unbroken stream of audio."""

    def __init__(self, config: Config) -> None:
        if config.vosk_model:
            check_model(config.vosk_model)
        self.state = "starting"  # then "running"; "off" if there is no model
        self._config = config
        self._seats: dict[int, float] = {}  # speaker -> when last heard
        self._blocks: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
        self._results: deque[tuple[int, Word]] = deque()
        self._process: subprocess.Popen[bytes] | None = None
        self._hung_at = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._supervise, daemon=True).start()

    def hear(self, speaker: int, samples: np.ndarray, end: int, useful_until: float) -> None:
        """The samples end at `end`. They are skipped if their turn comes too late."""
        now = time.perf_counter()
        self._seats = {s: heard for s, heard in self._seats.items() if now - heard < _SEAT_SECONDS}
        if speaker in self._seats or len(self._seats) < self._config.recognised_agents:
            self._seats[speaker] = now
            block = msgpack.packb((speaker, samples.tobytes(), end))
            with suppress(queue.Full):
                self._blocks.put_nowait((useful_until, block))

    def words(self) -> Iterator[tuple[int, Word]]:
        """New words with their speakers. Call it often: it also ends a recogniser that hangs."""
        if time.perf_counter() > self._hung_at:
            self._kill()
        while self._results:
            yield self._results.popleft()

    def close(self) -> None:
        self._closed.set()
        self._kill()

    def _kill(self) -> None:
        self._hung_at = math.inf
        if self._process:
            self._process.kill()

    def _supervise(self) -> None:
        folder = find_model(self._config.vosk_model, self._config.vosk_url)
        failed_starts = 0
        while folder and not self._closed.is_set():
            # -P keeps a file in the working folder from standing in for a package.
            command = [sys.executable, "-P", "-m", __name__, str(folder)]
            try:
                with subprocess.Popen(
                    [*command, str(self._config.recognised_agents)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    start_new_session=True,  # so that Ctrl-C is the engine's alone to handle
                ) as self._process:
                    self._converse(self._process)
            except UserError as error:
                log.warning("No words, only audio: %s", error)
                break
            except (OSError, StopIteration):
                failed_starts = 0 if self.state == "running" else failed_starts + 1
                self.state, self._hung_at = "starting", math.inf
                if self._closed.wait(_RESTART_SECONDS):
                    break
                if failed_starts == _MOST_FAILED_STARTS:
                    log.warning("No words, only audio: the recogniser does not start")
                    break
                log.warning("The recogniser hung or crashed; starting it again")
        self.state = "off"

    def _converse(self, process: Any) -> None:
        replies = msgpack.Unpacker(process.stdout.raw)
        self._hung_at = time.perf_counter() + _LOADING_SECONDS
        if problem := next(replies):
            raise UserError(problem)
        self.state = "running"
        while not self._closed.is_set():
            self._hung_at = math.inf
            with suppress(queue.Empty):
                useful_until, block = self._blocks.get(timeout=0.2)
                if time.perf_counter() < useful_until:
                    self._hung_at = time.perf_counter() + _HUNG_SECONDS
                    process.stdin.write(block)
                    process.stdin.flush()
                    self._results.extend((speaker, Word(*word)) for speaker, *word in next(replies))


def _serve(folder: Path, seats: int) -> None:
    """The child: one reply for its model, then one for each block, until its input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep it away

    def reply(value: object) -> None:
        sys.stdout.buffer.write(msgpack.packb(value))
        sys.stdout.buffer.flush()

    try:
        model = load_model(folder)
    except UserError as error:
        return reply(str(error))
    reply(None)
    listener = lru_cache(seats)(lambda speaker: Listener(model))
    with io.FileIO(sys.stdin.fileno()) as blocks:  # unbuffered, so a read returns what there is
        for speaker, samples, end in msgpack.Unpacker(blocks):
            words = listener(speaker).hear(np.frombuffer(samples, np.float32), end)
            reply([(speaker, word.text, word.start, word.end) for word in words])


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
