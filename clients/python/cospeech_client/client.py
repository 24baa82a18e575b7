"""Send one agent its speech."""

from __future__ import annotations

import asyncio
import threading
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgpack
import numpy as np
import zmq

from cospeech_client import wire
from cospeech_client.sockets import Link

if TYPE_CHECKING:
    from typing_extensions import Self

# Mono: little-endian int16 bytes, an int16 array, or a float array with full scale at 1.
Audio = bytes | bytearray | memoryview | np.ndarray
TimedWord = tuple[str, float, float]  # text, start and end in seconds of its utterance
_PART_BYTES = 2**19  # under any engine's limit on a message
_POLL_MS = 50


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

    async def wait_async(self) -> None:
        await asyncio.sleep(self.play_at - time.perf_counter())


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
        # The style, the posture and the body are sent along, in case the engine has restarted.
        self._restore: dict[str, Any] | None = None
        self._half_samples = {"audio": b"", "hear": b""}  # of a chunk that ended inside a sample
        self._lock = threading.RLock()
        self._link = Link(address, keys)

    def audio(self, samples: Audio, rate: int) -> None:
        """Live audio, sent as it is captured."""
        self._send_live("audio", samples, rate)

    def hear(self, samples: Audio, rate: int) -> None:
        """The partner's live audio, which the agent listens to. It may overlap an utterance."""
        self._send_live("hear", samples, rate)

    def _send_live(self, op: str, samples: Audio, rate: int) -> None:
        with self._lock:
            # Live audio goes on after a refusal, so the next chunk still starts where this ends.
            pcm, self._half_samples[op] = _whole_samples(self._half_samples[op], samples)
            self.request(op, rate=rate, pcm=pcm, restore=self._restore)

    def think(self) -> None:
        """Look thoughtful until the agent next speaks, or is interrupted."""
        self.request("think", restore=self._restore)

    def words(self, text: str) -> None:
        """Words that were just spoken in the live audio, from a recogniser of your own."""
        self.request("words", text=text)

    def say(
        self,
        samples: Audio,
        rate: int,
        words: Iterable[TimedWord] | None = None,
        *,
        text: str | None = None,
    ) -> Cue | None:
        """Queue a whole utterance. The arguments and the result are those of `Utterance.push`."""
        with self.utterance(rate) as utterance:
            return utterance.push(samples, words, text=text, last=True)

    def utterance(self, rate: int) -> Utterance:
        """Queue an utterance that comes in chunks. Use it in a `with` block."""
        return Utterance(self, rate)

    def interrupt(self) -> int:
        """Drop all queued speech. Returns the first frame that is made without it."""
        return self.request("interrupt")["frame"]

    def set_style(self, style: str | Mapping[str, float] = "", intensity: float = 1.0) -> None:
        """A speaker's name or a blend of several, and an intensity from 0 to 2."""
        chosen = {"style": style if isinstance(style, str) else dict(style), "intensity": intensity}
        self.request("style", **chosen)
        self._restore = (self._restore or {}) | chosen

    def posture(self, name: str) -> None:
        """Stand up or sit down. The name is "standing" or "seated"."""
        self.request("posture", name=name)
        self._restore = (self._restore or {}) | {"posture": name}

    def body(self, measures: Mapping[str, Any] | None) -> None:
        """Fit the motion to an avatar's measures. None is the engine's own figure."""
        chosen = None if measures is None else dict(measures)
        self.request("body", measures=chosen)
        self._restore = (self._restore or {}) | {"body": chosen}

    def look(self, target: Sequence[float] | np.ndarray | None = None) -> None:
        """Face a point: [x, y, z] in metres, in the humanoid's axes. None is straight ahead."""
        self.request("look", target=_point(target))

    def gesture(self, name: str, target: Sequence[float] | np.ndarray | None = None) -> None:
        """Start one of the library's gestures now. `point` aims at `target`, given as in `look`."""
        self.request("gesture", name=name, target=_point(target))

    def create(self, seed: int | None = None) -> None:
        """Start the agent idling, and keep it until `remove`."""
        self.request("create", seed=seed)

    def remove(self) -> None:
        self.request("remove")

    def status(self) -> dict[str, Any]:
        return self.request("status")

    @property
    def connections_lost(self) -> int:
        """How often a call has found the connection broken, as it is after an engine's restart."""
        return self._link.loss_count

    def request(self, op: str, **fields: Any) -> dict[str, Any]:
        """Send any operation, again if the connection is lost before the reply."""
        ticket = uuid.uuid4().bytes  # comes back with the reply, which tells it from a late one
        payload, link = msgpack.packb({"op": op, "agent": self.agent, **fields}), self._link
        with self._lock:
            deadline, sent = self._deadline(), False
            while (left := deadline - time.perf_counter()) > 0 and (sent or self._is_wanted()):
                if not link.socket.poll(_POLL_MS, zmq.POLLIN if sent else zmq.POLLOUT):
                    sent &= not link.was_lost()
                elif not sent:
                    link.was_lost()
                    sent = self._is_wanted() and link.send(ticket, payload, left)
                elif (frames := link.socket.recv_multipart())[0] == ticket:
                    reply = msgpack.unpackb(frames[-1])
                    if reply.pop("ok"):
                        return reply
                    if not reply.get("retry"):
                        raise Refused(reply["error"])
                    sent = False
                    time.sleep(_POLL_MS / 1000)
        raise TimeoutError(
            f"no engine answers at {self.address}; start `cospeech run`, and check the keys"
        )

    # The asyncio client overrides these two, because its calls can queue and be cancelled.

    def _deadline(self) -> float:
        return time.perf_counter() + self.timeout

    def _is_wanted(self) -> bool:
        return True

    def close(self) -> None:
        self._link.close()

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
        self._half_sample = b""  # the last byte of a chunk that ended inside a sample

    def push(
        self,
        samples: Audio,
        words: Iterable[TimedWord] | None = None,
        *,
        text: str | None = None,
        last: bool = False,
    ) -> Cue | None:
        """None means that an earlier utterance is still open: play on the "started" event.

        Give `words` with their times, or the script as `text`; either may hold tags. If the first
        chunk has neither, the words are recognised.

        A chunk is queued whole or not at all. Raises Refused once the utterance is interrupted.
        """
        pcm, half_sample = _whole_samples(self._half_sample, samples)
        timed = None if words is None else [(t, float(a), float(b)) for t, a, b in words]
        chunk = {"utterance": self.name, "index": self._index, "last": last, "rate": self._rate}
        for part, at in enumerate(range(0, len(pcm) or 1, _PART_BYTES)):
            reply = self._client.request(
                "say",
                **chunk,
                pcm=pcm[at : at + _PART_BYTES],
                part=part,
                more=at + _PART_BYTES < len(pcm),
                words=None if part else timed,
                text=None if part else text,
                restore=self._client._restore,
            )
        self._half_sample = half_sample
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


def _point(target: Sequence[float] | np.ndarray | None) -> list[float] | None:
    return None if target is None else [float(value) for value in target]


def _whole_samples(half_sample: bytes, samples: Audio) -> tuple[memoryview, bytes]:
    """The whole samples in a left-over byte and this audio, and the byte that is now left over."""
    pcm = memoryview(half_sample + _pcm(samples))
    end = len(pcm) - len(pcm) % 2
    return pcm[:end], bytes(pcm[end:])


def _pcm(samples: Audio) -> bytes:
    if isinstance(samples, memoryview) and samples.itemsize > 1:
        samples = np.asarray(samples)
    if not isinstance(samples, np.ndarray):
        return bytes(memoryview(samples))
    if samples.shape[1:] not in ((), (1,)):
        raise ValueError(f"audio of shape {samples.shape} is not mono; average its channels")
    if samples.dtype.kind == "f":
        return wire.to_int16(samples).tobytes()
    return samples.astype("<i2", casting="equiv").tobytes()
