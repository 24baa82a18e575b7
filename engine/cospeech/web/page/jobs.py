"""The worker process. Each job imports what it needs, so that the first one starts quickly."""

import io
import itertools
import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from cospeech.assets import TOUR
from cospeech.errors import UserError
from cospeech_client.wire import to_int16

_TOUR_RATE = 24_000  # that of its voices
_RECORDING_RATE = 48_000
_PIECE_SECONDS = 30

# The recording that is being read: its path and the number of its next piece, and its blocks.
_reading: dict[tuple[str, int], Iterator[np.ndarray]] = {}


def mannequin() -> bytes:
    from cospeech.web.page.clips import mannequin_glb

    return mannequin_glb()


def clip(suffix: str, poses: bytes, has_face: bool, avatar: bytes) -> bytes:
    from cospeech.web.page.clips import clip_file

    return clip_file(suffix, poses, has_face, avatar)


def gestures(folder: str | None) -> dict[str, str]:
    """Each gesture's description, by its name."""
    from cospeech.gestures.library import load_library

    library = load_library(Path(folder) if folder else None)
    return {name: gesture.description for name, gesture in library.items()}


def tour() -> dict[str, Any]:
    from cospeech.audio.files import read_audio

    turns = json.loads(TOUR.with_suffix(".json").read_bytes())
    return {"turns": turns, **_sound(read_audio(TOUR, _TOUR_RATE), _TOUR_RATE)}


def recording(path: str, index: int) -> dict[str, Any]:
    """One piece of its sound, which is empty past the end. A recording may last for hours."""
    from cospeech.audio.files import audio_blocks

    blocks = _reading.get((path, index)) or itertools.islice(
        audio_blocks(Path(path), _RECORDING_RATE), index * _PIECE_SECONDS, None
    )
    _reading.clear()
    piece = np.concatenate([np.zeros(0), *itertools.islice(blocks, _PIECE_SECONDS)])
    _reading[path, index + 1] = blocks
    return _sound(piece, _RECORDING_RATE)


def speak(voice: str, line: str) -> dict[str, Any]:
    from cospeech.web.page.voice import speak

    samples, rate, words = speak(Path(voice), line)
    return {"words": [(word.text, word.start, word.end) for word in words], **_sound(samples, rate)}


def _sound(samples: np.ndarray, rate: int) -> dict[str, Any]:
    return {"pcm": to_int16(samples).tobytes(), "rate": rate}


_JOBS: list[Callable[..., object]] = [mannequin, clip, gestures, tour, recording, speak]


def serve() -> None:
    """Answer requests until the input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep it away.
    logging.basicConfig(level=logging.ERROR)  # The page has shown an avatar's warnings already.
    jobs = {job.__name__: job for job in _JOBS}
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no reply.
    requests = io.FileIO(sys.stdin.fileno())  # unbuffered, so that a read returns what there is
    for name, arguments in msgpack.Unpacker(requests, max_buffer_size=0):
        try:
            reply: list[object] = [None, jobs[name](*arguments)]
        except UserError as error:
            reply = [str(error), None]
        replies.write(msgpack.packb(reply))
        replies.flush()


if __name__ == "__main__":
    serve()
