"""All the agents of one engine. It has no sockets or threads, and is told the time."""

import itertools
import logging
import math
import time
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from cospeech.config import Config
from cospeech.core.schedule import AHEAD, LIVE, MODES
from cospeech.core.stream import GestureStream, step_together
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.service import messages
from cospeech.service.agent import Agent
from cospeech.service.load import Load
from cospeech.service.recognition import Recognition
from cospeech.speech.features import SAMPLE_RATE, whole_frames
from cospeech_client import wire

_BATCH = 8  # agents in a step; more would hold up the others' frames
_SKELETON_SECONDS = 0.5
_FORGOTTEN_SECONDS = 300.0  # without a request, for an agent that nobody asked to keep
_STALE_SECONDS = 1.0  # after its frame, when audio is no longer worth recognising

log = logging.getLogger(__name__)


class Stage:
    def __init__(
        self, model: Model, config: Config, load: Load, recognition: Recognition | None = None
    ) -> None:
        self.agents: dict[str, Agent] = {}
        self._model, self._config, self._load = model, config, load
        self._recognition = recognition
        self._phases = itertools.count()
        self._wanted_until: dict[str, float] = {}
        self._skeletons_at = -math.inf
        self._outgoing: list[list[bytes]] = []

    def create(self, name: str, now: float, seed: int | None = None, keep: bool = True) -> Agent:
        config, count = self._config, len(self.agents) + 1
        if count > config.max_agents:
            raise UserError(
                f"there are {count - 1} agents already; remove one, or raise max_agents"
            )
        if not self._load.has_room(count):
            raise UserError(f"the engine is overloaded with {count - 1} agents; start another")
        if seed is None:  # or a crowd would idle in unison
            seed = config.seed + (0 if name == wire.DEFAULT_AGENT else zlib.crc32(name.encode()))
        stream = GestureStream(self._model, MODES.get(config.mode, LIVE), seed)
        stream.set_style(config.style, config.intensity)
        agent = Agent(name, stream, config.max_queued_seconds, next(self._phases), now)
        agent.plan(self._load.hop)
        self.agents[name] = agent
        self._wanted_until[name] = math.inf if keep else now + _FORGOTTEN_SECONDS
        self._outgoing.append(wire.encode_skeleton(name, HUMANOID))
        return agent

    def handle(self, request: messages.Request, now: float) -> dict[str, Any]:
        """The reply's fields. Raises UserError to refuse."""
        name = request.agent
        if isinstance(request, messages.Status):
            return self.status()
        if isinstance(request, messages.Create):
            if name not in self.agents:
                self.create(name, now, request.seed)
            elif request.seed is not None:
                raise UserError(f"{name} has a seed already; remove the agent first")
            self._wanted_until[name] = math.inf
            return {}
        is_new = name not in self.agents
        if is_new and isinstance(request, messages.Interrupt | messages.Remove):
            raise UserError(f"there is no agent {name!r}; ask for the status to list them")
        agent = self.create(name, now, keep=False) if is_new else self.agents[name]
        self._wanted_until[name] = max(self._wanted_until[name], now + _FORGOTTEN_SECONDS)
        try:
            return self._apply(request, agent, now)
        except UserError:
            if is_new:
                self._outgoing.pop()
                del self.agents[name], self._wanted_until[name]
            raise
        finally:
            agent.plan(self._load.hop)

    def _apply(self, request: messages.Request, agent: Agent, now: float) -> dict[str, Any]:
        if isinstance(request, messages.Sound) and request.restore and not agent.styled:
            agent.stream.set_style(request.restore.style, request.restore.intensity)
            agent.styled = True
        match request:
            case messages.Audio():
                agent.audio(request, now)
            case messages.Say():
                return agent.say(request, now)
            case messages.Words():
                agent.words(request.text)
            case messages.Style():
                agent.stream.set_style(request.style, request.intensity)
                agent.styled = True
            case messages.Interrupt():
                agent.interrupt()
                return {"frame": agent.stream.frame}
            case messages.Remove():
                self._remove(agent)
        return {}

    def step(self, now: float) -> int:
        """Step the agents that have waited longest, together. Returns the frames made."""
        self._take_words()
        waiting = [agent for agent in self.agents.values() if agent.step_at <= now]
        agents = sorted(waiting, key=lambda agent: agent.step_at)[:_BATCH]
        for agent in agents:
            agent.prepare_step(now)
        motions = step_together([agent.stream for agent in agents])
        for agent, motion in zip(agents, motions, strict=True):
            if _is_finite(motion):
                agent.finish_step(motion)
                agent.plan(self._load.hop)
            else:  # it would seed every later step
                log.error("The model gave %s a pose that is not finite; removing it", agent.name)
                self._remove(agent)
        return sum(map(len, motions))

    def publish(self, now: float) -> Iterator[list[bytes]]:
        """The messages that are due."""
        if now >= self._skeletons_at:
            self._skeletons_at = now + _SKELETON_SECONDS
            yield from self.skeletons(b"")
            for name, until in list(self._wanted_until.items()):
                if now > until and self.agents[name].queued_seconds < 1:
                    self._remove(self.agents[name])
        yield from self._outgoing
        self._outgoing.clear()
        for agent in self.agents.values():
            while agent.publish_at <= now:
                events, pose = agent.publish(now)
                for event in events:
                    if event.type != "word" or self._config.publish_words:
                        yield wire.encode_event(agent.name, event)
                yield wire.encode_pose(agent.name, pose)
                self._give_audio(agent)
                agent.plan(self._load.hop)

    def skeletons(self, subscription: bytes) -> Iterator[list[bytes]]:
        for name in self.agents:
            if wire.topic("skeleton", name).startswith(subscription):
                yield wire.encode_skeleton(name, HUMANOID)

    @property
    def wake_at(self) -> float:
        """When there is next something to do, if no request comes."""
        times = (min(agent.step_at, agent.publish_at) for agent in self.agents.values())
        return min([self._skeletons_at, *times])

    def status(self) -> dict[str, Any]:
        load, count = self._load, len(self.agents)
        return {
            "backend": self._model.backend,
            "speakers": self._model.bundle.speakers,
            "recognition": self._recognition.state if self._recognition else "off",
            "hop": load.hop,
            "load": load.share(count, load.hop),
            "accepting": count < self._config.max_agents and load.has_room(count + 1),
            "agents": {name: agent.status() for name, agent in self.agents.items()},
        }

    def _remove(self, agent: Agent) -> None:
        del self.agents[agent.name], self._wanted_until[agent.name]
        self._outgoing.append(wire.encode_event(agent.name, wire.Event("removed", agent.frame)))

    def _give_audio(self, agent: Agent) -> None:
        for samples, end in agent.blocks_to_recognise():
            if self._recognition:
                useful_until = agent.clock.due(whole_frames(end)) + _STALE_SECONDS
                self._recognition.hear(agent.tape.speaker, samples, end, useful_until)

    def _take_words(self) -> None:
        for speaker, word in self._recognition.words() if self._recognition else ():
            for agent in self.agents.values():
                if agent.tape.speaker == speaker:
                    agent.add_words([word])


def _is_finite(motion: Motion) -> bool:
    return bool(np.isfinite(motion.rotations).all() and np.isfinite(motion.root).all())


def warm_up(model: Model) -> float:
    """Run each shape once, since a first run is slow. Returns the seconds that a step takes."""
    times = []
    for schedule in (AHEAD, LIVE, LIVE, LIVE):
        stream = GestureStream(model, schedule)
        stream.push_audio(np.zeros(SAMPLE_RATE, np.float32))
        start = time.perf_counter()
        [motion] = step_together([stream])
        times.append(time.perf_counter() - start)
        if not _is_finite(motion):
            raise UserError(
                f"{model.bundle.folder} gives poses that are not finite; train it again"
            )
    return min(times)
