"""Audio that is sent as it is captured."""

import logging
import math
from functools import partial

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.perform.schedule import Schedule
from cospeech.service.backlog import PATIENCE, Backlog
from cospeech.service.clock import BACKLOG, FrameClock
from cospeech.service.intake import Intake
from cospeech.service.messages import Audio
from cospeech.service.sources import with_hop
from cospeech.service.tape import Tape
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames

log = logging.getLogger(__name__)


class LiveSource:
    """Sets the agent's clock by its audio, and sheds the backlog of a sender that stalled.

    Audio sent all at once makes a backlog too, but no more follows it, so it is played in full.
    """

    def __init__(
        self, tape: Tape, intake: Intake, clock: FrameClock, mode: Schedule, lead: int
    ) -> None:
        self.wait_until = -math.inf  # when to stop waiting for the next chunk
        self._tape, self._intake, self._clock = tape, intake, clock
        self._mode, self._lead = mode, lead
        self._resampler = Resampler(SAMPLE_RATE)
        self._end = 0  # the sample where its audio ends
        self._backlog = Backlog(BACKLOG)

    @property
    def active(self) -> bool:
        return first_sample(self._tape.stream.draft.end) < self._end

    @property
    def end_frame(self) -> int:
        return whole_frames(self._end)

    def schedule(self, hop: int) -> Schedule:
        return with_hop(self._mode, max(hop, self._mode.hop))

    def accept(self, request: Audio, now: float, hop: int) -> None:
        stream = self._tape.stream
        own_hop = stream.frames_needed(self._mode) + self._lead
        hop = max(own_hop, hop)
        self._tape.take_back_filler()
        if now > self.wait_until:
            self._clock.audio_stopped()
            if stream.draft.end:  # The agent keeps idling while the first hop of audio comes in.
                self._tape.fill_to(stream.frame + own_hop - 1)
        frame = whole_frames(stream.samples)
        backlog = self._clock.due(frame - hop) + self._intake.seconds - now
        if self._sheds(request, backlog, now):
            return
        if request.rate != self._resampler.rate:
            self._resampler = Resampler(request.rate)
        self._intake.add(request, self._resampler, partial(self._write, now))
        self._intake.convert_slice()
        if whole_frames(stream.samples) > frame:
            self._clock.audio_arrived(frame, now, hop)

    def stalled(self) -> None:
        """Call when the clock has given up on lost time, and audio may have been cut."""
        self._end = min(self._end, self._tape.stream.samples)
        self._clock.audio_stopped()

    def stop(self) -> None:
        self._end, self.wait_until = 0, -math.inf

    def _write(self, arrived: float, samples: np.ndarray, last: bool) -> None:
        self._tape.write(samples, arrived, recognise=True)
        self._end = self._tape.stream.samples

    def _sheds(self, request: Audio, backlog: float, now: float) -> bool:
        """`backlog` is the seconds that this chunk would wait for its turn."""
        self.wait_until, was_shedding = now + request.seconds + PATIENCE, self._backlog.standing
        self._backlog.chunk_arrived(backlog, now, request.seconds)
        if self._backlog.standing and not was_shedding:
            log.warning("%s's live audio is %.1f s behind; skipping that", request.agent, backlog)
        return self._backlog.standing
