"""Decide which agents the model and the layers work on next, in batches."""

import math
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from operator import attrgetter

import numpy as np

from cospeech.errors import UserError
from cospeech.model.backends import GRAPH_CAPTURING
from cospeech.model.runtime import Model
from cospeech.perform.draft import Order, fill_orders
from cospeech.perform.performer import Performer
from cospeech.perform.schedule import AHEAD, FAR_AHEAD, LIVE, LONG_SILENCE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream, give_out
from cospeech.pose.motion import Motion
from cospeech.service.agent import Agent, Plan
from cospeech.service.load import Load
from cospeech.speech.features import first_sample
from cospeech_client.wire import FPS

Clock = Callable[[], float]  # seconds

# A batch is bounded in agents and in frames, since it holds up the poses that fall due meanwhile.
_BATCH, _GPU_BATCH = 32, 8  # A GPU captures a graph for each size of batch, before it starts.
_MODEL_FRAMES, _LAYER_FRAMES = 120, 192
_GATHER = 0.012  # seconds between steps under load, since an agent costs less in a batch
_TAKE_ALONG = 1 / FPS  # seconds early that work may be done under load, to join a batch
_COLLECTING = 0.15  # seconds until the loop notices that a run on the other thread is done
_TIMES = attrgetter("converting", "draft_at", "perform_at", "publish_at")


class Scheduler:
    """A model for live use takes milliseconds, and runs in place.

    One that knows only whole windows can take seconds. It runs on a thread, `lead` frames early.
    """

    def __init__(
        self, model: Model, performer: Performer, mode: Schedule, max_hop: int, clock: Clock
    ) -> None:
        self._clock = clock
        self._thread = None if "live" in model.bundle.manifest.modes else ThreadPoolExecutor(1)
        self._running: tuple[list[Agent], list[Order], Future[float]] | None = None
        self._gather_until = -math.inf
        horizons = [mode.horizon, LIVE.horizon, AHEAD.horizon, *range(1, max_hop + 1)]
        self._batch = _GPU_BATCH if model.backend in GRAPH_CAPTURING else _BATCH
        model.warm_up(
            [*horizons, FAR_AHEAD.horizon, LONG_SILENCE.horizon], range(1, _GPU_BATCH + 1)
        )
        # The first step of each shape is slow, so it happens here.
        schedules = [WINDOW] if self._thread else [AHEAD, LIVE, LIVE, LIVE]
        times = [self._rehearse(GestureStream(model, s, performer=performer)) for s in schedules]
        self.load = Load(min(times) / schedules[-1].hop, 1 if self._thread else max_hop, clock())
        lead = math.ceil(FPS * (1.5 * times[-1] + _COLLECTING))
        self.lead = min(lead, WINDOW.hop) if self._thread else 0

    def _rehearse(self, stream: GestureStream) -> float:
        """Seconds for one hop."""
        stream.push_audio(np.zeros(first_sample(stream.schedule.hop), np.float32))
        start = self._clock()
        if not _is_finite(stream.pull()):
            folder = stream.model.bundle.folder
            raise UserError(f"{folder} gives poses that are not finite; retrain it")
        return self._clock() - start

    def work(self, agents: Collection[Agent]) -> list[Agent]:
        """Do one batch of each kind of work that is due. Returns agents that the model failed."""
        now = self._clock()
        if converting := [agent for agent in agents if agent.plan.converting]:
            neediest = min(converting, key=attrgetter("stream.pending_frames"))
            neediest.intake.convert_slice()
            neediest.replan(self.load.hop)
        if now < self._gather_until:
            return []
        if not (due := _due(agents, now)):
            return self._collect()
        if not self._running:
            batch = self._next_batch(agents, "plan.draft_at", "stream.schedule.hop", _MODEL_FRAMES)
            self._start_model(batch[: self._batch], now)
        failed = self._collect()
        self._perform(self._next_batch(agents, "plan.perform_at", "plan.hop", _LAYER_FRAMES))
        if self.load.hop > 1 and not _due(due, now):
            self._gather_until = now + _GATHER
        return failed

    def _next_batch(self, agents: Iterable[Agent], time: str, hop: str, frames: int) -> list[Agent]:
        """The agents whose `time` has come, starting with the one that has waited longest."""
        time_of, hop_of, now = attrgetter(time), attrgetter(hop), self._clock()
        soon = now + (_TAKE_ALONG if self.load.hop > 1 else 0)
        near = sorted((agent for agent in agents if time_of(agent) <= soon), key=time_of)
        batch: list[Agent] = []
        for agent in near:
            if time_of(agent) <= now or (batch and agent.plan.flexible):
                batch.append(agent)
                if (frames := frames - hop_of(agent)) <= 0 or len(batch) == _BATCH:
                    break
        return batch

    def wake_at(self, agents: Iterable[Agent]) -> float:
        """When there is next something to do, but for a run on the other thread."""
        plans = [agent.plan for agent in agents] or [Plan()]
        converting, draft_at, perform_at, publish_at = zip(*map(_TIMES, plans), strict=True)
        if any(converting):
            return -math.inf
        step_at = min(perform_at if self._running else perform_at + draft_at)
        return min(max(step_at, self._gather_until), min(publish_at))

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False)

    def _start_model(self, agents: list[Agent], now: float) -> None:
        if not agents:
            return
        orders = [agent.order(now) for agent in agents]
        if self._thread:
            run = self._thread.submit(self._fill, orders)
        else:
            run = Future()
            run.set_result(self._fill(orders))
        self._running = agents, orders, run

    def _fill(self, orders: list[Order]) -> float:
        start = self._clock()
        fill_orders(orders)
        return self._clock() - start

    def _collect(self) -> list[Agent]:
        if not (self._running and self._running[2].done()):
            return []
        (agents, orders, run), self._running = self._running, None
        seconds, failed = run.result(), []
        self.load.stepped(seconds, aside=bool(self._thread))
        for agent, order in zip(agents, orders, strict=True):
            if _is_finite(order.motion):
                order.draft.receive(order)
                agent.replan(self.load.hop)
            else:  # It would be the seed of every later run.
                failed.append(agent)
        return failed

    def _perform(self, agents: list[Agent]) -> None:
        if not agents:
            return
        start = self._clock()
        motions = give_out([agent.stream for agent in agents], [a.next_step() for a in agents])
        self.load.stepped(self._clock() - start, sum(map(len, motions)))
        for agent, motion in zip(agents, motions, strict=True):
            agent.performed(motion)
            agent.replan(self.load.hop)


def _due(agents: Iterable[Agent], now: float) -> list[Agent]:
    return [agent for agent in agents if agent.plan.draft_at <= now or agent.plan.perform_at <= now]


def _is_finite(motion: Motion) -> bool:
    return math.isfinite(motion.rotations.sum() + motion.root.sum())
