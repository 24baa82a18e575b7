"""Tell live audio that has fallen behind from audio that was sent all at once."""

import math

from cospeech_client.wire import FPS

PATIENCE = 0.2  # seconds that a chunk may be late before its sender counts as silent
_STANDING = 1.0  # seconds that a backlog may last
_LONGEST_LIVE_CHUNK = 1.0  # seconds; a longer one is a sentence, which may come at any time


class Backlog:
    """Both make a queue, but only behind live audio do more chunks keep coming."""

    def __init__(self, tolerated: float) -> None:
        """A chunk that waits less than `tolerated` seconds is on time."""
        self.standing = False  # The queue has lasted too long, so audio should be skipped.
        self._tolerated = tolerated
        self._arrived = -math.inf
        self._caught_up_at = -math.inf  # when there last was no backlog

    def chunk_arrived(self, wait: float, now: float, seconds: float) -> None:
        """`wait` is the seconds that the chunk would wait for its turn, and `seconds` its length.

        A gap before it is no pause if it is about as long as the chunk took to capture.
        """
        gap, self._arrived = now - self._arrived, now
        captured = seconds <= _LONGEST_LIVE_CHUNK and abs(gap - seconds) <= PATIENCE
        paused = gap > PATIENCE and not captured
        if paused or wait < (0.5 / FPS if self.standing else self._tolerated):
            self._caught_up_at, self.standing = now, False
        elif now - self._caught_up_at > _STANDING:
            self.standing = True
