"""Choose the hop that the machine can keep up with."""

import logging

from cospeech_client.wire import FPS

_PERIOD = 0.5  # seconds between estimates
_ROOMY = 0.7  # the share of the time that may be spent working at hops 1 and 2
_FULL = 0.95  # and at longer ones, where each further frame of latency hurts more
_BATCHED = 0.25  # an agent's step in a full batch, as a share of its step alone

log = logging.getLogger(__name__)


class Load:
    """A step costs about the same whatever its hop, so the work falls as the hop grows."""

    def __init__(self, step_seconds: float, max_hop: int, now: float) -> None:
        self.hop = 1
        self.measured = 0.0  # the share of the time that was lately spent working
        self._max_hop = max_hop
        self._step = step_seconds  # the estimate for one agent's step
        self._batched_step = _BATCHED * step_seconds
        self._overhead = 0.0  # the estimated share of the time that goes on everything else
        self._begin(now)

    def _begin(self, now: float) -> None:
        self._since, self._stepping, self._busy, self._steps = now, 0.0, 0.0, 0.0

    def stepped(self, seconds: float, frames: int = 0, aside: bool = False) -> None:
        """Count a batch's work, with the frames that it finished, of all its agents together.

        `aside` means that the work was on another thread.
        """
        self._stepping += seconds
        self._steps += frames / self.hop
        self._busy += seconds if aside else 0

    def worked(self, seconds: float) -> None:
        """Count a whole turn of the loop, with its steps."""
        self._busy += seconds

    def share(self, agents: int, hop: int) -> float:
        """The estimated share of one core that this many agents need."""
        return self._overhead + agents * self._step * FPS / hop

    def has_room(self, agents: int) -> bool:
        # Before its longest hop, the engine has not seen how little a step costs in a batch.
        step = self._step if self.hop == self._max_hop else min(self._step, self._batched_step)
        return agents == 1 or self._overhead + agents * step * FPS / self._max_hop < _FULL

    def update(self, agents: int, now: float) -> None:
        if now - self._since >= _PERIOD:
            self.measured = self._busy / (now - self._since)
            overhead = (self._busy - self._stepping) / (now - self._since)
            self._overhead += (overhead - self._overhead) / 3
            if self._steps:
                # Many agents may start to talk at once, and then there is no time to average.
                step = self._stepping / self._steps
                self._step += (step - self._step) / (1 if self.measured > _FULL else 3)
            self._begin(now)
        hop = 1
        while hop < self._max_hop and self.share(agents, hop) > self._limit(hop):
            hop += 1
        if hop != self.hop:
            self.hop = hop
            log.info("Load: %d frame(s) a step for %d agent(s)", hop, agents)

    def _limit(self, hop: int) -> float:
        # Going back to a shorter hop needs room to spare, or the hop would flap.
        return (_ROOMY if hop < 3 else _FULL) * (0.9 if hop < self.hop else 1)
