"""Choose the hop that the machine can keep up with."""

import logging

from cospeech_client.wire import FPS

_PERIOD = 0.5  # seconds between estimates
_ROOMY = 0.7  # the share of the time that may be spent working at hops 1 and 2
_FULL = 0.95  # and at longer ones, where each further frame of latency hurts more

log = logging.getLogger(__name__)


class Load:
    """A step costs about the same whatever its hop, so the work falls as the hop grows."""

    def __init__(self, step_seconds: float, max_hop: int, now: float) -> None:
        self.hop = 1
        self._max_hop = max_hop
        self._step = step_seconds  # one agent's step
        self._overhead = 0.0  # the share of the time that goes on messages and publishing
        self._begin(now)

    def _begin(self, now: float) -> None:
        self._since, self._stepping, self._serving, self._steps = now, 0.0, 0.0, 0.0

    def stepped(self, seconds: float, frames: int) -> None:
        self._stepping += seconds
        self._steps += frames / self.hop

    def served(self, seconds: float) -> None:
        self._serving += seconds

    def share(self, agents: int, hop: int) -> float:
        """Of the time, that this many agents would keep the engine working."""
        return self._overhead + agents * self._step * FPS / hop

    def has_room(self, agents: int) -> bool:
        return agents == 1 or self.share(agents, self._max_hop) < _FULL

    def update(self, agents: int, now: float) -> None:
        if now - self._since >= _PERIOD:
            self._overhead += (self._serving / (now - self._since) - self._overhead) / 3
            if self._steps:
                self._step += (self._stepping / self._steps - self._step) / 3
            self._begin(now)
        hop = 1
        while hop < self._max_hop and self.share(agents, hop) > self._limit(hop):
            hop += 1
        if hop != self.hop:
            self.hop = hop
            log.info("Load: %d frame(s) a step for %d agent(s)", hop, agents)

    def _limit(self, hop: int) -> float:
        # The way back needs room to spare, or the hop would flap.
        return (_ROOMY if hop < 3 else _FULL) * (0.9 if hop < self.hop else 1)
