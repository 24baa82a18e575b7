"""Words from speech, with Vosk, as early as they can be trusted."""

import ctypes
import json
import logging
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable
from contextlib import chdir
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import platformdirs

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word
from cospeech_client.wire import to_int16

BLOCK = 1920  # samples between looks at Vosk's guess: 0.12 s
_LOOKS = 3  # Vosk guesses anew about every 0.24 s, so this many looks span two guesses
_TIMEOUT_SECONDS = 3
_CURE = "unpack one from https://alphacephei.com/vosk/models and give its folder"

log = logging.getLogger(__name__)


def _holds_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("am/final.mdl", "final.mdl"))


def check_model(folder: Path) -> Path:
    if not _holds_model(folder):
        raise UserError(f"{folder} holds no Vosk model; {_CURE}")
    return folder


def find_model(folder: Path | None = None, url: str = Config.vosk_url) -> Path | None:
    """`folder`, or else the model at `url`, downloaded once. None, and one log line, on failure."""
    if folder:
        return check_model(folder)
    cached = platformdirs.user_cache_path("cospeech") / PurePosixPath(url).stem
    try:
        if not _holds_model(cached):
            _download(url, cached)
    except Exception as error:  # The errors of HTTP and of each decompressor share no other base.
        log.warning("No words, only audio: cannot download %s (%s)", url, error)
        return None
    return cached


def _download(url: str, folder: Path) -> None:
    """Unpack the archive at `url`, which holds the model in a folder named like `folder`."""
    import urllib.request
    import zipfile

    from tqdm import tqdm

    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        tempfile.TemporaryFile() as archive,
        tempfile.TemporaryDirectory(prefix=".writing-", dir=folder.parent) as scratch,
    ):
        with tqdm.wrapattr(response, "read", response.length, desc=folder.name) as counted:
            shutil.copyfileobj(counted, archive)
        with zipfile.ZipFile(archive) as files:
            files.extractall(scratch)
        unpacked = Path(scratch, folder.name)
        if not _holds_model(unpacked):
            raise ValueError(f"it has no Vosk model in a folder named {folder.name}")
        if not _holds_model(folder):  # Another engine may have downloaded it meanwhile.
            shutil.rmtree(folder, ignore_errors=True)
            unpacked.rename(folder)


def load_model(folder: Path) -> Any:
    import vosk

    vosk.SetLogLevel(-2)
    try:
        if str(folder).isascii():
            return vosk.Model(str(folder))
        # On Windows, Vosk opens only ASCII paths, and "." is one. The working folder belongs to
        # the whole process, so it is changed only for the paths that need it.
        with chdir(folder):
            return vosk.Model(".")
    except Exception as error:  # Vosk raises nothing narrower.
        raise UserError(
            f"the Vosk model in {folder} is damaged; "
            f"if cospeech downloaded it, delete that folder, and otherwise {_CURE}"
        ) from error


class Listener:
    """Recognises one audio stream. A word is given out once, when two guesses in a row agree."""

    def __init__(self, model: Any) -> None:
        import vosk

        # Vosk's own word times would hold words back by up to two seconds.
        self._vosk = vosk.KaldiRecognizer(model, SAMPLE_RATE)
        self._rest = np.zeros(0, np.float32)
        self._guesses: deque[list[str]] = deque([[]], maxlen=_LOOKS)
        self._given = 0  # how many words of the current sentence have been given out

    def hear(self, samples: np.ndarray, end: int) -> list[Word]:
        """`samples` end at the stream's sample `end`. A word's time is when it became known."""
        self._rest = np.concatenate([self._rest, samples])
        words = []
        while len(self._rest) >= BLOCK:
            block, self._rest = self._rest[:BLOCK], self._rest[BLOCK:]
            seconds = (end - len(self._rest)) / SAMPLE_RATE
            words += [
                Word(text, seconds, seconds, recognised=True) for text in self._new_words(block)
            ]
        return words

    def _new_words(self, block: np.ndarray) -> list[str]:
        if self._vosk.AcceptWaveform(to_int16(block).tobytes()):
            words = json.loads(self._vosk.Result())["text"].split()[self._given :]
            self._guesses.append([])
            self._given = 0
            return words
        self._guesses.append(json.loads(self._vosk.PartialResult())["partial"].split())
        places = zip(*(guess[self._given :] for guess in self._guesses), strict=False)
        words = [place[0] for place in takewhile(lambda place: len(set(place)) == 1, places)]
        self._given += len(words)
        return words


@lru_cache(maxsize=1)
def _kept_model(folder: Path, working_folder: Path) -> Any:
    """Loading takes longer than recognising a short line. `folder` may be a relative path."""
    return load_model(folder)


def recognise(blocks: Iterable[np.ndarray], model_folder: Path | None = None) -> list[Word]:
    """The words that a live stream of these 16 kHz blocks would get, each when it would get it."""
    folder = find_model(model_folder)
    if folder is None:
        return []
    model = _kept_model(folder, Path.cwd())
    # Kaldi adds faint noise from C's `rand`. Seeding it keeps earlier files from changing words.
    ctypes.CDLL("msvcrt" if os.name == "nt" else None).srand(1)
    listener, words, heard = Listener(model), [], 0
    for block in blocks:
        heard += len(block)
        words += listener.hear(block, heard)
    return words
