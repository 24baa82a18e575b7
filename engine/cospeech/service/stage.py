"""All the agents of one engine, and the requests that direct them. It has no sockets."""

import itertools
import logging
import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.formats.face_rules import packed_face_rules
from cospeech.model.runtime import Model
from cospeech.perform.performer import Performer
from cospeech.perform.schedule import chosen_mode
from cospeech.perform.stream import GestureStream
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.service import messages
from cospeech.service.agent import Agent
from cospeech.service.listeners import Listeners
from cospeech.service.parts import Parts
from cospeech.service.scheduler import Clock, Scheduler
from cospeech_client import wire

_SKELETON_SECONDS = 0.5
_FORGOTTEN_SECONDS = 300.0  # after any speech it had queued, for an agent that nobody keeps

log = logging.getLogger(__name__)


class Stage:
    def __init__(self, model: Model, config: Config, clock: Clock) -> None:
        self.agents: dict[str, Agent] = {}
        self.elsewhere = 0  # agents that the engine's other processes hold
        self.totals = dict.fromkeys(("poses", "late_poses", "stalls", "requests", "refusals"), 0)
        self.listeners = Listeners()
        self.clock = clock
        self._model, self._config = model, config
        self._mode = chosen_mode(config.mode, config.source, "live" in model.bundle.manifest.modes)
        self.performer = Performer(
            config.gestures, config.gestures_off, config.auto_gestures, config.face
        )
        skeleton = HUMANOID
        if config.face:
            skeleton = replace(HUMANOID, face_names=FACE_NAMES, face_rules=packed_face_rules())
        _, self._skeleton = wire.encode_skeleton("", skeleton)  # Every agent has the same body.
        self._new_stream(0)  # which checks the mode and the style
        self._scheduler = Scheduler(model, self.performer, self._mode, config.max_hop, clock)
        self.load = self._scheduler.load
        self._parts = Parts(config.max_queued_seconds)
        self._phases = itertools.count()
        self._wanted_until: dict[str, float] = {}
        self._skeletons_at = -math.inf
        self._outgoing: list[list[bytes]] = []

    def create(self, name: str, now: float, seed: int | None = None) -> Agent:
        """An agent that stays until it is removed."""
        self._admit(agent := self._new_agent(name, now, seed), math.inf)
        return agent

    def handle(self, request: messages.Request, now: float) -> dict[str, Any]:
        """The reply's fields, for a request that came at `now`. Raises UserError to refuse."""
        if isinstance(request, messages.Status):
            return self.status()
        self.totals["requests"] += 1
        try:
            return self._handle(request, now)
        except UserError:
            self.totals["refusals"] += 1
            raise

    def _handle(self, request: messages.Request, now: float) -> dict[str, Any]:
        name, parts = request.agent, []
        match request:
            case messages.Create():
                if name in self.agents and request.seed is not None:
                    raise UserError(f"{name} has a seed already; remove the agent first")
                self._admit(self.agents.get(name) or self._new_agent(name, now, request.seed))
                return {}
            case messages.Interrupt() | messages.Remove():
                self._parts.drop(name)
                if name not in self.agents:
                    raise UserError(f"there is no agent {name!r}; ask for the status to list them")
            case messages.Body(create=False):
                if name in self.agents:
                    self.agents[name].set_body(request.measures)
                    self.agents[name].replan(self.load.hop)
                return {}
            case messages.Say():
                if request.more and name not in self.agents:
                    self._check_room(len((self._parts.names | self.agents.keys()) - {name}))
                if not (parts := self._parts.gather(request, now)):
                    return {}
        if isinstance(request, messages.Remove):
            self._remove(self.agents[name])
            return {}
        agent = self.agents.get(name) or self._new_agent(name, now)
        if not isinstance(request, messages.Look | messages.Body):
            agent.wake()
        reply = self._say(agent, parts, now) if parts else self._apply(request, agent, now)
        self._admit(agent, now + self._config.max_queued_seconds + _FORGOTTEN_SECONDS)
        return reply

    def _say(self, agent: Agent, parts: list[messages.Say], now: float) -> dict[str, Any]:
        name, time = agent.say(parts, now)
        self.listeners.give_audio(agent)
        # The clock is read again, because the client counts the delay from the reply.
        delay = None if time is None else agent.clock.due(time * wire.FPS) - self.clock()
        return {"utterance": name, "time": time, "delay": delay}

    def _apply(self, request: messages.Request, agent: Agent, now: float) -> dict[str, Any]:
        match request:
            case messages.Audio():
                agent.audio(request, now, self.load.hop)
            case messages.Hear():
                agent.hear(request, now)
            case messages.Think():
                agent.think(request)
            case messages.Posture():
                agent.set_posture(request.name)
            case messages.Body():
                agent.set_body(request.measures)
            case messages.Words():
                agent.words(request.text)
            case messages.Style():
                agent.set_style(request)
            case messages.Look():
                agent.look(request.target)
            case messages.Gesture():
                agent.stream.gesture(request.name, request.target)
            case messages.Interrupt():
                return {"frame": agent.interrupt()}
        return {}

    def _check_room(self, count: int) -> None:
        """For one more agent than `count`."""
        total = count + self.elsewhere
        if total >= self._config.max_agents:
            raise UserError(f"there are {total} agents already; remove one, or raise max_agents")
        if not self.load.has_room(count + 1):
            raise UserError(f"the engine is overloaded with {total} agents; start another")

    @property
    def is_full(self) -> bool:
        return len(self.agents) + self.elsewhere >= self._config.max_agents

    def knows(self, name: str) -> bool:
        """Whether the agent is here, or the first parts of its first chunk are."""
        return name in self.agents or name in self._parts.names

    def _new_agent(self, name: str, now: float, seed: int | None = None) -> Agent:
        config = self._config
        self._check_room(len(self.agents))
        if seed is None:  # Each name has its own, or a crowd would idle in unison.
            seed = config.seed + (0 if name == wire.DEFAULT_AGENT else zlib.crc32(name.encode()))
        stream, lead, phase = self._new_stream(seed), self._scheduler.lead, next(self._phases)
        return Agent(
            name, stream, now, lead=lead, phase=phase, max_queued=config.max_queued_seconds
        )

    def _new_stream(self, seed: int) -> GestureStream:
        stream = GestureStream(self._model, self._mode, seed, performer=self.performer)
        stream.set_style(self._config.style, self._config.intensity)
        stream.posture(self._config.posture)
        return stream

    def _admit(self, agent: Agent, until: float = math.inf) -> None:
        """Keep an agent, new or not, until that time at least."""
        if agent.name not in self.agents:
            self.agents[agent.name] = agent
            self._outgoing.append([wire.topic("skeleton", agent.name), self._skeleton])
        self._wanted_until[agent.name] = max(self._wanted_until.get(agent.name, until), until)
        agent.replan(self.load.hop)

    def _remove(self, agent: Agent) -> None:
        if not agent.removed:
            agent.removed = True
            del self.agents[agent.name], self._wanted_until[agent.name]
            removed = wire.Event("removed", agent.playout.frame)
            self._outgoing.append(wire.encode_event(agent.name, removed))

    def work(self) -> None:
        """Make the frames that are about to be due."""
        self.listeners.take_words(self.agents.values())
        for agent in self._scheduler.work(self.agents.values()):
            log.error("The model gave %s a pose that is not finite; removing it", agent.name)
            self._remove(agent)

    def publish(self) -> Iterator[list[bytes]]:
        """The messages that are due."""
        now = self.clock()
        if now >= self._skeletons_at:
            self._skeletons_at = now + _SKELETON_SECONDS
            yield from self.skeletons(b"")
            self._parts.expire(now)
            for name in [name for name, until in self._wanted_until.items() if now > until]:
                self._remove(self.agents[name])
        yield from self._outgoing
        self._outgoing.clear()
        for agent in self.agents.values():
            while agent.plan.publish_at <= now:
                self.totals["poses"] += 1
                self.totals["late_poses"] += now - agent.plan.publish_at > 1 / wire.FPS
                events, pose = agent.publish(now)
                for event in events:
                    self.totals["stalls"] += event.type == "stalled"
                    if event.type != "word" or self._config.publish_words:
                        yield wire.encode_event(agent.name, event)
                yield wire.encode_pose(agent.name, pose)
                self.listeners.give_audio(agent)

    def skeletons(self, subscription: bytes) -> Iterator[list[bytes]]:
        for name in self.agents:
            if (topic := wire.topic("skeleton", name)).startswith(subscription):
                yield [topic, self._skeleton]

    @property
    def wake_at(self) -> float:
        """When there is next something to do, if no request comes first."""
        return min(self._skeletons_at, self._scheduler.wake_at(self.agents.values()))

    def status(self) -> dict[str, Any]:
        load, count, recognition = self.load, len(self.agents), self.listeners.recognition
        return {
            "backend": self._model.backend,
            "speakers": self._model.bundle.speakers,
            "gestures": list(self.performer.library),
            "recognition": recognition.state if recognition else "off",
            "processes": 1,
            "hop": load.hop,
            "load": load.measured,
            "accepting": not self.is_full and load.has_room(count + 1),
            "totals": dict(self.totals),
            "agents": {name: agent.status() for name, agent in self.agents.items()},
        }

    def close(self) -> None:
        self._scheduler.close()
        self.listeners.alignment.close()
