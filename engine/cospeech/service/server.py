"""The engine's loop: requests in, steps, poses out, all on one thread."""

import ctypes
import math
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import msgpack
import numpy as np
import zmq

from cospeech.audio.devices import Microphone
from cospeech.audio.files import audio_blocks
from cospeech.config import SOURCES, Config
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import AHEAD, LIVE, MODES, WINDOW
from cospeech.service import messages
from cospeech.service.endpoints import Endpoints
from cospeech.service.recognition import Recognition
from cospeech.service.stage import _BATCH, Stage
from cospeech_client.wire import DEFAULT_AGENT

_REQUEST_SECONDS = 0.005  # a turn at the requests, so that a flood of them cannot stop the poses
_WATCH_SECONDS = 0.1


class Server:
    """Making one binds the sockets and loads the model; `run` then serves."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopped = threading.Event()
        self._captured: deque[tuple[messages.Audio, float]] = deque(maxlen=1000)
        with ExitStack() as stack:
            # First, so that subscribers connect while the model loads.
            self.endpoints = stack.enter_context(Endpoints(config))
            self._bell, self._ringer = map(stack.enter_context, socket.socketpair())
            self._ringer.setblocking(False)
            self.endpoints.poller.register(self._bell.fileno(), zmq.POLLIN)
            frames = MODES.get(config.mode, LIVE if config.source in SOURCES else WINDOW).horizon
            model = Model(
                config.model, threads=config.threads, backend=config.backend, frames=frames
            )
            hops = range(1, config.max_hop + 1)
            model.warm_up([frames, LIVE.horizon, AHEAD.horizon, *hops], range(1, _BATCH + 1))
            self.stage = stack.enter_context(closing(Stage(model, config, perf_counter())))
            # A mistake in the source is reported before a download starts.
            if config.source == "mic":
                stack.enter_context(Microphone(config.microphone, self._capture))
            elif config.source not in SOURCES:
                next(audio_blocks(Path(config.source)), None)
            self.url = ""
            if config.view:
                from cospeech.viewer.app import Viewer

                self.url = stack.enter_context(Viewer(self.endpoints.publish, config.view_port)).url
            if config.recognition:
                self.stage.recognition = stack.enter_context(closing(Recognition(config)))
            if sys.platform == "win32":  # where a poll otherwise wakes only every 15.6 ms
                ctypes.windll.winmm.timeBeginPeriod(1)
                stack.callback(ctypes.windll.winmm.timeEndPeriod, 1)
            self._resources = stack.pop_all()

    def run(self, watch: Callable[[dict[str, Any]], object] | None = None) -> None:
        """Until `stop`, or the end of a file. `watch` gets the status ten times a second."""
        stage, source, watch_at = self.stage, self._config.source, 0.0
        self._captured.clear()
        agent = None if source == "none" else stage.create(DEFAULT_AGENT, perf_counter())
        if agent and source not in SOURCES:
            agent.play(audio_blocks(Path(source)))
            agent.plan(stage.load.hop)
        while not self._stopped.is_set():
            if agent and source not in SOURCES and (agent.finished or not stage.agents):
                return
            wait = min(max(stage.wake_at - perf_counter(), 0), _WATCH_SECONDS)
            ready = self.endpoints.poll(math.ceil(1000 * wait))
            woke = perf_counter()
            self._publish()
            self._receive(ready)
            stepping = perf_counter()
            stage.step(stepping)
            step_seconds = perf_counter() - stepping
            self._publish()
            now = perf_counter()
            stage.load.served(now - woke - step_seconds)
            stage.load.update(len(stage.agents), now)
            if watch and now > watch_at:
                watch_at = now + _WATCH_SECONDS
                watch(stage.status())

    def stop(self) -> None:
        """From any thread."""
        self._stopped.set()

    def _publish(self) -> None:
        for message in self.stage.publish(perf_counter()):
            self.endpoints.poses.send_multipart(message)

    def _receive(self, ready: dict) -> None:
        poses, requests = self.endpoints.poses, self.endpoints.requests
        if poses in ready and (subscription := poses.recv()).startswith(b"\x01"):
            for message in self.stage.skeletons(subscription[1:]):
                poses.send_multipart(message)
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        while self._captured:
            with suppress(UserError):  # an utterance has the floor
                self.stage.handle(*self._captured.popleft())
        deadline = perf_counter() + _REQUEST_SECONDS
        with suppress(zmq.Again):
            while requests in ready and perf_counter() < deadline:
                *envelope, payload = requests.recv_multipart(zmq.NOBLOCK)
                requests.send_multipart([*envelope, msgpack.packb(self._answer(payload))])

    def _answer(self, payload: bytes) -> dict[str, Any]:
        try:
            request = messages.parse(payload, self._config.max_message_mb)
            return {"ok": True, **self.stage.handle(request, perf_counter())}
        except UserError as error:
            return messages.refusal(error)

    def _capture(self, samples: np.ndarray, rate: int) -> None:
        request = messages.Audio(rate=rate, pcm=samples.astype("<f4").tobytes(), format="float32")
        self._captured.append((request, perf_counter()))
        with suppress(OSError):  # it has been rung enough already, or the server has closed
            self._ringer.send(b"\0")

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
