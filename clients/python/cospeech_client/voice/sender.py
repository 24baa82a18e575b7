"""Send one speech to the engine, so that it is performed at the moment when it is heard."""

import bisect
import math
import re
import time

import numpy as np

from cospeech_client.asynchronous import AsyncClient
from cospeech_client.client import Refused, TimedWord
from cospeech_client.voice.playback import Speech
from cospeech_client.voice.text import Script

# These are in seconds.
_AHEAD = 4.0  # how long before it is heard that audio is sent; gestures are planned 2.3 s ahead
_CHUNK = 0.5
_TOLERANCE = 0.02  # between sound and motion, beyond which audio is cut or silence is added
_RUNNING_OUT = 0.15  # With less audio than this left, the engine may have begun to add silence.
_SPARE = 0.3  # the audio that must be left after a cut, or the engine would soon be late again
_LONGEST_LAG = 0.25  # beyond which audio is cut even if none is spare
_STALL = 0.5  # A jump this large in the engine's clock is real, and not a slow reply.
_JUST_SAID = 0.5  # Words this far before the first audio that is sent still cue their gestures.

_LETTERS_A_SECOND = 12  # of ordinary English, for a speech whose length is not yet known
_WORD_REACH = 30  # letters of the script that a voice may leave out or say in other words
_WHOLE_WORDS = re.compile(r".*[\s\u3001\u3002\uff01\uff0c\uff1f]", re.DOTALL)


class Sender:
    """One utterance, which can start at any point of its speech.

    The sound never waits for the engine. Each reply tells when the engine will perform a chunk. If
    that is late, audio is cut from the next chunk, and if it is early, silence is put before it.
    `timed` chooses the voice's word times over the script, which the engine would have to align.
    """

    def __init__(self, client: AsyncClient, speech: Speech, timed: bool) -> None:
        self.speech = speech
        self.finished = False
        self._utterance = client.utterance(speech.rate)
        self._timed = timed
        self._position = speech.pieces[0].start if speech.pieces else speech.length  # next to send
        self._sent = 0  # samples of the utterance, with the added silence
        self._origin = -math.inf  # when the engine's time was 0, by our clock
        self._next_at = -math.inf  # when the engine will perform the next sample that it gets
        # For each chunk: its second in the speech, and how much later that is in the utterance.
        self._chunk_starts: list[float] = []
        self._chunk_shifts: list[float] = []
        self._script = Script()
        self._text_read = self._words_read = 0
        self._stray_letters = 0  # in the words since the last one that was found in the script

    async def send(self, delay: float) -> bool:
        """Send the next chunk, and return False if there was nothing to send yet."""
        speech, now = self.speech, time.perf_counter()
        self._position = max(self._position, speech.position_at(-math.inf))
        audio = np.zeros(0, np.int16)
        if speech.time_of(self._position) + delay < now + _AHEAD:
            if self._next_at < now + _RUNNING_OUT:
                await self._push(audio, [], "", last=False)  # to learn the engine's time
            audio = self._next_audio(delay)
        last = speech.ended and self._position == speech.length
        words, text = self._next_text(last) if self._chunk_starts or last else ([], "")
        if not (len(audio) or words or text or last):
            return False
        await self._push(audio, words, text, last)
        self.finished = last
        return True

    @property
    def has_run_dry(self) -> bool:
        """Whether the engine has had no audio for so long that it may have given up waiting."""
        return -math.inf < self._next_at < time.perf_counter() - _STALL

    def _next_audio(self, delay: float) -> np.ndarray:
        speech, wanted_at = self.speech, self._next_at - delay
        late = wanted_at - speech.time_of(self._position)
        if late > _TOLERANCE:
            in_step = speech.position_at(wanted_at)
            spare = speech.ended or speech.length - in_step >= _SPARE * speech.rate
            if spare or late > _LONGEST_LAG + max(-delay, 0):
                self._position = in_step
        early = speech.time_of(self._position) - wanted_at
        if early == math.inf:  # No audio is left, or the playback has just been paused.
            return np.zeros(0, np.int16)
        silence = np.zeros(round(early * speech.rate) if early > _TOLERANCE else 0, np.int16)
        audio = speech.unbroken_audio(self._position, _CHUNK)
        self._chunk_starts.append(self._position / speech.rate)
        self._chunk_shifts.append((self._sent + len(silence) - self._position) / speech.rate)
        self._position += len(audio)
        return np.concatenate([silence, audio])

    def _next_text(self, last: bool) -> tuple[list[TimedWord], str]:
        speech, is_first = self.speech, not self._text_read
        self._script.rest += (speech.text or "")[self._text_read :]
        self._text_read = len(speech.text or "")
        missed = self._chunk_starts[0] if self._chunk_starts else self._position / speech.rate
        if self._timed:
            return self._next_words(missed, last), ""
        if is_first and missed > _JUST_SAID:
            # The aligner allows for a few words too many or too few.
            pace = self._script.letters * speech.rate / speech.length
            self._script.skip(round(missed * (pace if speech.ended else _LETTERS_A_SECOND)))
        whole = _WHOLE_WORDS.match(self._script.rest)
        text = self._script.rest if speech.ended else whole[0] if whole else ""
        self._script.rest = self._script.rest.removeprefix(text)
        return [], text

    def _next_words(self, missed: float, last: bool) -> list[TimedWord]:
        """Those whose audio is sent, with their tags, in seconds of the utterance."""
        words, sent_until = [], self._position / self.speech.rate
        for text, start, end in self.speech.words[self._words_read :]:
            # A voice that is fed tokens can report a word before the text that holds it.
            if not last and (start >= sent_until or not self._script.has_words):
                break
            self._words_read += 1
            tagged = self._script.take(text, _WORD_REACH + self._stray_letters)
            if tagged:
                self._stray_letters = 0
            elif letters := Script(text).letters:  # It is said in another way, as "five" for "5".
                self._stray_letters += letters
                tagged = self._script.take_next_tags() + text
            if start >= missed - _JUST_SAID:
                at = self._in_utterance(min(start, sent_until))
                words.append((tagged or text, at, at + min(max(end - start, 0), 2.0)))
        if last and not self._script.has_words and (tags := self._script.take_next_tags()):
            at = words[-1][2] if words else self._in_utterance(sent_until)
            words.append((tags, at, at))
        return words

    def _in_utterance(self, seconds: float) -> float:
        if not self._chunk_starts:
            return 0.0
        chunk = max(bisect.bisect(self._chunk_starts, seconds) - 1, 0)
        return max(seconds + self._chunk_shifts[chunk], 0.0)

    async def _push(self, audio: np.ndarray, words: list[TimedWord], text: str, last: bool) -> None:
        if self._timed:
            cue = await self._utterance.push(audio, words, last=last)
        else:  # With no text at all, the engine recognises the words.
            script = None if self.speech.text is None else text
            cue = await self._utterance.push(audio, text=script, last=last)
        if not cue:
            raise Refused("another client is speaking through this agent; give each its own name")
        # A reply that is slow to reach us makes the origin seem later, so the earliest is best.
        origin = cue.play_at - cue.time
        if not 0 < origin - self._origin < _STALL:
            self._origin = origin
        self._sent += len(audio)
        self._next_at = self._origin + cue.time + len(audio) / self.speech.rate
