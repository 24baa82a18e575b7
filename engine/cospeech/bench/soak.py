"""A long run of everything at once, to show leaks and lost frames."""

import random
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from cospeech.bench.links import WebSocketLink, ZeroMqLink
from cospeech.bench.service import Spread, engine_process
from cospeech.bench.streaming import Voice, Watch
from cospeech.pose.body import Body
from cospeech.pose.humanoid import JOINT
from cospeech.pose.rig import T_POSE
from cospeech.speech.features import SAMPLE_RATE
from cospeech_client import Client
from cospeech_client.wire import FPS

_TICK = 0.05  # seconds between requests
_CHUNK = round(_TICK * SAMPLE_RATE)
_PAGE_TICKS, _MEMORY_TICKS = 100, 200  # between new pages, and between looks at the memory
_CHANCES = {"say": 8, "gesture": 3, "interrupt": 2, "look": 2, "hear": 2, "think": 1, "posture": 1}
_CHANCES |= {"style": 1, "body": 1, "remove": 1}
_BODY = Body.of(dict(zip(JOINT, T_POSE, strict=True))).fields() | {"width": 1.3}


@dataclass(frozen=True)
class Soak:
    agents: int  # that came, in all
    pages: int
    poses: int
    missing_frames: int
    refused_requests: int
    jitter: Spread  # how far the time between two of an agent's poses is from 1/30 s
    memory_mb: tuple[float, ...]  # of all the engine's processes, every ten seconds


def soak(seconds: float, agents: int, voice: Voice, model: Path | None = None) -> Soak:
    """One agent speaks live throughout. The others come, are directed at random, and go."""
    draw, watch, memory = random.Random(0), Watch(), []
    names, came, pages = [f"agent{number}" for number in range(agents)], agents, 0
    with (
        engine_process("none", model, page=True) as engine,
        Client(engine.listen) as client,
        closing(ZeroMqLink(engine)) as link,
        ExitStack() as open_page,
    ):
        gestures, start = client.status()["gestures"], perf_counter() + 0.5
        watch.note(link.receive_until(start))
        for name in names:
            link.send(name, {"op": "create", "agent": name})
        for tick in range(round(seconds / _TICK)):
            watch.note(link.receive_until(start + tick * _TICK))
            link.send("live", voice.request("audio", "live", 0, tick * _CHUNK, _CHUNK))
            slot = draw.randrange(agents)
            request = _any_request(draw, voice, names[slot], gestures)
            link.send(names[slot], request)
            if request["op"] == "remove":
                names[slot], came = f"agent{came}", came + 1
                link.send(names[slot], {"op": "create", "agent": names[slot]})
            if tick % _PAGE_TICKS == 0:  # A page stays until the next comes, and never reads.
                open_page.close()
                open_page.enter_context(closing(WebSocketLink(engine, draw.choice(names))))
                pages += 1
            if tick % _MEMORY_TICKS == 0:
                memory.append(engine.memory_mb())
    gaps = np.concatenate([np.diff(times) for times in watch.arrivals.values()])
    jitter = Spread.of(np.abs(gaps[~np.isnan(gaps)] - 1 / FPS))
    return Soak(came + 1, pages, len(gaps), watch.missing, watch.refused, jitter, tuple(memory))


def _any_request(
    draw: random.Random, voice: Voice, agent: str, gestures: list[str]
) -> dict[str, Any]:
    [op] = draw.choices(list(_CHANCES), list(_CHANCES.values()))
    if op in ("say", "hear"):
        return voice.request(op, agent, draw.random(), 0, draw.randrange(SAMPLE_RATE, 64_000))
    fields: dict[str, dict[str, Any]] = {
        "gesture": {"name": draw.choice(gestures)},
        "look": {"target": [draw.uniform(-2, 2), 1.6, 2]},
        "posture": {"name": draw.choice(["standing", "seated"])},
        "style": {"intensity": draw.uniform(0.5, 1.5)},
        "body": {"measures": draw.choice([_BODY, None])},
    }
    return {"op": op, "agent": agent, **fields.get(op, {})}
