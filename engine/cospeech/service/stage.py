"""All the agents of one engine. It has no sockets, and is told the time."""

import itertools
import logging
import math
import zlib
from collections.abc import Iterator
from typing import Any

from cospeech.config import SOURCES, Config
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import LIVE, MODES, WINDOW
from cospeech.perform.stream import GestureStream
from cospeech.pose.humanoid import HUMANOID
from cospeech.service import messages
from cospeech.service.agent import Agent
from cospeech.service.load import Load
from cospeech.service.recognition import Recognition
from cospeech.service.stepper import Stepper, is_finite
from cospeech.speech.features import whole_frames
from cospeech_client import wire

_BATCH = 8  # agents in a step; more would hold up the others' frames
_GATHER = 0.012  # seconds between steps under load, since an agent costs less in a batch
_SKELETON_SECONDS = 0.5
_FORGOTTEN_SECONDS = 300.0  # after any speech it had queued, for an agent that nobody keeps
_STALE_SECONDS = 1.0  # after its frame, when audio is no longer worth recognising

log = logging.getLogger(__name__)


class Stage:
    def __init__(self, model: Model, config: Config, now: float) -> None:
        self.agents: dict[str, Agent] = {}
        self.recognition: Recognition | None = None
        self._model, self._config = model, config
        has_live = "live" in model.bundle.manifest.modes
        self._mode = MODES.get(
            config.mode, LIVE if has_live and config.source in SOURCES else WINDOW
        )
        self._new_stream(0)  # which checks the mode and the style
        self._stepper = Stepper(model)
        self.load = Load(self._stepper.seconds_a_frame, config.max_hop if has_live else 1, now)
        self._phases = itertools.count()
        self._wanted_until: dict[str, float] = {}
        self._skeletons_at = self._gather_until = -math.inf
        self._stepping: list[Agent] = []
        self._outgoing: list[list[bytes]] = []

    def create(self, name: str, now: float, seed: int | None = None, keep: bool = True) -> Agent:
        config, count = self._config, len(self.agents) + 1
        if count > config.max_agents:
            raise UserError(
                f"there are {count - 1} agents already; remove one, or raise max_agents"
            )
        if not self.load.has_room(count):
            raise UserError(f"the engine is overloaded with {count - 1} agents; start another")
        if seed is None:  # or a crowd would idle in unison
            seed = config.seed + (0 if name == wire.DEFAULT_AGENT else zlib.crc32(name.encode()))
        stream, lead, phase = self._new_stream(seed), self._stepper.lead, next(self._phases)
        agent = Agent(
            name, stream, now, lead=lead, phase=phase, max_queued=config.max_queued_seconds
        )
        agent.plan(self.load.hop)
        self.agents[name] = agent
        self._wanted_until[name] = math.inf if keep else now
        self._outgoing.append(wire.encode_skeleton(name, HUMANOID))
        return agent

    def _new_stream(self, seed: int) -> GestureStream:
        stream = GestureStream(self._model, self._mode, seed)
        stream.set_style(self._config.style, self._config.intensity)
        return stream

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
        if isinstance(request, messages.Interrupt | messages.Remove):
            if name in self.agents and self.agents[name].stepping:
                self._finish_step()
            if name not in self.agents:
                raise UserError(f"there is no agent {name!r}; ask for the status to list them")
        is_new = name not in self.agents
        agent = self.create(name, now, keep=False) if is_new else self.agents[name]
        until = now + self._config.max_queued_seconds + _FORGOTTEN_SECONDS
        self._wanted_until[name] = max(self._wanted_until[name], until)
        try:
            return self._apply(request, agent, now)
        except UserError:
            if is_new:
                self._outgoing.pop()
                del self.agents[name], self._wanted_until[name]
            raise
        finally:
            agent.plan(self.load.hop)

    def _apply(self, request: messages.Request, agent: Agent, now: float) -> dict[str, Any]:
        if isinstance(request, messages.Sound) and request.restore and not agent.look:
            agent.set_look(request.restore)
        match request:
            case messages.Audio():
                agent.audio(request, now)
            case messages.Say():
                return agent.say(request, now)
            case messages.Words():
                agent.words(request.text)
            case messages.Style():
                agent.set_look(request)
            case messages.Interrupt():
                agent.interrupt()
                return {"frame": agent.stream.frame}
            case messages.Remove():
                self._remove(agent)
        return {}

    def step(self, now: float) -> None:
        """Step the agents that have waited longest, together."""
        self._take_words()
        if not self._stepping and now >= self._gather_until:
            waiting = [agent for agent in self.agents.values() if agent.step_at <= now]
            if self.load.hop > 1 and 0 < len(waiting) <= _BATCH:
                self._gather_until = now + _GATHER
            self._stepping = sorted(waiting, key=lambda agent: agent.step_at)[:_BATCH]
            for agent in self._stepping:
                agent.prepare_step(now)
            if self._stepping:
                self._step = self._stepper.start([agent.stream for agent in self._stepping])
        if self._stepping and self._step.done():
            self._finish_step()

    def _finish_step(self) -> None:
        agents, self._stepping = self._stepping, []
        motions, seconds = self._step.result()
        self.load.stepped(seconds, sum(map(len, motions)))
        for agent, motion in zip(agents, motions, strict=True):
            if is_finite(motion):
                agent.finish_step(motion)
                agent.plan(self.load.hop)
            else:  # it would seed every later step
                log.error("The model gave %s a pose that is not finite; removing it", agent.name)
                self._remove(agent)

    def publish(self, now: float) -> Iterator[list[bytes]]:
        """The messages that are due."""
        if now >= self._skeletons_at:
            self._skeletons_at = now + _SKELETON_SECONDS
            yield from self.skeletons(b"")
            for name, until in list(self._wanted_until.items()):
                if now > until and not self.agents[name].stepping:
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
                agent.plan(self.load.hop)

    def skeletons(self, subscription: bytes) -> Iterator[list[bytes]]:
        for name in self.agents:
            if wire.topic("skeleton", name).startswith(subscription):
                yield wire.encode_skeleton(name, HUMANOID)

    @property
    def wake_at(self) -> float:
        """When there is next something to do, but for requests and steps on the other thread."""
        agents = self.agents.values()
        step_at = min((agent.step_at for agent in agents), default=math.inf)
        step_at = math.inf if self._stepping else max(step_at, self._gather_until)
        return min([self._skeletons_at, step_at, *(agent.publish_at for agent in agents)])

    def status(self) -> dict[str, Any]:
        load, count = self.load, len(self.agents)
        return {
            "backend": self._model.backend,
            "speakers": self._model.bundle.speakers,
            "recognition": self.recognition.state if self.recognition else "off",
            "hop": load.hop,
            "load": load.share(count, load.hop),
            "accepting": count < self._config.max_agents and load.has_room(count + 1),
            "agents": {name: agent.status() for name, agent in self.agents.items()},
        }

    def close(self) -> None:
        self._stepper.close()

    def _remove(self, agent: Agent) -> None:
        del self.agents[agent.name], self._wanted_until[agent.name]
        self._outgoing.append(wire.encode_event(agent.name, wire.Event("removed", agent.frame)))

    def _give_audio(self, agent: Agent) -> None:
        for samples, end in agent.blocks_to_recognise():
            if self.recognition:
                useful_until = agent.clock.due(whole_frames(end)) + _STALE_SECONDS
                self.recognition.hear(agent.tape.speaker, samples, end, useful_until)

    def _take_words(self) -> None:
        for speaker, word in self.recognition.words() if self.recognition else ():
            for agent in self.agents.values():
                if agent.tape.speaker == speaker:
                    agent.add_words([word])
