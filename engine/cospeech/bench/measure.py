"""Timing tools, and the benchmark's rows."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import psutil

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import Word


@dataclass(frozen=True)
class Row:
    name: str
    p50_ms: float
    p99_ms: float | None = None
    peak_mb: float | None = None
    note: str = ""

    @classmethod
    def of(
        cls, name: str, seconds: Sequence[float], peak_mb: float | None = None, note: str = ""
    ) -> "Row":
        p50, p99 = (1000 * np.percentile(seconds, [50, 99])).tolist()
        return cls(name, p50, p99 if len(seconds) >= 20 else None, peak_mb, note)


Rows = Iterator[Row]


def timings(work: Callable[[], object], count: int, per: float = 1) -> list[float]:
    """Seconds of each run, divided by `per`, after one run to warm up."""
    seconds = []
    for _ in range(count + 1):
        start = time.perf_counter()
        work()
        seconds.append((time.perf_counter() - start) / per)
    return seconds[1:]


def command(name: str, arguments: Sequence[object], count: int = 1, note: str = "") -> Row:
    """A whole `cospeech` command, start-up included. Memory is polled, with its children's."""
    seconds, peak = [], 0
    for _ in range(count):
        start = time.perf_counter()
        line = [sys.executable, "-m", "cospeech", *map(str, arguments)]
        child = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while child.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                child.wait(0.02)
        seconds.append(time.perf_counter() - start)
        if child.returncode:
            raise UserError(f"`cospeech {' '.join(line[3:])}` failed; run it alone to see why")
    return Row.of(name, seconds, peak / 2**20, note)


def speech(seconds: float) -> np.ndarray:
    """The demo's sample, repeated."""
    return np.resize(read_audio(SAMPLE), round(seconds * SAMPLE_RATE))


def speech_words(seconds: float) -> list[Word]:
    """The words of `speech`."""
    words, period = read_words(SAMPLE.with_suffix(".tsv")), len(read_audio(SAMPLE)) / SAMPLE_RATE
    starts = np.arange(0, seconds, period).tolist()
    return [Word(word.text, at + word.start, at + word.end) for at in starts for word in words]
