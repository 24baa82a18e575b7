"""Share an engine's agents among processes, so that a crowd uses every core.

The first process has the sockets and some agents. It starts workers as more agents come, gives each
new agent to the process with the fewest, and passes on the requests for it.
"""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import msgpack
import zmq

from cospeech.config import Config
from cospeech.cores import usable_cores
from cospeech.service import messages
from cospeech.service.keys import ENGINE, make_keys
from cospeech.service.stage import Stage
from cospeech.service.transports import Incoming
from cospeech.service.transports.remote import RemoteEngine
from cospeech.service.transports.zeromq import INNER_QUEUE, ZeroMq
from cospeech_client import wire
from cospeech_client.sockets import open_socket

_ANY_PORT = "tcp://127.0.0.1:*"
_MOST_PROCESSES = 8  # unless the configuration asks for more
_FEW = 4  # So many agents stay here. Then a worker is started, and another for each `_MANY` more.
_MANY = 24
_PATIENT = 8  # With this many agents here, a new one waits for a worker that is starting.
_MOST_HELD = 2**28  # bytes of such agents' requests
_RELAYING = 1.25  # The first process counts as this much fuller, since it passes requests on too.
_STATUS_SECONDS = 1.0  # between looks at which agents a worker still has
_UNBORN_SECONDS = 6.0  # An agent may not exist until its first chunk's last part, 5 s later.
_STATUS = msgpack.packb({"op": "status"})
Status = dict[str, Any]

log = logging.getLogger(__name__)


class _Worker:
    def __init__(self, settings: bytes) -> None:
        self.process = subprocess.Popen(
            # -P keeps a file in the working folder from standing in for a package.
            [sys.executable, "-P", "-m", "cospeech.service.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(settings)
        self.process.stdin.flush()
        reader = ThreadPoolExecutor(1)
        self.address = reader.submit(self.process.stdout.readline)
        reader.shutdown(wait=False)
        self.engine: RemoteEngine | None = None
        self.ready = False
        self.held: list[tuple[Incoming, str]] = []  # requests that wait for it to be ready
        self.held_bytes = 0
        self.agents: dict[str, float] = {}  # when each was last sent a request
        self.status: Status | None = None  # the latest

    def send(self, request: Incoming, agent: str) -> None:
        if self.ready and self.engine:
            self.engine.forward(request, agent)
        elif self.held_bytes < _MOST_HELD:
            self.held.append((request, agent))
            self.held_bytes += len(request.payload)
        else:
            request.reply(messages.refusal("the engine is starting another process; try again"))

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


class Crew:
    """No method waits. The loop calls `tend` at each turn, and `takes` for each request."""

    def __init__(self, stage: Stage, sockets: ZeroMq, config: Config, processes: int) -> None:
        self._stage, self._sockets, self._config = stage, sockets, config
        self._most_workers = processes - 1
        self._workers: list[_Worker] = []
        self._keys: tempfile.TemporaryDirectory[str] | None = None
        self._settings = b""
        self._next_look = 0.0

    def expect_crowd(self) -> None:
        """Start a worker now. That takes half a second, which live agents could not wait for."""
        if self._most_workers and not self._workers:
            self._start_worker()

    def takes(self, request: messages.Request, incoming: Incoming) -> bool:
        """Whether the request is answered here, now or later. If not, it is the stage's."""
        name, stage = request.agent, self._stage
        if isinstance(request, messages.Status):
            self._gather_status(incoming.reply)
            return True
        worker = next((worker for worker in self._workers if name in worker.agents), None)
        if is_new := worker is None:
            if stage.knows(name) or not request.creates_agent:
                return False
            stage.elsewhere = sum(len(each.agents) for each in self._workers)
            if not (worker := self._place_for_another()):
                return False
        sent = worker.agents[name] = perf_counter()

        def reply(fields: dict[str, Any]) -> None:
            is_gone = isinstance(request, messages.Remove) if fields["ok"] else is_new
            if is_gone and worker.agents.get(name) == sent:
                del worker.agents[name]
            if "stamp" in fields:  # Every process on a machine reads the same clock.
                fields["delay"] -= perf_counter() - fields.pop("stamp")
            incoming.reply(fields)

        worker.send(incoming._replace(reply=reply), name)
        return True

    def tend(self) -> None:
        looks = (now := perf_counter()) > self._next_look
        if looks:
            self._next_look = now + _STATUS_SECONDS
        for worker in list(self._workers):
            if worker.ready and worker.engine:
                worker.engine.tend()
                if looks:
                    self._ask_status(worker, lambda: None)
            else:
                self._connect(worker)
            if worker.process.poll() is not None:
                self._bury(worker)

    def status(self) -> Status:
        """The stage's, with what the workers last said."""
        stage = self._stage
        stage.elsewhere = sum(len(worker.agents) for worker in self._workers)
        parts = [stage.status(), *(worker.status for worker in self._workers if worker.status)]
        may_grow = len(self._workers) < self._most_workers
        return parts[0] | {
            "processes": len(parts),
            "hop": max(part["hop"] for part in parts),
            "load": max(part["load"] for part in parts),
            "accepting": not stage.is_full and (may_grow or any(p["accepting"] for p in parts)),
            "totals": {name: sum(part["totals"][name] for part in parts) for name in stage.totals},
            "agents": {name: own for part in parts for name, own in part["agents"].items()},
        }

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        if self._keys:
            self._keys.cleanup()

    def _place_for_another(self) -> _Worker | None:
        """None is this process, whose stage also refuses an agent that there is no room for."""
        stage, here = self._stage, len(self._stage.agents)
        if stage.is_full or (here < _FEW and stage.load.hop == 1):
            return None
        workers = len(self._workers)
        if workers < self._most_workers and here + stage.elsewhere >= _FEW + _MANY * workers:
            self._start_worker()
        willing = [
            worker
            for worker in self._workers
            if (worker.ready or here >= _PATIENT) and (worker.status or {}).get("accepting", True)
        ]
        emptiest = min(willing, key=lambda worker: len(worker.agents), default=None)
        if emptiest and stage.load.has_room(here + 1) and here * _RELAYING <= len(emptiest.agents):
            return None
        return emptiest

    def _start_worker(self) -> None:
        if not self._keys:
            self._keys = tempfile.TemporaryDirectory(prefix="cospeech-")
            make_keys(Path(self._keys.name), "parent")
            keys = Path(self._keys.name, ENGINE)
            poses = open_socket(zmq.XSUB, keys, self._sockets.context)
            poses.rcvhwm = INNER_QUEUE
            poses.bind(_ANY_PORT)
            poses.send(b"\x01")  # It takes every topic, since earlier subscriptions are not known.
            config = replace(self._config, source="none", view=False, processes=1, keys=keys)
            config = replace(config, publish=_ANY_PORT, listen=_ANY_PORT, encrypt_poses=True)
            self._settings = pickle.dumps((config, poses.getsockopt_string(zmq.LAST_ENDPOINT)))
            self._sockets.relay_poses(poses)
        self._workers.append(_Worker(self._settings))

    def _connect(self, worker: _Worker) -> None:
        assert self._keys
        if not worker.engine and worker.address.done() and worker.address.result():
            address, keys = worker.address.result().decode().strip(), Path(self._keys.name, ENGINE)
            worker.engine = RemoteEngine(self._sockets, address, keys)
        if worker.engine and worker.engine.connected:
            worker.ready = True
            for request, agent in worker.held:
                worker.send(request, agent)
            worker.held = []

    def _bury(self, worker: _Worker) -> None:
        """Its agents are lost, as after a restart. The next request for each makes it again."""
        self._workers.remove(worker)
        worker.stop()
        for name, count in worker.status["totals"].items() if worker.status else ():
            self._stage.totals[name] += count  # A total must never fall.
        log.warning("One of the engine's processes ended, with %d agents", len(worker.agents))
        for name in list(worker.agents):
            self._sockets.publish(wire.encode_event(name, wire.Event("removed", 0)))
        for request, _ in worker.held:
            request.reply(messages.refusal("a process of the engine did not start; try again"))
        if worker.engine:
            worker.engine.close()
        if not worker.ready:  # The next would fail in the same way.
            self._most_workers = len(self._workers)

    def _gather_status(self, reply: Callable[[Status], None]) -> None:
        """It waits for a worker that is starting, so a reply means that the engine is ready."""
        awaited = set(self._workers)

        def answered(worker: _Worker | None) -> None:
            awaited.discard(worker)
            if not awaited:
                reply({"ok": True, **self.status()})

        if not awaited:
            answered(None)
        for worker in list(awaited):
            self._ask_status(worker, partial(answered, worker))

    def _ask_status(self, worker: _Worker, then: Callable[[], None]) -> None:
        asked = perf_counter()

        def note(status: Status) -> None:
            if status["ok"]:
                worker.status = status
                for name, sent in list(worker.agents.items()):
                    if name not in status["agents"] and sent < asked - _UNBORN_SECONDS:
                        del worker.agents[name]
            then()

        worker.send(Incoming(_STATUS, note), "the status")


def process_count(config: Config, is_light: bool) -> int:
    """`is_light` is whether the model runs live on the CPU. A heavier one is loaded only once."""
    if config.processes or not is_light:
        return config.processes or 1
    return min(max(usable_cores() // config.threads, 1), _MOST_PROCESSES)
