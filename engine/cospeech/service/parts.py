"""Chunks of speech that are too large for one message."""

import math
from collections import defaultdict

from cospeech.errors import UserError
from cospeech.service.messages import Say

_KEPT_SECONDS = 5.0  # after its latest part, for a chunk whose sender has gone
_MOST_PARTS = 4096  # held for all agents


class Parts:
    """Holds a chunk's parts until the last has come, so that it is taken or refused as a whole."""

    def __init__(self, max_seconds: float) -> None:
        self._max_seconds = max_seconds
        self._held: dict[str, dict[str | None, list[Say]]] = defaultdict(dict)  # by agent
        self._kept_until: dict[str, float] = {}

    def gather(self, request: Say, now: float) -> list[Say]:
        """The whole chunk, or nothing while more is to come. A refusal drops the earlier parts."""
        name = request.agent
        parts = self._held[name].pop(request.utterance, []) if name in self._held else []
        if request.part == 0:
            parts = []
        if request.part not in (None, len(parts)):
            raise UserError("the chunk's earlier parts were dropped; send it again from part 0")
        if parts and (request.index, request.rate) != (parts[0].index, parts[0].rate):
            raise UserError("the parts of a chunk must have the same index and rate")
        parts.append(request)
        if not request.more:
            return parts
        others = [part for chunk in self._held.get(name, {}).values() for part in chunk]
        if sum(part.seconds for part in [*others, *parts]) > self._max_seconds:
            raise UserError(
                f"{name} would have over {self._max_seconds} s of audio queued; send it later"
            )
        everyones = sum(len(chunk) for own in self._held.values() for chunk in own.values())
        if everyones + len(parts) > _MOST_PARTS:
            raise UserError("too many parts of chunks are waiting for their last; send larger ones")
        self._held[name][request.utterance] = parts
        self._kept_until[name] = now + _KEPT_SECONDS
        return []

    @property
    def names(self) -> set[str]:
        """The agents that have parts waiting."""
        return {name for name, chunks in self._held.items() if chunks}

    def drop(self, name: str) -> None:
        self._held.pop(name, None)
        self._kept_until.pop(name, None)

    def expire(self, now: float) -> None:
        for name in [name for name in self._held if now > self._kept_until.get(name, -math.inf)]:
            self.drop(name)
