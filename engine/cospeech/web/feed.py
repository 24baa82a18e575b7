"""The engine's pose stream, shared among the pages, and what it shows of the engine's state."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import zmq
import zmq.asyncio

from cospeech.web import maps
from cospeech.web.engine_socket import EngineSocket
from cospeech.web.page_socket import Page
from cospeech_client import wire

_SILENT_SECONDS = 2.0  # An engine repeats each agent's skeleton twice a second.
_FIRST_SKELETON_SECONDS = 0.75


@dataclass
class _Agent:
    skeleton: bytes  # as pages get it
    seen_at: float


class Feed:
    """It reads every agent's skeletons and events, and the poses of agents that pages follow."""

    def __init__(
        self,
        context: zmq.asyncio.Context,
        address: str,
        keys: Path | None,
        changed: Callable[[], None],
    ) -> None:
        self.agents: dict[str, _Agent] = {}
        self._followers: dict[str, set[Page]] = {}
        self._changed = changed
        self._connected_at = self._heard_at = -math.inf
        self._other_version = ""  # what the engine speaks, if that is not our protocol
        self.link = EngineSocket(context, zmq.SUB, address, keys, self._pass_on, self._reached)
        for prefix in (b"skeleton/", b"event/"):
            self.link.socket.subscribe(prefix)

    def follow(self, page: Page) -> None:
        if page.agent not in self._followers:
            self.link.socket.subscribe(wire.topic("pose", page.agent))
            self.link.used()
        self._followers.setdefault(page.agent, set()).add(page)
        if agent := self.agents.get(page.agent):
            page.write(agent.skeleton)

    def unfollow(self, page: Page) -> None:
        self._followers[page.agent].remove(page)
        if not self._followers[page.agent]:
            del self._followers[page.agent]
            self.link.socket.unsubscribe(wire.topic("pose", page.agent))
            self.link.used()

    def forget_silent_agents(self) -> None:
        """Behind a proxy, one engine's agents can vanish while another's go on."""
        since = self._heard_at - _SILENT_SECONDS
        self.agents = {name: each for name, each in self.agents.items() if each.seen_at > since}

    def state(self, agent: str) -> tuple[str, str]:
        """The `engine` and the `message` of docs/web.md, for a page that follows this agent."""
        address, reach, now = self.link.address, self.link.reach, time.monotonic()
        if reach == "refused":
            return "keys", keys_problem(self.link)
        if reach == "down" and self._connected_at > -math.inf:
            return "gone", f"The engine at {address} has gone. Start it again."
        if reach == "down":
            return "absent", f"No engine answers at {address}. Start one with `cospeech run`."
        if self._other_version:
            return "version", (
                f"The engine speaks {self._other_version}, and this gateway protocol "
                f"{wire.VERSION}. Install the same version of cospeech for both."
            )
        if self.agents and now - self._heard_at > _SILENT_SECONDS:
            return "stalled", "The engine is connected, but has stopped sending."
        if agent in self.agents:
            return "live", "Live."
        if reach == "connecting" or now - self._connected_at < _FIRST_SKELETON_SECONDS:
            return "connecting", f"Connecting to the engine at {address}."
        names = sorted(self.agents)
        others = ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")
        return "no_agent", f"The engine has no agent named {agent}. It has {others or 'none yet'}."

    def _reached(self) -> None:
        if self.link.reach == "up":
            self._connected_at = time.monotonic()
        else:
            self.agents.clear()
            self._other_version = ""
        self._changed()

    def _pass_on(self, parts: list[bytes]) -> None:
        try:
            topic, body = parts[0].decode(), maps.fields_of(parts[-1])
            kind, name, _ = topic.split("/")
            version = maps.field(body, "v", int)
            is_removed = kind == "event" and maps.field(body, "type", str) == "removed"
        except (ValueError, maps.Malformed):
            version = None
        if version != wire.VERSION:
            self._other_version = f"protocol {version}" if version else "an unknown protocol"
            return
        self._heard_at, self._other_version = time.monotonic(), ""
        message, is_new = maps.pack({"topic": topic} | body), name not in self.agents
        if kind == "skeleton":
            self.agents[name] = _Agent(message, self._heard_at)
        elif kind == "pose" and is_new:
            return  # A pose means nothing without its skeleton.
        elif is_removed:
            self.agents.pop(name, None)
        for page in self._followers.get(name, ()):
            if is_removed:
                page.drop_held()
            if kind == "event" or is_new:
                page.write(message)
            else:
                page.write_droppable(topic, message)
        if is_new == (name in self.agents):
            self._changed()


def keys_problem(link: EngineSocket) -> str:
    if link.has_keys:
        return (
            f"The engine at {link.address} does not accept these keys. "
            "Check the address, and that this socket uses the same keys."
        )
    return (
        f"The engine at {link.address} needs keys, or the address is wrong. "
        "Give --keys a client's folder from `cospeech keys`."
    )
