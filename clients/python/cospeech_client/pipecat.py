"""Give a Pipecat bot a body: put `Cospeech(tts)` in its pipeline in the place of `tts`."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING

from pipecat.audio.utils import is_silence
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor, FrameProcessorSetup
from pipecat.services.llm_service import LLMService
from pipecat.utils.text.base_text_aggregator import TextType

from cospeech_client.asynchronous import AsyncClient
from cospeech_client.voice.playback import Speech
from cospeech_client.voice.relay import Relay, Settings
from cospeech_client.voice.text import Script, VoiceTagStripper

if TYPE_CHECKING:
    from typing_extensions import Unpack

_STRIPPED = "cospeech_stripped"  # a key in a frame's metadata
_USERS_TEXT = (
    frames.TranscriptionFrame,
    frames.InterimTranscriptionFrame,
    frames.EagerTranscriptionFrame,
)
_LONGEST_PAUSE = 0.6  # seconds of silence that end a speech, in audio that never stops
_LETTER_SECONDS = 0.07  # Pipecat tells only when a word starts, so its length is estimated.
_NANOSECOND = 1e-9


class Cospeech(Pipeline):
    """It wraps the TTS service. With a speech-to-speech model, give none, and put it after that.

    `keep` names the tags that are meant for the voice, such as "laughs". The other arguments are
    described in docs/voice-agents.md. No frame ever waits for the engine.
    """

    def __init__(
        self,
        tts: FrameProcessor | None = None,
        *,
        keep: Collection[str] = (),
        **settings: Unpack[Settings],
    ) -> None:
        self._relay = Relay(**settings)
        self._tags = _TagRemover(self._relay, keep) if tts else None
        tap = _Tap(self._relay, self._tags)
        super().__init__([self._tags, tts, tap] if self._tags and tts else [tap])

    @property
    def client(self) -> AsyncClient:
        """For directions of your own, such as `gesture`. Its calls raise if the engine is down."""
        return self._relay.client

    # Pipecat's own base classes disagree about this argument's type.
    async def setup(self, setup: FrameProcessorSetup) -> None:  # type: ignore[override, unused-ignore]
        if self._tags and self.previous:
            self._tags.strip_at_source(self.previous)
        self._relay.start()
        await super().setup(setup)

    async def cleanup(self) -> None:
        await super().cleanup()
        await self._relay.close()


class _TagRemover(FrameProcessor):
    """It comes before the TTS service, and remembers the text as it was."""

    def __init__(self, relay: Relay, keep: Collection[str]) -> None:
        super().__init__(enable_direct_mode=True)
        self._relay, self._keep = relay, keep
        self._stripper = VoiceTagStripper(keep)
        self._scripts: deque[Script] = deque(maxlen=16)  # that the voice has yet to finish
        self._reply: Script | None = None  # the one that is being written

    def strip_at_source(self, processor: FrameProcessor) -> None:
        """RTVI sends clients an LLM's text as it leaves the LLM, so the tags must go first."""
        if isinstance(processor, LLMService):
            processor.add_event_handler("on_before_push_frame", self._before_llm_pushes)
        for inner in processor.processors:
            self.strip_at_source(inner)

    def _before_llm_pushes(self, llm: FrameProcessor, frame: frames.Frame) -> None:
        if isinstance(frame, frames.LLMTextFrame):
            self._strip(frame)

    def restore_tags(self, sentence: str) -> str:
        """A sentence that the voice is about to say, as it was written."""
        for script in self._scripts:
            if tagged := script.take(sentence):
                return f"{tagged} {self._take_closing_tags(script)}"
        return sentence

    def take_unspoken_tags(self) -> str:
        """Those that no sentence has carried, as in a reply that is only a tag."""
        return "".join(map(self._take_closing_tags, list(self._scripts)))

    def _take_closing_tags(self, script: Script) -> str:
        if script is self._reply or script.has_words:
            return ""
        self._scripts.remove(script)
        return script.take_next_tags()

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InterruptionFrame):
            self._stripper.flush()
            self._scripts.clear()
            self._reply = None
        elif direction != FrameDirection.DOWNSTREAM:
            pass
        elif isinstance(frame, frames.TTSSpeakFrame):
            script, frame.text = Script(frame.text), self._without_tags(frame.text)
            if script.has_words:
                self._scripts.append(script)
            else:
                self._relay.end(Speech(script.rest))
        elif isinstance(frame, frames.TextFrame) and not isinstance(frame, _USERS_TEXT):
            self._strip(frame)
        elif isinstance(frame, frames.LLMFullResponseEndFrame | frames.EndFrame):
            if (held := self._stripper.flush()).strip():
                rest = frames.LLMTextFrame(held)
                rest.skip_tts = getattr(frame, "skip_tts", None)
                await self.push_frame(rest)
            self._reply = None
        await self.push_frame(frame, direction)

    def _strip(self, frame: frames.TextFrame) -> None:
        """The frame is changed in place. Observers would report a new one a second time."""
        if frame.metadata.get(_STRIPPED):
            return
        frame.metadata[_STRIPPED] = True
        written = frame.text
        if isinstance(frame, frames.AggregatedTextFrame):  # a whole sentence
            frame.text = self._without_tags(written)
            written = f"{frame.raw_text or written} "
            frame.raw_text = frame.raw_text and self._without_tags(frame.raw_text)
        else:
            frame.text = self._stripper.feed(written)
        if not frame.skip_tts:
            if not self._reply:
                self._reply = Script()
                self._scripts.append(self._reply)
            self._reply.rest += written

    def _without_tags(self, text: str) -> str:
        stripper = VoiceTagStripper(self._keep)
        return stripper.feed(text) + stripper.flush()


class _Tap(FrameProcessor):
    """It watches the frames on their way to the transport, and changes none."""

    def __init__(self, relay: Relay, tags: _TagRemover | None) -> None:
        super().__init__(enable_direct_mode=True)
        self._relay, self._tags = relay, tags
        self._speech: Speech | None = None
        self._context: str | None = None  # Pipecat's name for that speech
        self._silent_seconds = 0.0  # at its end
        self._calls_a_function = False  # in this response, so that another will follow
        # On the pipeline's clock: where the speech's word times count from, and the latest of all.
        self._words_from: int | None = None
        self._last_word_at = 0

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.InterruptionFrame):
            self._relay.interrupt()
            self._relay.think(False)
            self._calls_a_function, self._last_word_at = False, 0
            if self._speech and self._speech.interruptible:
                self._speech = None
        elif direction == FrameDirection.DOWNSTREAM:
            self._follow_turn(frame)
            self._follow_speech(frame)
        await self.push_frame(frame, direction)

    def _follow_turn(self, frame: frames.Frame) -> None:
        if isinstance(frame, frames.InputAudioRawFrame):
            self._relay.hear(frame.audio, frame.sample_rate, frame.num_channels)
        elif isinstance(frame, frames.UserStoppedSpeakingFrame) and not self._tags:
            self._relay.think()  # A speech-to-speech model starts its response only as it speaks.
        elif isinstance(frame, frames.LLMFullResponseStartFrame | frames.FunctionCallsStartedFrame):
            self._relay.think()
            self._calls_a_function |= isinstance(frame, frames.FunctionCallsStartedFrame)
        elif isinstance(frame, frames.LLMFullResponseEndFrame):
            self._relay.think(self._calls_a_function)
            self._calls_a_function = False

    def _follow_speech(self, frame: frames.Frame) -> None:
        if isinstance(frame, frames.TTSAudioRawFrame):
            self._play(self._speech_for(frame), frame)
        elif isinstance(frame, frames.SpeechOutputAudioRawFrame):
            self._play_endless_stream(frame)
        elif isinstance(frame, frames.OutputAudioRawFrame):
            if frame.transport_destination is None:
                self._relay.play_other_sound(frame.num_frames / frame.sample_rate)
        elif isinstance(frame, frames.TTSStoppedFrame):
            if frame.context_id in (None, self._context):
                self._end_speech()
        elif isinstance(frame, frames.LLMFullResponseEndFrame) and self._tags:
            self._end_speech()
            self._relay.end(Speech(self._tags.take_unspoken_tags()))
        elif isinstance(frame, frames.AggregatedTextFrame) and self._tags:
            self._add_text(frame, self._tags)

    def _add_text(self, frame: frames.AggregatedTextFrame, tags: _TagRemover) -> None:
        if not isinstance(frame, frames.TTSTextFrame):
            if frame.will_be_spoken:  # The service announces each sentence before its audio.
                speech = self._speech_for(frame)
                speech.text = f"{speech.text}{tags.restore_tags(frame.raw_text or frame.text)} "
        elif frame.text_type == TextType.WORD and frame.pts:
            speech = self._speech_for(frame)
            start = max(frame.pts - self._start_words(), 0) * _NANOSECOND
            speech.words.append((frame.text, start, start + _LETTER_SECONDS * len(frame.text)))
            self._last_word_at = frame.pts

    def _start_words(self) -> int:
        """The service counts word times from its first audio, or the last word before if later."""
        if self._words_from is None:
            self._words_from = max(self._last_word_at, self.get_clock().get_time())
        return self._words_from

    def _play(self, speech: Speech, frame: frames.OutputAudioRawFrame) -> None:
        self._start_words()
        speech.interruptible = frame.interruptible
        self._relay.play(speech, frame.audio, frame.sample_rate, frame.num_channels)

    def _play_endless_stream(self, frame: frames.SpeechOutputAudioRawFrame) -> None:
        """A full-duplex model sends its silences too, so they mark the ends of its speeches."""
        seconds = frame.num_frames / frame.sample_rate
        silent = not frame.num_frames or is_silence(frame.audio)
        self._silent_seconds = self._silent_seconds + seconds if silent else 0.0
        if self._silent_seconds > _LONGEST_PAUSE:
            self._end_speech()
        if self._speech or not silent:
            self._play(self._speech_for(frame), frame)
        else:
            self._relay.play_other_sound(seconds)

    def _speech_for(self, frame: frames.Frame) -> Speech:
        context = getattr(frame, "context_id", None) or self._context
        if speech := self._speech:
            new_rate = speech.length and getattr(frame, "sample_rate", speech.rate) != speech.rate
            if context == self._context and not (speech.ended or new_rate):
                return speech
        self._end_speech()
        self._speech = Speech("" if self._tags else None)
        self._context, self._words_from = context, None
        return self._speech

    def _end_speech(self) -> None:
        if self._speech and self._speech.length:
            self._relay.end(self._speech)
        self._speech = None
