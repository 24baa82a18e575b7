"""Give a LiveKit agent a body: call `Cospeech(session)` before `session.start`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Collection
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from livekit import rtc
from livekit.agents import (
    AgentSession,
    AgentStateChangedEvent,
    ModelSettings,
    UserStateChangedEvent,
    get_job_context,
    llm,
)
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT, TimedString
from livekit.agents.voice import io

from cospeech_client.asynchronous import AsyncClient
from cospeech_client.voice.playback import Speech
from cospeech_client.voice.relay import Relay, Settings
from cospeech_client.voice.text import Script, VoiceTagStripper

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Node = Callable[[AsyncIterable[Any], ModelSettings], Any]
_SPEECH = "cospeech.speech"  # a key in an audio frame's userdata
_ROOM_QUEUE = 0.25  # seconds of audio that a room's output has queued, and drops when it pauses


class Cospeech:
    """It follows the session until that closes, also through handoffs to other agents.

    `keep` names the tags that are meant for the voice, such as "laughs". The other arguments are
    described in docs/voice-agents.md. The session never waits for the engine.
    """

    def __init__(
        self, session: AgentSession, *, keep: Collection[str] = (), **settings: Unpack[Settings]
    ) -> None:
        self._session, self._keep, self._relay = session, keep, Relay(**settings)
        self._closing: asyncio.Task[None] | None = None
        # The session makes its audio input and output as it starts, and its agent can change. This
        # event comes before each speech reads them, even before a greeting during the start.
        session.on("speech_created", self._attach)
        session.on("agent_state_changed", self._on_state)
        session.on("user_state_changed", self._on_user_state)
        session.on("close", self._on_close)
        if job := get_job_context(required=False):
            job.add_shutdown_callback(self.aclose)
        if session.agent_state != "initializing":
            self._attach()

    @property
    def client(self) -> AsyncClient:
        """For directions of your own, such as `gesture`. Its calls raise if the engine is down."""
        return self._relay.client

    async def aclose(self) -> None:
        """Wait until the engine has been told that the session is over."""
        self._on_close()
        if self._closing:
            await asyncio.shield(self._closing)

    def _on_close(self, *_: object) -> None:
        self._closing = self._closing or asyncio.create_task(self._relay.close())

    def _on_state(self, event: AgentStateChangedEvent) -> None:
        if event.new_state != "initializing":
            self._attach()
        self._relay.think(event.new_state == "thinking")

    def _on_user_state(self, event: UserStateChangedEvent) -> None:
        """With a realtime model, the session has no thinking state between the two turns."""
        session = self._session
        if session.agent_state == "listening":
            model = session.current_agent.llm or session.llm
            self._relay.think(
                isinstance(model, llm.RealtimeModel) and event.old_state == "speaking"
            )

    def _attach(self, *_: object) -> None:
        session, relay = self._session, self._relay
        self._closing = None
        relay.start()
        source, sink = session.input.audio, session.output.audio
        if source and not any(isinstance(each, _Input) for each in _chain(source, "source")):
            session.input.audio = _Input(source, relay)
        if sink and not any(isinstance(each, _Output) for each in _chain(sink, "next_in_chain")):
            session.output.audio = _Output(sink, relay)
        # The nodes are wrapped on the instance, so that those of a subclass still run.
        agent = session.current_agent
        for name, wrapper in ("tts_node", self._speak), ("transcription_node", self._transcribe):
            node = getattr(agent, name)
            if isinstance(node, _Wrapped):  # perhaps for another session
                node = node.args[0]
            setattr(agent, name, _Wrapped(wrapper, node))

    async def _speak(
        self, node: _Node, text: AsyncIterable[Any], settings: ModelSettings
    ) -> AsyncIterator[rtc.AudioFrame]:
        """Audio is made early and may never be played, so each frame carries its `Speech`."""
        speech = Speech("")
        sink = self._session.output.audio
        audio = _run_node(node, self._without_tags(text, speech), settings)
        silent = True
        async with aclosing(_at_rate(audio, sink.sample_rate if sink else None)) as frames:
            async for frame in frames:
                speech.words += [
                    (word.strip(), word.start_time, word.end_time)
                    for word in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, ())
                    if _is_timed_word(word)
                ]
                frame.userdata[_SPEECH], silent = speech, False
                yield frame
        if silent and not Script(speech.text or "").has_words:
            self._relay.end(speech)

    async def _transcribe(
        self, node: _Node, text: AsyncIterable[Any], settings: ModelSettings
    ) -> AsyncIterator[Any]:
        async with aclosing(_run_node(node, text, settings)) as chunks:
            async for chunk in self._without_tags(chunks, Speech("")):
                yield chunk

    async def _without_tags(self, text: AsyncIterable[Any], speech: Speech) -> AsyncIterator[Any]:
        """The text as it was goes into `speech`."""
        stripper = VoiceTagStripper(self._keep)
        async for chunk in text:
            # Timed text has been spoken, and structured output is for the agent's own node to read.
            if isinstance(chunk, TimedString) or not isinstance(chunk, str):
                yield chunk
                continue
            speech.text = f"{speech.text}{chunk}"
            if spoken := stripper.feed(chunk):
                yield spoken
        speech.text = f"{speech.text} "
        if spoken := stripper.flush():
            yield spoken


class _Wrapped(partial[Any]):
    """An agent's node with ours around it."""


class _Input(io.AudioInput):
    def __init__(self, source: io.AudioInput, relay: Relay) -> None:
        super().__init__(label="cospeech", source=source)
        self._relay = relay

    async def __anext__(self) -> rtc.AudioFrame:
        frame = await super().__anext__()
        self._relay.hear(bytes(frame.data), frame.sample_rate, frame.num_channels)
        return frame


class _Output(io.AudioOutput):
    """It passes every call on at once. A segment is the frames up to a `flush`."""

    def __init__(self, sink: io.AudioOutput, relay: Relay) -> None:
        capabilities = io.AudioOutputCapabilities(pause=True)
        super().__init__(label="cospeech", capabilities=capabilities, next_in_chain=sink)
        self._sink, self._relay = self.next_in_chain or sink, relay
        self._speech: Speech | None = None  # of the segment that is being captured
        self._paused = False
        self._started = False  # whether the segment has begun to play

    @property
    def sample_rate(self) -> int | None:
        return self._sink.sample_rate

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        speech = frame.userdata.pop(_SPEECH, None)  # An agent may keep the frame and play it again.
        if not self._speech:
            self._speech = speech if speech and not speech.ended else Speech()
            # A room plays nothing until somebody has subscribed to the agent's track.
            self._started = False
            self._relay.hold()
        self._relay.play(self._speech, bytes(frame.data), frame.sample_rate, frame.num_channels)
        await self._sink.capture_frame(frame)
        await super().capture_frame(frame)

    def on_playback_started(self, *, created_at: float) -> None:
        self._started = True
        if not self._paused:
            self._relay.resume()
        super().on_playback_started(created_at=created_at)

    def flush(self) -> None:
        super().flush()
        self._sink.flush()
        if self._speech:
            self._relay.end(self._speech)
            self._speech = None

    def clear_buffer(self) -> None:
        self._sink.clear_buffer()
        self._relay.interrupt()

    def pause(self) -> None:
        """LiveKit pauses when the user speaks, and resumes if that was only a cough."""
        super().pause()
        self._paused = True
        in_room = any(each.label == "RoomIO" for each in _chain(self, "next_in_chain"))
        self._relay.pause(_ROOM_QUEUE if in_room else 0.0)

    def resume(self) -> None:
        super().resume()
        self._paused = False
        if self._started:
            self._relay.resume()


async def _run_node(
    node: _Node, text: AsyncIterable[Any], settings: ModelSettings
) -> AsyncGenerator[Any, None]:
    """A node may be a generator, or a coroutine that returns one or None."""
    output = node(text, settings)
    if inspect.isawaitable(output):
        output = await output
    if output is None:
        return
    try:
        async for item in output:
            yield item
    finally:
        if hasattr(output, "aclose"):
            await output.aclose()


async def _at_rate(
    frames: AsyncGenerator[rtc.AudioFrame, None], rate: int | None
) -> AsyncGenerator[rtc.AudioFrame, None]:
    """The session would resample for its output in the same way, but lose the frames' userdata."""
    resampler, timed = None, list[TimedString]()
    async with aclosing(frames):
        async for frame in frames:
            if rate is None or frame.sample_rate == rate:
                yield frame
                continue
            resampler = resampler or rtc.AudioResampler(
                frame.sample_rate, rate, num_channels=frame.num_channels
            )
            timed += frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, ())
            for resampled in resampler.push(frame):
                resampled.userdata.update(frame.userdata, **{USERDATA_TIMED_TRANSCRIPT: timed})
                timed = []
                yield resampled
    for resampled in resampler.flush() if resampler else ():
        resampled.userdata[USERDATA_TIMED_TRANSCRIPT], timed = timed, []
        yield resampled


def _is_timed_word(text: object) -> bool:
    """A voice with no word times still marks where each sentence starts, but gives no end."""
    return isinstance(text, TimedString) and all(
        isinstance(time, int | float) for time in (text.start_time, text.end_time)
    )


def _chain(first: Any, link: str) -> list[Any]:
    """An input or output, and all those behind it."""
    return [first, *_chain(getattr(first, link), link)] if first else []
