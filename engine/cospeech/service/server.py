"""A whole engine: its sockets, model, microphone, viewer and recogniser, around one loop."""

import ctypes
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import numpy as np

from cospeech.audio.devices import Microphone
from cospeech.choices import SOURCES
from cospeech.config import Config
from cospeech.model.runtime import Model
from cospeech.perform.schedule import chosen_mode
from cospeech.preloading import importing_meanwhile
from cospeech.service import messages
from cospeech.service.transports.zeromq import ZeroMq
from cospeech_client.wire import DEFAULT_AGENT

_WATCH_SECONDS = 0.1


class Server:
    """Making one binds the sockets and loads the model; `run` then serves."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopped = threading.Event()
        with ExitStack() as stack:
            # First, so that subscribers connect while the model loads.
            self.sockets = stack.enter_context(ZeroMq(config))
            frames = chosen_mode(config.mode, config.source).horizon
            with importing_meanwhile("cospeech.service.loop"):
                model = Model(
                    config.model, threads=config.threads, backend=config.backend, frames=frames
                )
            from cospeech.audio.files import audio_blocks
            from cospeech.service.loop import Loop
            from cospeech.service.recognition import Recognition
            from cospeech.service.stage import Stage

            self.stage = stack.enter_context(closing(Stage(model, config, perf_counter)))
            self._loop = Loop(self.stage, self.sockets, config.max_message_mb)
            # A mistake in the source is reported before a download starts.
            if config.source == "mic":
                stack.enter_context(Microphone(config.microphone, self._capture))
            elif config.source not in SOURCES:
                next(audio_blocks(Path(config.source)), None)
                self._file_blocks = audio_blocks(Path(config.source))
            self.url = ""
            if config.view:
                from cospeech.viewer.app import Viewer

                self.url = stack.enter_context(
                    Viewer(self.sockets.pose_address, config.view_port)
                ).url
            if config.recognition:
                self.stage.listeners.recognition = stack.enter_context(closing(Recognition(config)))
            if sys.platform == "win32":  # where a poll otherwise wakes only every 15.6 ms
                ctypes.windll.winmm.timeBeginPeriod(1)
                stack.callback(ctypes.windll.winmm.timeEndPeriod, 1)
            self._resources = stack.pop_all()

    def run(self, watch: Callable[[dict[str, Any]], object] | None = None) -> None:
        """Until `stop`, or the end of a file. `watch` gets the status ten times a second."""
        stage, source, watch_at = self.stage, self._config.source, 0.0
        self._loop.captured.clear()
        cold = True
        agent = None if source == "none" else stage.create(DEFAULT_AGENT, perf_counter())
        if agent and source not in SOURCES:
            agent.play(self._file_blocks)
            agent.replan(stage.load.hop)
        while not self._stopped.is_set():
            if agent and agent.file and (agent.finished or not stage.agents):
                return
            self._loop.turn()
            if cold and (not agent or agent.playout.frame):  # The first pose does not wait for it.
                cold = False
                stage.performer.warm_up()
            if watch and (now := perf_counter()) > watch_at:
                watch_at = now + _WATCH_SECONDS
                watch(stage.status())

    def stop(self) -> None:
        """From any thread."""
        self._stopped.set()

    def _capture(self, samples: np.ndarray, rate: int) -> None:
        pcm = memoryview(samples.astype("<f4").tobytes())
        request = messages.Audio(rate=rate, pcm=pcm, format="float32")
        self._loop.captured.append((request, perf_counter()))
        self.sockets.wake()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
