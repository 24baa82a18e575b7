"""Where an agent's audio comes from: a file, utterances, live audio, or else silence."""

import math
from dataclasses import replace
from functools import cache
from typing import Protocol

from cospeech.perform.schedule import LIVE, Schedule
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

    def __init__(self, stream: GestureStream) -> None:
        self._stream = stream

    def schedule(self, hop: int) -> Schedule:
        return with_hop(LIVE, whole_tokens(self._stream, hop))


def whole_tokens(stream: GestureStream, hop: int) -> int:
    """The frames from the model's next one to the end of the token that a hop would reach."""
    token_frames = stream.model.bundle.codec.token_frames
    earlier = stream.draft.end % token_frames
    return token_frames * math.ceil(hop / token_frames) - earlier


@cache
def with_hop(schedule: Schedule, hop: int) -> Schedule:
    return replace(schedule, hop=hop, horizon=max(hop, schedule.horizon))
