"""A real Pipecat pipeline, with stand-ins for the paid services and the user's devices."""

import asyncio
import sys
import time

import dialogue
from dialogue import EAR_RATE, USER_RATE, VOICE_RATE

dialogue.stay_on_this_machine()

# ruff: noqa: E402
from loguru import logger
from pipecat.audio.vad.vad_analyzer import VADAnalyzer, VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.aggregators.llm_text_processor import LLMTextProcessor
from pipecat.services.llm_service import LLMService
from pipecat.services.settings import LLMSettings, STTSettings, TTSSettings
from pipecat.services.stt_service import STTService
from pipecat.services.tts_service import TextAggregationMode, TTSService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from cospeech_client.pipecat import Cospeech

AUDIO = TransportParams(audio_in_enabled=True, audio_out_enabled=True)
PLAYER_BUFFER = 1.0  # seconds


def unset(kind):
    return kind(**{name: None for name in vars(kind()) if name != "extra"})


class Microphone(BaseInputTransport):
    def __init__(self, scene):
        super().__init__(AUDIO)
        self._scene = scene

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self._capturing = self.create_task(self._capture())

    async def _capture(self):
        async for pcm in self._scene.microphone():
            await self.push_audio_frame(frames.InputAudioRawFrame(pcm, USER_RATE, 1))

    async def cleanup(self):
        await self.cancel_task(self._capturing)
        await super().cleanup()


class Speaker(BaseOutputTransport):
    """As a WebSocket's client does, it buffers the sound, and drops that on an interruption."""

    def __init__(self, scene, unread):
        super().__init__(AUDIO.model_copy(update={"audio_out_end_silence_secs": 0}))
        self._unread = unread
        self._scene, self._free_at, self._interruptible = scene, 0.0, True

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InterruptionFrame) and self._interruptible:
            self._free_at = 0.0
            self._scene.drop_unplayed()

    async def write_audio_frame(self, frame):
        at = max(self._free_at, time.perf_counter())
        self._free_at = at + frame.num_frames / EAR_RATE
        self._scene.played(at, frame.audio)
        self._interruptible = frame.interruptible
        await asyncio.sleep(self._free_at - PLAYER_BUFFER - time.perf_counter())
        return True

    async def send_message(self, frame):
        """These are RTVI's, from which a client shows the transcript."""
        kind = frame.message["type"]
        if kind.startswith("bot-") and kind not in self._unread and frame.message.get("data"):
            self._scene.record.read.append(frame.message["data"].get("text", ""))


class VAD(VADAnalyzer):
    def num_frames_required(self):
        return round(USER_RATE * dialogue.MICROPHONE_CHUNK)

    def voice_confidence(self, buffer):
        return float(dialogue.is_voice(buffer))

    async def analyze_audio(self, buffer):
        return self._run_analyzer(buffer)


class STT(STTService):
    def __init__(self, scene):
        super().__init__(settings=unset(STTSettings), ttfs_p99_latency=0.3)
        self._scene, self._voice_has_stopped = scene, False

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(
            frame, frames.VADUserStartedSpeakingFrame | frames.VADUserStoppedSpeakingFrame
        ):
            self._voice_has_stopped = isinstance(frame, frames.VADUserStoppedSpeakingFrame)

    async def run_stt(self, audio):
        while self._scene.transcripts and self._voice_has_stopped:
            yield frames.TranscriptionFrame(
                self._scene.transcripts.pop(), "user", "", finalized=True
            )


class LLM(LLMService):
    def __init__(self, scene):
        super().__init__(settings=unset(LLMSettings))
        self.scene = scene

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame):
            await self.reply()
        else:
            await self.push_frame(frame, direction)

    async def reply(self):
        await self.push_frame(frames.LLMFullResponseStartFrame())
        async for token in self.scene.tokens():
            await self.push_frame(frames.LLMTextFrame(token))
        await self.push_frame(frames.LLMFullResponseEndFrame())


class SpeechToSpeech(LLM):
    async def reply(self):
        text = await self.scene.think()
        if not self.scene.replies:  # The last comes as a full-duplex model's does, with no marks.
            async for pcm in self.scene.voice.stream(text, silence=1):
                await self.push_frame(frames.SpeechOutputAudioRawFrame(pcm, VOICE_RATE, 1))
            return
        await self.push_frame(frames.LLMFullResponseStartFrame())
        await self.push_frame(frames.TTSStartedFrame())
        async for pcm in self.scene.voice.stream(text):
            await self.push_frame(frames.TTSAudioRawFrame(pcm, VOICE_RATE, 1))
        await self.push_frame(frames.TTSStoppedFrame())
        await self.push_frame(frames.LLMFullResponseEndFrame())


class TTS(TTSService):
    def __init__(self, scene, timed=False, **options):
        super().__init__(
            sample_rate=VOICE_RATE,
            push_start_frame=True,
            push_stop_frames=True,
            push_text_frames=not timed,
            settings=unset(TTSSettings),
            **options,
        )
        self._scene, self._timed, self._seconds = scene, timed, {}

    async def run_tts(self, text, context_id):
        await asyncio.sleep(0.05)
        pcm, words = self._scene.voice.say(text)
        before = self._seconds.get(context_id, 0)
        self._seconds[context_id] = before + len(pcm) / 2 / VOICE_RATE
        if self._timed:
            await self.add_word_timestamps([(w, before + at) for w, at, _ in words], context_id)
        for at in range(0, len(pcm), 8192):
            yield frames.TTSAudioRawFrame(pcm[at : at + 8192], VOICE_RATE, 1, context_id=context_id)


class TokenTTS(TTS):
    """It is sent each token, and speaks each sentence as that is completed."""

    def __init__(self, scene):
        super().__init__(scene, timed=True, text_aggregation_mode=TextAggregationMode.TOKEN)
        self._text = ""

    async def run_tts(self, text, context_id):
        sentences, stop, self._text = (self._text + text).rpartition(".")
        if stop:
            async for frame in super().run_tts(sentences + stop, context_id):
                yield frame


async def side_paths(scene, worker):
    """A fixed line that cannot be interrupted, a reply of one tag, and a voice fed with tokens."""
    await asyncio.sleep(1)
    greeting = frames.TTSSpeakFrame(dialogue.GREETING)
    greeting.interruptible = False
    await worker.queue_frame(greeting)
    await scene.listen(2.5)
    scene.replies[:] = ["[nod]", dialogue.REPLIES[0]]
    await scene.speak(dialogue.PHRASES[1])
    await scene.listen()
    await scene.speak(dialogue.PHRASES[2])
    await scene.listen()


async def converse(kind, sounds, settings):
    scene = dialogue.Scene(sounds, settings.get("delay", 0))
    unread = []
    if kind == "audio":
        middle = [SpeechToSpeech(scene), Cospeech(**settings)]
    else:
        tts = TokenTTS(scene) if kind == "side" else TTS(scene, timed=kind == "words")
        middle = [LLM(scene), Cospeech(tts, **settings)]
        if kind == "words":  # The sentences are put together before the TTS service.
            middle.insert(1, LLMTextProcessor())
            unread = ["bot-llm-text", "bot-transcription"]  # These then keep their tags.
    turns = UserTurnStrategies(stop=[SpeechTimeoutUserTurnStopStrategy(user_speech_timeout=0.1)])
    user, assistant = LLMContextAggregatorPair(
        LLMContext(),
        user_params=LLMUserAggregatorParams(
            vad_analyzer=VAD(params=VADParams(min_volume=0)), user_turn_strategies=turns
        ),
    )
    worker = PipelineWorker(
        Pipeline([Microphone(scene), STT(scene), user, *middle, Speaker(scene, unread), assistant]),
        params=PipelineParams(audio_in_sample_rate=USER_RATE, audio_out_sample_rate=EAR_RATE),
    )
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    await (side_paths(scene, worker) if kind == "side" else scene.three_turns())
    await worker.stop_when_done()
    await running
    return scene


logger.remove()
logger.add(sys.stderr, level="WARNING")
dialogue.main(converse)
