"""Send one agent its speech."""

import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgpack
import numpy as np
import zmq

from cospeech_client import wire
from cospeech_client.sockets import open_socket

Audio = bytes | np.ndarray  # mono: little-endian int16 bytes, int16, or floats with full scale at 1
TimedWord = tuple[str, float, float]  # text, start and end in seconds of its utterance
_CHUNK_BYTES = 2**19  # under any engine's limit on a message


class Refused(Exception):
    """The engine said no. The message gives the cause and the cure."""


@dataclass(frozen=True)
class Cue:
    """When to play a chunk of speech, so that sound and motion stay in step."""

    utterance: str
    time: float  # on the poses' `time` scale
    play_at: float  # on the `time.perf_counter()` scale

    def wait(self) -> None:
        time.sleep(max(0, self.play_at - time.perf_counter()))


class Client:
    """Threads may share it. A call raises TimeoutError if no engine answers in `timeout` seconds.

    `keys` is a folder from `cospeech keys`.
    """

    def __init__(
        self,
        address: str = wire.SPEECH_ADDRESS,
        agent: str = wire.DEFAULT_AGENT,
        *,
        keys: Path | str | None = None,
        timeout: float = 10.0,
    ) -> None:
        self.address, self.agent, self.timeout = address, agent, timeout
        self._look: dict[str, Any] | None = None
        self._lock = threading.Lock()
        self._socket = open_socket(zmq.DEALER, keys)
        self._socket.immediate = True  # or an engine that starts later would get stale requests
        self._losses = self._socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED, f"inproc://{uuid.uuid4()}"
        )
        self._socket.connect(address)

    def audio(self, samples: Audio, rate: int) -> None:
        """Live audio, sent as it is captured."""
        self.request("audio", rate=rate, pcm=_pcm(samples), restore=self._look)

    def words(self, text: str) -> None:
        """Words that were just spoken in the live audio, from a recogniser of your own."""
        self.request("words", text=text)

    def say(
        self, samples: Audio, rate: int, words: Iterable[TimedWord] | None = None
    ) -> Cue | None:
        """Queue a whole utterance. The result is that of `Utterance.push`."""
        with self.utterance(rate) as utterance:
            return utterance.push(samples, words, last=True)

    def utterance(self, rate: int) -> "Utterance":
        """Queue an utterance that comes in chunks. Use it in a `with` block."""
        return Utterance(self, rate)

    def interrupt(self) -> int:
        """Drop all queued speech. Returns the first frame that is made without it."""
        return self.request("interrupt")["frame"]

    def set_style(self, style: str | Mapping[str, float] = "", intensity: float = 1.0) -> None:
        """A speaker's name or a blend of several, and an intensity from 0 to 2."""
        look = {"style": style if isinstance(style, str) else dict(style), "intensity": intensity}
        self.request("style", **look)
        self._look = look

    def create(self, seed: int | None = None) -> None:
        """Start the agent idling, and keep it until `remove`."""
        self.request("create", seed=seed)

    def remove(self) -> None:
        self.request("remove")

    def status(self) -> dict[str, Any]:
        return self.request("status")

    def request(self, op: str, **fields: Any) -> dict[str, Any]:
        """Send any operation, again if the connection is lost before the reply."""
        ticket = uuid.uuid4().bytes  # comes back with the reply, which tells it from a late one
        message = [ticket, msgpack.packb({"op": op, "agent": self.agent, **fields})]
        with self._lock:
            deadline, sent = time.monotonic() + self.timeout, False
            while time.monotonic() < deadline:
                if not self._socket.poll(50, zmq.POLLIN if sent else zmq.POLLOUT):
                    sent &= not self._was_disconnected()
                elif not sent:
                    self._was_disconnected()
                    sent = self._try_to_send(message)
                elif (frames := self._socket.recv_multipart())[0] == ticket:
                    reply = msgpack.unpackb(frames[-1])
                    if not reply.pop("ok"):
                        raise Refused(reply["error"])
                    return reply
        raise TimeoutError(
            f"no engine answers at {self.address}; start `cospeech run`, and check the keys"
        )

    def _try_to_send(self, message: list[bytes]) -> bool:
        try:
            self._socket.send_multipart(message, zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def _was_disconnected(self) -> bool:
        """Since the last call."""
        lost = False
        while self._losses.poll(0):
            lost = bool(self._losses.recv_multipart())
        return lost

    def close(self) -> None:
        self._socket.disable_monitor()
        self._losses.close()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Utterance:
    """Speech known ahead, such as a TTS voice's. Leaving the `with` block ends it."""

    def __init__(self, client: Client, rate: int) -> None:
        self.name = uuid.uuid4().hex
        self._client, self._rate = client, rate
        self._index = 0
        self._open = False

    def push(
        self, samples: Audio, words: Iterable[TimedWord] | None = None, *, last: bool = False
    ) -> Cue | None:
        """None means that an earlier utterance is still open: play on the "started" event.

        Raises Refused once the utterance has been interrupted.
        """
        pcm = _pcm(samples)
        timed = None if words is None else [(t, float(a), float(b)) for t, a, b in words]
        cues = []
        for at in range(0, len(pcm) or 1, _CHUNK_BYTES):
            final = last and at + _CHUNK_BYTES >= len(pcm)
            cues.append(self._send(pcm[at : at + _CHUNK_BYTES], None if at else timed, final))
        return cues[0]

    def _send(self, pcm: bytes, words: list[TimedWord] | None, last: bool) -> Cue | None:
        chunk = {"utterance": self.name, "index": self._index, "last": last, "words": words}
        reply = self._client.request(
            "say", rate=self._rate, pcm=pcm, restore=self._client._look, **chunk
        )
        self._index += 1
        self._open = not last
        if reply["time"] is None:
            return None
        return Cue(self.name, reply["time"], time.perf_counter() + reply["delay"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            with suppress(Refused):  # interrupted, and so ended already
                self.push(b"", last=True)


def _pcm(samples: Audio) -> bytes:
    if isinstance(samples, bytes):
        return samples
    if samples.shape[1:] not in ((), (1,)):
        raise ValueError(f"audio of shape {samples.shape} is not mono; average its channels")
    if samples.dtype.kind == "f":
        return wire.to_int16(samples).tobytes()
    return samples.astype("<i2", casting="equiv").tobytes()
