"""A real LiveKit session, with stand-ins for the paid services.

There is no server, but the sound goes through a room's real output and transcript synchroniser, and
the ear listens to the track that the room would publish.
"""

import asyncio
import time

import dialogue
from dialogue import EAR_RATE, USER_RATE, VOICE_RATE

dialogue.stay_on_this_machine()

# ruff: noqa: E402
from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS as OPTIONS
from livekit.agents import Agent, AgentSession, llm, stt, tts, utils, vad
from livekit.agents.types import TimedString
from livekit.agents.voice import io
from livekit.agents.voice.room_io._output import _ParticipantAudioOutput
from livekit.agents.voice.transcription import TranscriptSynchronizer

from cospeech_client.livekit import Cospeech


class Microphone(io.AudioInput):
    def __init__(self, scene):
        super().__init__(label="microphone")
        self._pcm = scene.microphone()
        self._next = None

    async def __anext__(self):
        # The session cancels its reading whenever its input is replaced.
        self._next = self._next or asyncio.ensure_future(anext(self._pcm))
        pcm, self._next = await asyncio.shield(self._next), None
        return rtc.AudioFrame(pcm, USER_RATE, 1, len(pcm) // 2)


class RoomOutput(_ParticipantAudioOutput):
    def __init__(self, scene):
        options = rtc.TrackPublishOptions()
        super().__init__(None, sample_rate=EAR_RATE, num_channels=1, track_publish_options=options)
        self._scene = scene

    async def _publish_track(self):
        track = rtc.LocalAudioTrack.create_audio_track("agent", self._audio_source)
        self._stream = rtc.AudioStream(track, sample_rate=EAR_RATE, frame_size_ms=20)
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self):
        await asyncio.sleep(1.5)  # The user's browser takes a while to subscribe.
        self._subscribed_fut.set_result(None)
        async for event in self._stream:
            # A frame arrives as its last 10 ms begin.
            at = time.perf_counter() - event.frame.duration + 0.01
            self._scene.played(at, bytes(event.frame.data))

    async def aclose(self):
        self._listening.cancel()
        await self._stream.aclose()
        await super().aclose()


class Captions(io.TextOutput):
    def __init__(self, scene):
        super().__init__(label="captions", next_in_chain=None)
        self._read = scene.record.read

    async def capture_text(self, text):
        self._read.append(str(text))

    def flush(self):
        pass


class VAD(vad.VAD):
    def stream(self):
        return VADStream(self)


class VADStream(vad.VADStream):
    async def _main_task(self):
        speech = silence = 0.0  # seconds
        async for frame in self._input_ch:
            if not isinstance(frame, rtc.AudioFrame):
                continue
            kinds, voiced = [vad.VADEventType.INFERENCE_DONE], dialogue.is_voice(frame.data)
            if voiced and not speech:
                kinds.append(vad.VADEventType.START_OF_SPEECH)
            speech, silence = (
                (speech + frame.duration, 0.0) if voiced else (speech, silence + frame.duration)
            )
            if speech and silence > 0.25:
                kinds, speech = [vad.VADEventType.END_OF_SPEECH], 0.0
            for kind in kinds:
                event = vad.VADEvent(kind, 0, time.time(), speech, silence, speaking=bool(speech))
                event.raw_accumulated_speech, event.raw_accumulated_silence = speech, silence
                self._event_ch.send_nowait(event)


class STT(stt.STT):
    def __init__(self, scene):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False))
        self.scene = scene

    async def _recognize_impl(self, *_, **__):
        raise NotImplementedError

    def stream(self, **_):
        return STTStream(stt=self, conn_options=OPTIONS)


class STTStream(stt.RecognizeStream):
    async def _run(self):
        async for _ in self._input_ch:
            if transcripts := self._stt.scene.transcripts:
                said = [stt.SpeechData(language="en", text=transcripts.pop())]
                kind = stt.SpeechEventType.FINAL_TRANSCRIPT
                self._event_ch.send_nowait(stt.SpeechEvent(type=kind, alternatives=said))


class LLM(llm.LLM):
    def __init__(self, scene):
        super().__init__()
        self.scene = scene

    def chat(self, *, chat_ctx, **_):
        return LLMStream(self, chat_ctx=chat_ctx, tools=[], conn_options=OPTIONS)


class LLMStream(llm.LLMStream):
    async def _run(self):
        async for token in self._llm.scene.tokens():
            delta = llm.ChoiceDelta(role="assistant", content=token)
            self._event_ch.send_nowait(llm.ChatChunk(id="reply", delta=delta))


class TTS(tts.TTS):
    """With `timed` it streams and gives word times. Without, it takes a sentence at a time."""

    def __init__(self, scene, timed):
        capabilities = tts.TTSCapabilities(streaming=timed, aligned_transcript=timed)
        super().__init__(capabilities=capabilities, sample_rate=VOICE_RATE, num_channels=1)
        self.scene = scene

    def synthesize(self, text, **_):
        return Sentence(tts=self, input_text=text, conn_options=OPTIONS)

    def stream(self, **_):
        return TimedStream(tts=self, conn_options=OPTIONS)


PCM = {
    "request_id": "speech",
    "sample_rate": VOICE_RATE,
    "num_channels": 1,
    "mime_type": "audio/pcm",
}


class Sentence(tts.ChunkedStream):
    async def _run(self, emitter):
        emitter.initialize(**PCM)
        await asyncio.sleep(0.05)
        emitter.push(self._tts.scene.voice.say(self.input_text)[0])


class TimedStream(tts.SynthesizeStream):
    async def _run(self, emitter):
        emitter.initialize(**PCM, stream=True)
        emitter.start_segment(segment_id="speech")
        text = "".join([token async for token in self._input_ch if isinstance(token, str)])
        pcm, words = self._tts.scene.voice.say(text)
        emitter.push_timed_transcript([TimedString(f"{w} ", start, end) for w, start, end in words])
        emitter.push(pcm)
        emitter.end_segment()


class SpeechToSpeech(llm.RealtimeModel):
    def __init__(self, scene):
        super().__init__(
            capabilities=llm.RealtimeCapabilities(
                message_truncation=False,
                turn_detection=True,
                user_transcription=False,
                auto_tool_reply_generation=False,
                audio_output=True,
                manual_function_calls=False,
            )
        )
        self.scene = scene

    def session(self, **_):
        return SpeechToSpeechSession(self)

    async def aclose(self):
        pass


class SpeechToSpeechSession(llm.RealtimeSession):
    chat_ctx, tools = llm.ChatContext.empty(), llm.ToolContext.empty()
    _user_was_speaking = False

    def push_audio(self, frame):
        scene = self.realtime_model.scene
        if scene.user_is_speaking and not self._user_was_speaking:
            self.emit("input_speech_started", llm.InputSpeechStartedEvent())
        elif self._user_was_speaking and not scene.user_is_speaking:
            self.emit("input_speech_stopped", llm.InputSpeechStoppedEvent(False))
            self._replying = asyncio.create_task(self._reply(scene))
        self._user_was_speaking = scene.user_is_speaking

    async def _reply(self, scene):
        text = await scene.think()

        async def audio():
            async for pcm in scene.voice.stream(text):
                yield rtc.AudioFrame(pcm, VOICE_RATE, 1, len(pcm) // 2)

        modalities = asyncio.Future()
        modalities.set_result(["audio"])
        message = llm.MessageGeneration(utils.shortuuid(), stream_of(), audio(), modalities)
        self.emit(
            "generation_created", llm.GenerationCreatedEvent(stream_of(message), stream_of(), False)
        )

    def _ignore(self, *_, **__):
        pass

    async def _ignore_later(self, *_, **__):
        pass

    update_options = push_video = generate_reply = commit_audio = clear_audio = _ignore
    interrupt = truncate = _ignore
    update_instructions = update_chat_ctx = update_tools = aclose = _ignore_later


async def stream_of(*items):
    for item in items:
        yield item


class Greeter(Agent):
    async def on_enter(self):
        self.session.say(dialogue.GREETING)


class OwnNode(Agent):
    async def tts_node(self, text, settings):
        async def shouted():
            async for chunk in text:
                yield chunk.upper()

        return Agent.default.tts_node(self, shouted(), settings)


async def side_paths(scene, session):
    """A greeting that a cough pauses, a reply of one tag, and a handoff to an agent's own node."""
    await scene.listen(2.5)
    scene.replies[:] = ["[nod]", dialogue.REPLIES[0]]
    await scene.speak(dialogue.PHRASES[1], transcript=None)
    await scene.listen()
    await scene.speak(dialogue.PHRASES[1])
    await asyncio.sleep(2.5)
    session.update_agent(OwnNode(instructions=""))
    await scene.speak(dialogue.PHRASES[2])
    await scene.listen()


async def converse(kind, sounds, settings):
    scene = dialogue.Scene(sounds, settings.get("delay", 0))
    if kind == "audio":
        services = {"llm": SpeechToSpeech(scene), "vad": None}
    else:
        services = {"stt": STT(scene), "llm": LLM(scene), "tts": TTS(scene, kind == "words")}
        services["vad"] = VAD(capabilities=vad.VADCapabilities(dialogue.MICROPHONE_CHUNK))
    session = AgentSession(
        **services,
        turn_handling={  # The defaults would use LiveKit's cloud.
            "turn_detection": "realtime_llm" if kind == "audio" else "vad",
            "interruption": {"mode": "vad", "false_interruption_timeout": 0.5},
            "endpointing": {"min_delay": 0.1},
            "preemptive_generation": {"enabled": kind == "words", "preemptive_tts": True},
        },
        aec_warmup_duration=None,
    )
    cospeech = Cospeech(session, **settings)

    # A room does this inside `session.start`.
    room = RoomOutput(scene)
    await room.start()
    synced = TranscriptSynchronizer(next_in_chain_audio=room, next_in_chain_text=Captions(scene))
    session.input.audio = Microphone(scene)
    session.output.audio, session.output.transcription = synced.audio_output, synced.text_output

    await session.start((Greeter if kind == "side" else Agent)(instructions=""), record=False)
    await (side_paths(scene, session) if kind == "side" else scene.three_turns())
    for part in (session, cospeech, synced, room):
        await part.aclose()
    return scene


dialogue.main(converse)
