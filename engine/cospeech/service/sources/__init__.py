"""Where an agent's audio comes from: a file, utterances, live audio, or else silence."""

import math
from dataclasses import replace
from functools import cache
from typing import Protocol

from cospeech.perform.schedule import LIVE, LONG_SILENCE, Schedule
from cospeech.perform.stream import GestureStream


class Source(Protocol):
    @property
    def active(self) -> bool:
        """Whether the model's next run is for this source's audio."""

    def schedule(self, hop: int) -> Schedule:
        """For that run. `hop` is the shortest that the load allows."""


class Silence:
    """Silence is known ahead, so the model makes whole tokens of it and not single frames."""

    active = True

    def __init__(self, stream: GestureStream, phase: int) -> None:
        self.is_long = False  # The agent sets it, once nothing has happened for a while.
        self._stream, self._phase = stream, phase

    def schedule(self, hop: int) -> Schedule:
        if self.is_long:
            return with_hop(LONG_SILENCE, to_boundary(self._stream, LONG_SILENCE.hop, self._phase))
        return with_hop(LIVE, to_boundary(self._stream, hop, self._phase))


def to_boundary(stream: GestureStream, hop: int, phase: int) -> int:
    """The frames from the model's next one to the end of a hop, rounded up to whole tokens.

    `phase` moves the ends by that many tokens, so that agents need the model at different times.
    """
    token_frames = stream.model.bundle.codec.token_frames
    hop = token_frames * math.ceil(hop / token_frames)
    return hop - (stream.draft.end + phase * token_frames) % hop


@cache
def with_hop(schedule: Schedule, hop: int) -> Schedule:
    return replace(schedule, hop=hop, horizon=max(hop, schedule.horizon))
