"""When each sample of a voice agent's speech leaves its transport.

A framework hands its transport audio as fast as the voice makes it, and the transport plays that in
order at real speed. This follows along. Times are on the `time.perf_counter()` scale.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from cospeech_client.client import TimedWord

_REMEMBERED = 1.0  # seconds after it is played for which audio is kept, for an engine that lags


@dataclass
class _Piece:
    start: int  # in samples of its speech
    samples: np.ndarray
    plays_at: float  # infinite while the playback is paused

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


@dataclass(eq=False)
class Speech:
    """One stretch of the agent's voice, such as a reply. Positions count its samples."""

    text: str | None = None  # the script so far, with its tags; None if there is only audio
    words: list[TimedWord] = field(default_factory=list)  # as the voice timed them, without tags
    interruptible: bool = True
    rate: int = 16000
    length: int = 0
    ended: bool = False  # No more audio, text or words will come.
    pieces: deque[_Piece] = field(default_factory=deque)  # the audio that is still needed

    def time_of(self, position: int) -> float:
        """When this sample is played, or the first one after it that is still kept."""
        for piece in self.pieces:
            if position < piece.end:
                return piece.plays_at + max(position - piece.start, 0) / self.rate
        return math.inf

    def position_at(self, time: float) -> int:
        """The first sample that is played at this time or later."""
        for piece in self.pieces:
            played = max(time - piece.plays_at, 0) * self.rate
            if played < len(piece.samples):
                return piece.start + int(played)
        return self.length

    def unbroken_audio(self, position: int, seconds: float) -> np.ndarray:
        """Up to this much from this position on. It stops where the playback has a gap."""
        end, parts, follows_at = position + round(seconds * self.rate), [], None
        for piece in self.pieces:
            if piece.end <= position:
                continue
            if piece.start >= end or (follows_at and piece.plays_at > follows_at + 0.001):
                break
            parts.append(piece.samples[max(position - piece.start, 0) : end - piece.start])
            follows_at = piece.plays_at + len(piece.samples) / self.rate
        return np.concatenate([np.zeros(0, np.int16), *parts])


class Playback:
    def __init__(self) -> None:
        self.speeches: deque[Speech] = deque()  # in the order that they are played
        self.paused = False
        self._busy_until = -math.inf  # when the audio so far runs out

    def add(self, speech: Speech, samples: np.ndarray, rate: int, now: float) -> None:
        """Mono audio that the transport has just been given. It ends any earlier speech."""
        if speech.ended or not len(samples):
            return
        if not speech.length:
            for earlier in self.speeches:
                earlier.ended = True
            self.speeches.append(speech)
        speech.pieces.append(_Piece(speech.length, samples, self.occupy(len(samples) / rate, now)))
        speech.rate, speech.length = rate, speech.length + len(samples)

    def occupy(self, seconds: float, now: float) -> float:
        """Take the transport's time for this much sound, and return when it starts."""
        if self.paused:
            return math.inf
        start = max(now, self._busy_until)
        self._busy_until = start + seconds
        return start

    def pause(self, now: float, lost: float = 0.0) -> None:
        """`lost` is the seconds of audio that the transport throws away as it pauses."""
        for speech in self.speeches:
            position = speech.position_at(now + lost)
            speech.pieces = deque(
                _Piece(start, piece.samples[start - piece.start :], math.inf)
                for piece in speech.pieces
                if (start := max(position, piece.start)) < piece.end
            )
        self.paused, self._busy_until = True, min(self._busy_until, now)

    def resume(self, now: float) -> None:
        self.paused = False
        for speech in self.speeches:
            for piece in speech.pieces:
                if piece.plays_at == math.inf:
                    piece.plays_at = self.occupy(len(piece.samples) / speech.rate, now)

    def unfinished(self, time: float) -> list[Speech]:
        """Those that have audio to play after this time."""
        return [speech for speech in self.speeches if speech.position_at(time) < speech.length]

    def interrupt(self, now: float) -> None:
        """Drop each speech that may be interrupted. The others move up."""
        was_paused = self.paused
        self.pause(now)
        for speech in self.speeches:
            speech.ended |= speech.interruptible
        self.speeches = deque(speech for speech in self.speeches if not speech.interruptible)
        if not was_paused:
            self.resume(now)

    def forget(self, now: float) -> None:
        """Let go of what has been played."""
        for speech in self.speeches:
            position = speech.position_at(now - _REMEMBERED)
            while speech.pieces and speech.pieces[0].end <= position:
                speech.pieces.popleft()
        # A speech with no audio has only tags. It stays until a later one has been played.
        while played := next((s for s in self.speeches if s.length), None):
            if played.pieces or not played.ended:
                break
            self.speeches.popleft()
