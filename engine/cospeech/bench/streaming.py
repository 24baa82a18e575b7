"""Steady loads on `cospeech run`: agents that speak live, say utterances or idle."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np

from cospeech.assets import SAMPLE
from cospeech.audio.files import read_audio
from cospeech.bench.links import Message, WebSocketLink, ZeroMqLink
from cospeech.bench.service import Running, Spread, engine_process
from cospeech.speech.features import SAMPLE_RATE, first_sample
from cospeech.speech.transcripts import read_words
from cospeech_client import Client, wire
from cospeech_client.wire import FPS

SETTLING_SECONDS = 5.0  # left out of the steady figures, while the agents come and the hop settles
_CHUNK = SAMPLE_RATE // 50  # of live audio
_LINE_SECONDS = 4  # of each utterance
Timed = tuple[float, dict[str, Any]]  # a request, and the seconds after the start when it is sent


@dataclass(frozen=True)
class Streaming:
    agents: int
    latency: Spread  # live: a frame's oldest sample to its pose. Otherwise: a pose after its time
    missing_frames: int
    refused_requests: int
    hop: int  # at the end
    cores: float  # the CPU time of all of the engine's processes, over the wall time
    recogniser_cores: float  # the recogniser's part of that
    memory_mb: float  # resident in all of them, at the end


class Voice:
    """A recording to cut requests from. Its words are in a .tsv or .TextGrid of the same name."""

    def __init__(self, path: Path | None = None) -> None:
        path = path or SAMPLE
        self._pcm = wire.to_int16(read_audio(path))
        beside = [path.with_suffix(suffix) for suffix in (".tsv", ".TextGrid")]
        self._words = next((read_words(each) for each in beside if each.exists()), [])

    def request(self, op: str, agent: str, place: float, start: int, count: int) -> dict[str, Any]:
        """`count` samples, from `start` after a `place` between 0 and 1. It wraps round."""
        at = (round(place * len(self._pcm)) + start) % max(len(self._pcm) - count, 1)
        pcm = self._pcm[at : at + count]
        request = {"op": op, "agent": agent, "rate": SAMPLE_RATE, "pcm": pcm.tobytes()}
        if op == "say":
            first, end = at / SAMPLE_RATE, (at + len(pcm)) / SAMPLE_RATE
            words = [word for word in self._words if first <= word.start and word.end <= end]
            request["words"] = [(word.text, word.start - first, word.end - first) for word in words]
        return request


@dataclass
class Watch:
    """Notes what comes back from an engine."""

    arrivals: dict[str, array] = field(default_factory=lambda: defaultdict(lambda: array("d")))
    origins: dict[str, float] = field(default_factory=dict)  # when each agent's frame 0 is due
    missing: int = 0
    refused: int = 0

    def note(self, messages: Iterable[Message]) -> None:
        for tag, body in messages:
            now = perf_counter()
            if "ok" not in body:
                times = self.arrivals[tag[len("pose/") : -1]]
                lost = max(body["frame"] - len(times), 0)
                self.missing += lost
                times.extend([math.nan] * lost + [now])
                continue
            self.refused += not body["ok"]
            if body.get("delay") is not None:  # The reply that was read soonest tells it best.
                origin = now + body["delay"] - body["time"]
                self.origins[tag] = min(origin, self.origins.get(tag, origin))

    def lateness(self, agent: str) -> np.ndarray:
        """Seconds by which each pose came after the time that its replies announced."""
        times = np.array(self.arrivals[agent])
        return times - self.origins[agent] - np.arange(len(times)) / FPS


def live(
    seconds: float,
    agents: int = 1,
    voice: Voice | None = None,
    model: Path | None = None,
    web: bool = False,
    vosk_model: Path | None = None,
) -> Streaming:
    """Each agent gets live audio in chunks of 20 ms. With `web`, it comes over a WebSocket."""
    speech, chunks = voice or Voice(), round((seconds + SETTLING_SECONDS) * SAMPLE_RATE / _CHUNK)

    def requests() -> Iterator[Timed]:
        for index in range(chunks):
            for turn in range(agents):
                request = speech.request(
                    "audio", _name(turn), turn / agents, index * _CHUNK, _CHUNK
                )
                yield (index + turn / agents) * _CHUNK / SAMPLE_RATE, request

    with engine_process("none", model, web, vosk_model) as engine:
        return _measure(engine, requests(), seconds)


def utterances(
    seconds: float, agents: int, voice: Voice | None = None, model: Path | None = None
) -> Streaming:
    """Each agent talks without a break, in lines with word times that come a second ahead."""
    speech, count = voice or Voice(), _LINE_SECONDS * SAMPLE_RATE

    def requests() -> Iterator[Timed]:
        for index in range(math.ceil((seconds + SETTLING_SECONDS + 1) / _LINE_SECONDS)):
            for turn in range(agents):
                request = speech.request("say", _name(turn), turn / agents, index * count, count)
                yield max(index * _LINE_SECONDS - 1, 0) + 3 * turn / agents, request

    with engine_process("none", model) as engine:
        return _measure(engine, requests(), seconds)


def idle(seconds: float, agents: int, model: Path | None = None) -> Streaming:
    """An empty utterance makes each agent, and announces its clock."""
    nothing = {"op": "say", "rate": SAMPLE_RATE, "pcm": b"", "words": []}
    requests = [(turn / agents, nothing | {"agent": _name(turn)}) for turn in range(agents)]
    with engine_process("none", model) as engine:
        return _measure(engine, requests, seconds)


def _name(turn: int) -> str:
    return f"agent{turn}"


def _measure(engine: Running, requests: Iterable[Timed], seconds: float) -> Streaming:
    watch = Watch()
    sent: dict[str, list[float]] = defaultdict(list)  # the times of each agent's live chunks
    cpu: list[tuple[float, float, float]] = []  # the time, and CPU seconds, once it has settled
    link = WebSocketLink(engine, _name(0)) if engine.page else ZeroMqLink(engine)
    with Client(engine.listen) as client, closing(link):
        while client.status()["recognition"] == "starting":
            sleep(0.1)
        start = perf_counter() + 0.5
        steady, end = start + SETTLING_SECONDS, start + SETTLING_SECONDS + seconds

        def note_cpu() -> None:
            cpu.append((perf_counter(), engine.cpu_seconds(), engine.cpu_seconds("recognition")))

        def wait_until(time: float) -> None:
            if not cpu and time >= steady:
                watch.note(link.receive_until(steady))
                note_cpu()
            watch.note(link.receive_until(time))

        for after, request in requests:
            if start + after < end:
                wait_until(start + after)
                if request["op"] == "audio":
                    sent[request["agent"]].append(perf_counter())
                link.send(request["agent"], request)
        wait_until(end)
        note_cpu()
        hop, memory = client.status()["hop"], engine.memory_mb()

    latencies = []
    for agent, own in watch.arrivals.items():
        times = np.array(own)
        if agent in sent:  # Every frame waits as long as its step's first, so each one counts.
            chunks = [first_sample(frame) // _CHUNK for frame in range(len(times))]
            waits = times - np.append(sent[agent], math.nan).take(chunks, mode="clip")
        else:
            waits = watch.lateness(agent)
        latencies += waits[(times > steady + 0.1) & ~np.isnan(waits)].tolist()
    wall, used, recognising = np.subtract(cpu[-1], cpu[0])
    counts = watch.missing, watch.refused, hop
    shares = used / wall, recognising / wall
    return Streaming(len(watch.arrivals), Spread.of(latencies), *counts, *shares, memory)
