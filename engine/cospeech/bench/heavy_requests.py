"""The heaviest requests that the limits allow, and how long each holds up another agent."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from cospeech.bench.measure import speech
from cospeech.bench.service import engine_process, next_pose
from cospeech.speech.features import SAMPLE_RATE
from cospeech_client import Client, Subscriber, wire

_LARGEST = 2**24 - 1000  # bytes of audio in a message
_AFTERMATH_SECONDS = 2.0


def _cases() -> dict[str, list[dict[str, Any]]]:
    large = wire.to_int16(speech(_LARGEST / 2 / SAMPLE_RATE)).tobytes()
    floats = speech(_LARGEST / 4 / SAMPLE_RATE).tobytes()
    say = {"op": "say", "rate": SAMPLE_RATE, "pcm": large[: 6 * SAMPLE_RATE]}
    odd = {"op": "say", "rate": 383_999, "pcm": large[:2000]}

    def words(text: str, count: int) -> list[dict[str, Any]]:
        return [say | {"words": [(text, 0.5, 0.6)] * count}]

    return {
        "16 MB at 44.1 kHz": [say | {"rate": 44_100, "pcm": large}],
        "16 MB of floats at 383,999 Hz": [odd | {"pcm": floats, "format": "float32"}],
        "16 MB of live audio": [{"op": "audio", "rate": 44_100, "pcm": large}],
        "5 minutes at 4 kHz": [say | {"rate": 4000, "pcm": large[: 2 * 4000 * 299]}],
        "49 words of 1,000 #": words("#" * 1000, 49),
        "5,000 words at once": words("hello", 5000),
        "25,000 words in 49 rows": words("I " * 500, 49),
        "8,000 tags": words("[wave]a[big]b" * 76, 49),
        "a script of 50,000 characters": [say | {"text": "word " * 10_000}],
        "256 open utterances at 383,999 Hz": [
            odd | {"utterance": str(number), "last": False} for number in range(256)
        ],
        "255 utterances let go at once": [
            odd | {"utterance": "first", "last": False},
            *[odd] * 255,
            odd | {"utterance": "first", "index": 1},
        ],
        "a first gesture": [{"op": "gesture", "name": "point", "target": [1, 1, 1]}],
    }


def longest_gaps(model: Path | None) -> Iterator[tuple[str, float]]:
    """Seconds between two poses of a talking agent, at most, during each case and just after it."""
    with (
        engine_process("none", model) as engine,
        Subscriber(engine.publish, "witness") as poses,
        Client(engine.listen, "witness") as witness,
        Client(engine.listen, "heavy") as heavy,
        ThreadPoolExecutor(1) as watcher,
    ):
        witness.say(speech(120), SAMPLE_RATE, [])
        for name, requests in _cases().items():
            done = Event()
            arrivals = watcher.submit(_watch, poses, done)
            try:
                time.sleep(0.2)
                for fields in requests:
                    heavy.request(**fields)
                time.sleep(_AFTERMATH_SECONDS)
                heavy.remove()
                time.sleep(0.2)
            finally:
                done.set()
            yield name, float(np.diff(arrivals.result()).max())


def _watch(poses: Subscriber, done: Event) -> list[float]:
    arrivals = []
    while not done.is_set():
        next_pose(poses)
        arrivals.append(time.perf_counter())
    return arrivals
