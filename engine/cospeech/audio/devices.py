"""Microphones and loudspeakers, through PortAudio."""

import logging
import math
import queue
import re
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, Self

import numpy as np

from cospeech.errors import UserError

_BLOCKS_A_SECOND = 100
_LOST_SECONDS = 1.0  # with no audio, after which the microphone counts as unplugged
_RETRY_SECONDS = 0.5
_MME_NAME_LENGTH = 31  # Windows' oldest host API cuts each name to this many characters.

log = logging.getLogger(__name__)


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise UserError(
            "PortAudio is missing; install it (on Debian and Ubuntu: apt install libportaudio2)"
        ) from error
    return sounddevice


def describe_devices() -> str:
    kinds = ("input", "output")
    return "; ".join(f"{kind}s: {', '.join(_names(kind)) or 'none'}" for kind in kinds)


def _devices(kind: str) -> list[dict[str, Any]]:
    """The "input" or "output" devices. Windows lists each once for every host API."""
    return [device for device in _portaudio().query_devices() if device[f"max_{kind}_channels"]]


def _names(kind: str) -> list[str]:
    """Each device's name once, and in full."""
    names = dict.fromkeys(device["name"] for device in _devices(kind))
    cut_short = {name[:_MME_NAME_LENGTH] for name in names if len(name) > _MME_NAME_LENGTH}
    return [name for name in names if name not in cut_short]


def _find_microphone(name: str) -> dict[str, Any]:
    """The input whose name, followed by its host API's name, has the words of `name` in order."""
    sounddevice = _portaudio()
    if not name:
        return sounddevice.query_devices(kind="input")
    words = re.compile(".*".join(map(re.escape, name.split())), re.IGNORECASE | re.DOTALL)
    exact, partial = [], []
    for device in _devices("input"):
        label = f"{device['name']}, {sounddevice.query_hostapis(device['hostapi'])['name']}"
        if name.lower() in (device["name"].lower(), label.lower()):
            exact.append(device)
        elif words.search(label):
            partial.append(device)
    if not (matches := exact or partial):
        raise ValueError(f"no input matches {name!r}")
    # Matches under later host APIs are the same hardware again. PortAudio lists its default first.
    first, *others = matches
    if any(other["hostapi"] == first["hostapi"] for other in others):
        raise ValueError(f"several inputs match {name!r}")
    return first


def play(samples: np.ndarray, rate: int, at: float, cancelled: Callable[[], bool]) -> None:
    """Play mono float32 so that it is heard from `at` on `time.perf_counter()`, and wait for it."""
    sounddevice = _portaudio()
    try:
        stream = sounddevice.OutputStream(rate, channels=1)
        with closing(stream):  # which, unlike the stream's own exit, does not play on after Ctrl-C
            stream.start()
            # Written samples wait in the device's buffer, so fill that before reading the clock.
            while (wait := at - stream.latency - time.perf_counter()) > 0:
                stream.write(np.zeros(math.ceil(rate * min(wait, 0.01)), np.float32))
            for start in range(0, len(samples), rate // 10):
                if cancelled():
                    return
                stream.write(samples[start : start + rate // 10])
            stream.stop()
    except sounddevice.PortAudioError as error:
        raise UserError(f"there is no sound output ({error}); connect one") from error


class Microphone:
    """Calls `deliver(samples, rate)` from a thread with mono float32. Survives unplugging."""

    def __init__(self, name: str, deliver: Callable[[np.ndarray, int], object]) -> None:
        self._sounddevice = _portaudio()
        self._name, self._deliver = name, deliver
        self._blocks: queue.SimpleQueue[np.ndarray] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._stream = self._open()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def _open(self) -> Any:
        """Open the device at its own rate and channels, the one format that it surely offers."""
        sounddevice = self._sounddevice
        try:
            device = _find_microphone(self._name)
            stream = sounddevice.InputStream(
                device=device["index"],
                samplerate=device["default_samplerate"],
                channels=min(device["max_input_channels"], 2),
                blocksize=round(device["default_samplerate"] / _BLOCKS_A_SECOND),
                latency="low",
                callback=lambda block, *_: self._blocks.put(block.copy()),
            )
            stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            if not (names := _names("input")):
                raise UserError(
                    "there is no microphone; connect one, or give --source an audio file"
                ) from error
            raise UserError(
                f"cannot open the microphone ({' '.join(str(error).split())}); "
                f"choose --microphone from: {', '.join(names)}"
            ) from error
        return stream

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                block = self._blocks.get(timeout=_LOST_SECONDS)
            except queue.Empty:
                self._reopen()
            else:
                self._deliver(block.mean(1), round(self._stream.samplerate))
        self._stream.close()

    def _reopen(self) -> None:
        log.warning("The microphone is gone; idling until it is back")
        self._stream.close()
        while not self._closed.wait(_RETRY_SECONDS):
            # PortAudio lists the devices only as it starts.
            self._sounddevice._terminate()
            self._sounddevice._initialize()
            try:
                self._stream = self._open()
            except UserError:
                continue
            log.info("The microphone is back")
            return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join(0.3)
