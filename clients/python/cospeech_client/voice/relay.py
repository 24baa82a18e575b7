"""Pass a voice agent's conversation on to an engine, without ever making the agent wait."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypedDict
from weakref import WeakSet

import numpy as np

from cospeech_client import wire
from cospeech_client.asynchronous import AsyncClient
from cospeech_client.client import Refused
from cospeech_client.tags import TAG
from cospeech_client.voice.playback import Playback, Speech
from cospeech_client.voice.sender import Sender

# These are in seconds.
_TIMEOUT = 2.0  # for a reply
_RETRY = 0.5  # between attempts to reach the engine
_RECOVERED = 10.0  # without trouble, after which more trouble is logged again
_TICK = 0.1  # the longest that the relay sleeps while there is speech
_STALE = 0.5  # after which the user's audio is no longer worth sending
_GOODBYE = 0.5  # the longest that closing waits for the engine

log = logging.getLogger("cospeech_client")
OnConnect = Callable[[AsyncClient], Awaitable[object]]


class Settings(TypedDict, total=False):
    """The keyword arguments of `Relay`, which the adapters pass on."""

    address: str
    agent: str
    keys: Path | str | None
    delay: float
    on_connect: OnConnect | None


class Relay:
    """An adapter reports what its framework does, through methods that neither wait nor fail.

    They only note it down. One task then tells the engine whatever is still of use, so an engine
    that starts late or restarts joins in the middle of a sentence.

    `delay` is the seconds by which sound takes longer to reach the listener than poses do.
    `on_connect` is awaited with the client when the engine is found, and after each outage.
    """

    def __init__(
        self,
        address: str = wire.SPEECH_ADDRESS,
        agent: str = wire.DEFAULT_AGENT,
        *,
        keys: Path | str | None = None,
        delay: float = 0.0,
        on_connect: OnConnect | None = None,
    ) -> None:
        if not -1 <= delay <= 3:
            raise ValueError(f"a delay of {delay} is out of range; give seconds, from -1 to 3")
        self._new_client = partial(AsyncClient, address, agent, keys=keys, timeout=_TIMEOUT)
        self.client, self.delay, self._on_connect = self._new_client(), delay, on_connect
        self._playback = Playback()
        self._heard: deque[tuple[float, int, np.ndarray]] = deque()  # time, rate and samples
        self._thinking = False
        self._news = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._closed = False
        # What the engine has been told.
        self._connected = False
        self._connections_lost = 0
        self._made_the_agent = False
        self._sender: Sender | None = None
        self._sent: WeakSet[Speech] = WeakSet()  # in full
        self._engine_thinks = False
        self._interrupt_at = math.inf
        self._voice_times_words = False  # as it did in the last speech
        self._trouble_at = -math.inf

    # What the adapter reports.

    def start(self) -> None:
        if self._closed:
            self.client, self._closed = self._new_client(), False
        self._task = self._task or asyncio.create_task(self._run(), name="cospeech")

    def play(self, speech: Speech, pcm: bytes, rate: int, channels: int = 1) -> None:
        """The transport has been given this int16 audio. Add its text and words to `speech`."""
        now = time.perf_counter()
        self._playback.forget(now - max(self.delay, 0))
        self._playback.add(speech, _mono(pcm, channels), rate, now)
        self._thinking = False
        self._news.set()

    def play_other_sound(self, seconds: float) -> None:
        """The transport has been given a sound that is not speech, which later speech waits for."""
        self._playback.occupy(seconds, time.perf_counter())

    def end(self, speech: Speech) -> None:
        """A speech that had no audio still makes the gestures of its tags."""
        if not (speech.length or speech.ended) and TAG.search(speech.text or ""):
            self._playback.speeches.append(speech)
        speech.ended = True
        self._news.set()

    def pause(self, lost: float = 0.0) -> None:
        """The transport has stopped, and thrown away `lost` seconds. It may go on."""
        self._cut_off()
        self._playback.pause(time.perf_counter(), lost)

    def hold(self) -> None:
        """The transport will not play the audio that follows until `resume`."""
        self._playback.paused = True

    def resume(self) -> None:
        self._playback.resume(time.perf_counter())
        self._news.set()

    def interrupt(self) -> None:
        """The transport has dropped all speech that may be interrupted."""
        unheard = self._unheard()
        if not unheard or any(speech.interruptible for speech in unheard):
            self._cut_off()
            self._playback.interrupt(time.perf_counter())

    def think(self, thinking: bool = True) -> None:
        """It starts once the agent is silent, and ends when it next speaks."""
        self._thinking = thinking
        self._news.set()

    def hear(self, pcm: bytes, rate: int, channels: int = 1) -> None:
        """The user's int16 audio."""
        now = time.perf_counter()
        while self._heard and self._heard[0][0] < now - _STALE:
            self._heard.popleft()
        self._heard.append((now, rate, _mono(pcm, channels)))
        self._news.set()

    async def close(self) -> None:
        """Stop the speech, and remove the agent if it was made for this conversation."""
        if self._closed:
            return
        client, task, connected = self.client, self._task, self._connected
        busy = self._unheard() or self._engine_thinks or self._interrupt_at < math.inf
        goodbye = client.remove if self._made_the_agent else client.interrupt if busy else None
        self._task, self._closed, self._playback = None, True, Playback()
        self._connected = self._made_the_agent = False
        self._start_afresh()
        if task:
            task.cancel()

        async def leave() -> None:
            try:
                if connected and goodbye:
                    with suppress(Refused, TimeoutError):
                        await goodbye()
            finally:
                await client.close()

        await asyncio.wait([asyncio.create_task(leave())], timeout=_GOODBYE)

    def _unheard(self) -> list[Speech]:
        return self._playback.unfinished(time.perf_counter() - max(self.delay, 0))

    def _cut_off(self) -> None:
        """The sound that has already left still reaches the listener, so the motion goes on too."""
        if self._unheard() or self._sender:
            self._interrupt_at = min(self._interrupt_at, time.perf_counter() + max(self.delay, 0))
        self._news.set()

    # What the task does.

    async def _run(self) -> None:
        while True:
            try:
                if not self._connected:
                    await self._connect()
                if self.client.connections_lost != self._connections_lost:
                    raise ConnectionError(f"the connection to {self.client.address} broke")
                self._news.clear()
                if not any([await self._direct(), await self._send_heard()]):
                    await self._sleep()
            except Exception as error:  # Whatever it is, the conversation must go on.
                self._report(error)
                self._connected = False
                await asyncio.sleep(_RETRY)

    async def _sleep(self) -> None:
        seconds = _TICK if self._playback.speeches or self._thinking else 60.0
        seconds = min(seconds, self._interrupt_at - time.perf_counter())
        alarm = asyncio.get_running_loop().call_later(seconds, self._news.set)
        try:
            await self._news.wait()
        finally:
            alarm.cancel()

    async def _connect(self) -> None:
        client = self.client
        self._made_the_agent |= client.agent not in (await client.status())["agents"]
        self._connections_lost = client.connections_lost
        if self._sender or self._sent or self._engine_thinks or self._interrupt_at < math.inf:
            await self._interrupt_engine()  # It is unknown how much the engine still has.
        # This makes the agent, and starts the aligner so that the first reply need not wait.
        await client.say(b"", 16000, text="")
        self._connected = True
        if self._on_connect:
            try:
                await self._on_connect(client)
            except TimeoutError:
                raise
            except Exception:
                log.exception("cospeech: on_connect failed; carrying on without it")

    async def _direct(self) -> bool:
        """Send the most urgent request about the agent's own turn, if there is one."""
        now = time.perf_counter()
        self._playback.forget(now - max(self.delay, 0))
        if self._interrupt_at < math.inf:
            if due := self._interrupt_at <= now:
                await self._interrupt_engine()
            return due
        if await self._send_speech():
            return True
        if self._thinking == self._engine_thinks or self._unheard():
            return False
        if self._thinking:
            self._engine_thinks = True
            await self.client.think()
        else:  # Nothing else ends it without speech.
            await self._interrupt_engine()
        return True

    async def _send_speech(self) -> bool:
        if not self._sender:
            speech = next((s for s in self._playback.speeches if s not in self._sent), None)
            if not speech or (speech.length and speech.time_of(0) == math.inf):
                return False
            # The engine must be told at the start which it will get, and word times may come later.
            timed = bool(speech.words) or (self._voice_times_words and speech.text is not None)
            timed |= not speech.length  # Tags alone need not wait for the aligner.
            self._sender, self._engine_thinks = Sender(self.client, speech, timed), False
        sender = self._sender
        try:
            sent = await sender.send(self.delay)
        except Refused:
            if not sender.has_run_dry:
                raise
            # The engine gives up on an utterance whose voice stalls for long. Start another.
            self._sender = None
            return True
        if sent and self._unheard():
            self._engine_thinks = False
        if sender.speech.length and sender.speech.text is not None:
            self._voice_times_words = bool(sender.speech.words)
        if sender.finished:
            self._sent.add(sender.speech)
            self._sender = None
        return sent

    async def _send_heard(self) -> bool:
        parts, rate, now = [], 0, time.perf_counter()
        while self._heard and rate in (0, self._heard[0][1]):
            at, rate, samples = self._heard.popleft()
            if at >= now - _STALE:
                parts.append(samples)
        if parts:
            await self.client.hear(np.concatenate(parts), rate)
        return bool(parts)

    async def _interrupt_engine(self) -> None:
        self._interrupt_at = -math.inf  # It stays due if the request fails.
        with suppress(Refused):  # An engine that has restarted has no such agent.
            await self.client.interrupt()
        self._start_afresh()

    def _start_afresh(self) -> None:
        """The engine has nothing of ours, so what is still to be heard must be sent again."""
        self._sender, self._engine_thinks, self._interrupt_at = None, False, math.inf
        self._sent -= set(self._unheard())

    def _report(self, error: Exception) -> None:
        now = time.perf_counter()
        if now - self._trouble_at > _RECOVERED:
            log.warning(
                "cospeech: %s. The voice goes on, and the motion joins in when it can.",
                error,
                exc_info=not isinstance(error, Refused | TimeoutError | ConnectionError),
            )
        self._trouble_at = now


def _mono(pcm: bytes, channels: int) -> np.ndarray:
    samples = np.frombuffer(pcm, "<i2", len(pcm) // (2 * channels) * channels)
    return samples if channels == 1 else samples.reshape(-1, channels).mean(1).astype(np.int16)
