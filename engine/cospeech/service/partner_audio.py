"""The partner's audio, as clients send it. It never touches the agent's own audio or clock."""

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.perform.stream import GestureStream
from cospeech.service.backlog import Backlog
from cospeech.service.intake import Intake
from cospeech.service.messages import Hear
from cospeech.speech.features import SAMPLE_RATE

_TOLERATED = 0.35  # seconds of backlog; the longest step of the layers leaves almost this much
_READY = SAMPLE_RATE // 2  # samples that are converted ahead, which covers that step
_SLICES_A_STEP = 16  # so that a queue of tiny chunks cannot hold up the other agents


class PartnerAudio:
    """Audio sent all at once is heard at real speed. Behind a standing backlog, the newest wins."""

    def __init__(self, stream: GestureStream) -> None:
        self._stream = stream
        self._intake = Intake()
        self._resampler = Resampler(SAMPLE_RATE)
        self._backlog = Backlog(_TOLERATED)

    @property
    def queued_seconds(self) -> float:
        return self._converted / SAMPLE_RATE + self._intake.seconds

    @property
    def _converted(self) -> int:
        partner = self._stream.role.partner
        return partner.waiting if partner else 0

    def accept(self, request: Hear, now: float) -> None:
        if not request.sample_count:
            return
        self._backlog.chunk_arrived(self.queued_seconds, now, request.seconds)
        if self._backlog.standing:
            self.skip_to_newest()
            self._backlog = Backlog(_TOLERATED)
        if request.rate != self._resampler.rate:
            self._resampler = Resampler(request.rate)
        self._intake.add(request, self._resampler, self._write)
        self._intake.convert_slice()  # Each request pays for itself, so short chunks do not queue.

    def convert(self) -> None:
        """Call after each step. Long audio is converted only as it is needed."""
        for _ in range(_SLICES_A_STEP):
            if not self._intake or self._converted >= _READY:
                return
            self._intake.convert_slice()

    def skip_to_newest(self) -> None:
        self._intake.clear()
        if self._stream.role.partner:
            self._stream.role.partner.skip_to_newest()

    def _write(self, samples: np.ndarray, last: bool) -> None:
        self._stream.hear(samples)
