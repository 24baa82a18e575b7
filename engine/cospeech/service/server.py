"""A whole engine: its sockets, model, microphone, page and recogniser, around one loop."""

import ctypes
import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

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

if TYPE_CHECKING:
    from cospeech.service.replay import Replay
    from cospeech.web.page.server import PageServer

_WATCH_SECONDS = 0.1

log = logging.getLogger(__name__)


class Server:
    """Making one binds the sockets and loads the model; `run` then serves.

    `voice` says the lines that are typed in the page. With `page_plays_file`, a file waits for the
    page to start it, and its end does not stop the engine.
    """

    def __init__(
        self, config: Config, voice: Path | None = None, page_plays_file: bool = False
    ) -> None:
        self._config, self._voice = config, voice
        self._page: PageServer | None = None
        self._replay: Replay | None = None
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
            from cospeech.service.crew import Crew, process_count
            from cospeech.service.loop import Loop
            from cospeech.service.recognition import Recognition
            from cospeech.service.stage import Stage

            self.stage = stack.enter_context(closing(Stage(model, config, perf_counter)))
            is_light = "live" in model.bundle.manifest.modes and model.backend.startswith("cpu")
            processes = process_count(config, is_light) if config.source in SOURCES else 1
            self.crew = Crew(self.stage, self.sockets, config, processes)
            stack.callback(self.crew.close)
            self._loop = Loop(self.stage, self.sockets, config.max_message_mb, self.crew)
            # A mistake in the source is reported before a download starts.
            if config.source == "mic":
                stack.enter_context(Microphone(config.microphone, self._capture))
            elif config.source not in SOURCES:
                next(audio_blocks(Path(config.source)), None)
                self._file_blocks = audio_blocks(Path(config.source))
                if page_plays_file:
                    from cospeech.service import replay

                    self._replay = replay.Replay(Path(config.source), self.stage, self.sockets.wake)
            stack.callback(lambda: self._page.close() if self._page else None)
            self._page_opener = stack.enter_context(ThreadPoolExecutor(1, "page-opener"))
            if config.recognition:
                self.stage.listeners.recognition = stack.enter_context(closing(Recognition(config)))
            if sys.platform == "win32":  # where a poll otherwise wakes only every 15.6 ms
                ctypes.windll.winmm.timeBeginPeriod(1)
                stack.callback(ctypes.windll.winmm.timeEndPeriod, 1)
            self._resources = stack.pop_all()

    def open_page(self) -> str:
        """Returns its address. If `view` is on and this was not called, `run` opens it."""
        from cospeech.web.page.server import PageServer

        addresses = self.sockets.pose_address, self.sockets.speech_address
        self._page = PageServer.for_engine(
            self._config, *addresses, voice=self._voice, recording=self._replay
        )
        return self._page.url

    def run(self, watch: Callable[[dict[str, Any]], object] | None = None) -> None:
        """Until `stop`, or the end of a file. `watch` gets the status ten times a second."""
        stage, source, watch_at = self.stage, self._config.source, 0.0
        self._loop.captured.clear()
        cold = True
        opening: Future[str] | None = None
        agent = None if source == "none" else stage.create(DEFAULT_AGENT, perf_counter())
        if agent and source not in SOURCES and not self._replay:
            agent.play(self._file_blocks)
            agent.replan(stage.load.hop)
        while not self._stopped.is_set():
            if agent and agent.file and (agent.finished or not stage.agents):
                return
            self._loop.turn()
            if self._replay:
                self._replay.serve()
            if cold and (not agent or agent.playout.frame):  # The first pose waits for neither.
                cold = False
                stage.performer.warm_up()
                if self._config.view and not self._page:
                    opening = self._page_opener.submit(self.open_page)
            if opening and opening.done():
                waits = " (the file waits until it is open)" if self._replay else ""
                log.info("Viewer: %s%s", opening.result(), waits)
                opening = None
            if watch and (now := perf_counter()) > watch_at:
                watch_at = now + _WATCH_SECONDS
                watch(self.crew.status())

    def stop(self) -> None:
        """From any thread."""
        self._stopped.set()

    @property
    def stopped(self) -> bool:
        return self._stopped.is_set()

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
