"""Microphones and loudspeakers, through PortAudio."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, Self

import numpy as np

from cospeech.errors import UserError

_BLOCKS_A_SECOND = 100
_LOST_SECONDS = 1.0  # without a block
_RETRY_SECONDS = 0.5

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
    devices, lists = _portaudio().query_devices(), []
    for kind in ("input", "output"):
        names = [device["name"] for device in devices if device[f"max_{kind}_channels"]]
        lists.append(f"{kind}s: {', '.join(names) or 'none'}")
    return "; ".join(lists)


def play(samples: np.ndarray, rate: int, at: float) -> None:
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
        """In the device's own rate and channels, the one format that it is sure to offer."""
        sounddevice = self._sounddevice
        try:
            device = sounddevice.query_devices(self._name or None, "input")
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
            names = [d["name"] for d in sounddevice.query_devices() if d["max_input_channels"]]
            if not names:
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
