"""When an agent's frames are due."""

from collections import deque

from cospeech_client.wire import FPS

BACKLOG = 0.15  # seconds; audio further ahead of the clock than this is a queue, and not drift
_MARGIN = 0.004  # seconds for a step, between a frame's audio and its pose
_SLEW = 0.002  # seconds a frame


class FrameClock:
    """A steady 30 frames a second, which follows the clock of live audio while there is some.

    No sample is dropped or added for drift: the frames come as much faster as the audio does.
    """

    def __init__(self, start: float) -> None:
        self._start = start  # when frame 0 is due
        self._earliest: deque[float] = deque(maxlen=2 * FPS)  # starts that recent audio allowed

    def due(self, frame: float) -> float:
        return self._start + frame / FPS

    def resume(self, frame: int, now: float) -> None:
        """Give up on lost time."""
        self._start = now - frame / FPS

    def audio_arrived(self, frame: int, now: float, hop: int) -> None:
        """Live audio has completed `frame`."""
        self._earliest.append(now + _MARGIN - frame / FPS)
        if len(self._earliest) == 1:
            self._start += self._error(hop)

    def audio_stopped(self) -> None:
        self._earliest.clear()

    def follow(self, hop: int) -> None:
        """Call once a frame."""
        if self._earliest:
            self._start += max(-_SLEW, min(self._error(hop), _SLEW))

    def _error(self, hop: int) -> float:
        # Late enough for nine chunks in ten, so that one straggler does not delay the rest.
        start = sorted(self._earliest)[len(self._earliest) * 9 // 10] + (hop - 1) / FPS
        return start - self._start if start > self._start - BACKLOG else 0.0
