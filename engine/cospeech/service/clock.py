"""When an agent's frames are due."""

from collections import deque

from cospeech_client.wire import FPS

BACKLOG = 0.15  # seconds; audio further ahead of the clock than this is a queue, and not drift
_MARGIN = 0.004  # seconds for a step, between a frame's audio and its pose
_BATCH_MARGIN = 0.016  # more for a longer hop, whose step waits for others to join it
_SLEW = 0.002  # seconds a frame


class FrameClock:
    """A steady 30 frames a second, which follows the clock of live audio while there is some.

    No sample is dropped or added for drift: the frames come as much faster as the audio does.
    """

    def __init__(self, start: float) -> None:
        self._start = start  # when frame 0 is due
        # Estimates of the stream's start time, one from each recent frame's arrival.
        self._origins: deque[float] = deque(maxlen=2 * FPS)
        self._wait = 0.0  # seconds from a frame's audio to its pose

    def due(self, frame: float) -> float:
        return self._start + frame / FPS

    def postpone(self, frames: int) -> None:
        """Give up on lost time."""
        self._start += frames / FPS

    def audio_arrived(self, frame: int, now: float, hop: int) -> None:
        """Live audio has completed `frame`."""
        wait = _MARGIN + (hop - 1) / FPS + (_BATCH_MARGIN if hop > 1 else 0)
        if self._origins:
            self._start += wait - self._wait
        self._wait, origin = wait, now - frame / FPS
        if origin + wait > self._start - BACKLOG:
            if not self._origins:
                self._start = origin + wait
            self._origins.append(origin)

    def audio_stopped(self) -> None:
        self._origins.clear()

    def follow(self) -> None:
        """Move a little towards the live audio's clock. Call it once a frame."""
        if self._origins:
            # Late enough for nine chunks in ten, so that one straggler does not delay the rest.
            start = sorted(self._origins)[len(self._origins) * 9 // 10] + self._wait
            self._start += max(-_SLEW, min(start - self._start, _SLEW))
