"""A recording that the default agent follows each time that the page asks."""

import itertools
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from cospeech.audio.files import audio_blocks
from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.stage import Stage
from cospeech.speech.features import SAMPLE_RATE
from cospeech_client.wire import DEFAULT_AGENT

_PATIENCE_SECONDS = 10.0


class Replay:
    """Each playing has a new agent, so its frame 0 is the file's start and its poses repeat."""

    def __init__(self, path: Path, stage: Stage, wake: Callable[[], None]) -> None:
        self.path, self._stage, self._wake = path, stage, wake
        self._asked: deque[tuple[bool, Future[bool]]] = deque()

    def set_playing(self, playing: bool) -> bool:
        """Whether an earlier agent was replaced. Call it from another thread than the loop's."""
        done: Future[bool] = Future()
        self._asked.append((playing, done))
        self._wake()
        try:
            return done.result(_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise UserError("the engine does not answer; check that it is running") from error

    def serve(self) -> None:
        """Call it between turns of the loop."""
        while self._asked:
            playing, done = self._asked.popleft()
            try:
                done.set_result(self._renew(playing))
            except UserError as error:
                done.set_exception(error)

    def _renew(self, playing: bool) -> bool:
        stage = self._stage
        earlier = stage.agents.get(DEFAULT_AGENT)
        if not playing and not (earlier and earlier.file):
            return False  # It is free for other speech already.
        blocks = audio_blocks(self.path)
        first = list(itertools.islice(blocks, playing))  # This fails if the file has gone.
        if earlier:
            stage.handle(messages.Remove(), stage.clock())
        agent = stage.create(DEFAULT_AGENT, stage.clock())
        if earlier:
            agent.stream.posture(earlier.stream.role.direction.posture)
            if earlier.style:
                agent.set_style(earlier.style)
        if playing:
            # Silence follows the file, so that the character comes to rest and stays alive.
            silence = itertools.repeat(np.zeros(SAMPLE_RATE, np.float32))
            agent.play(itertools.chain(first, blocks, silence))
        agent.replan(stage.load.hop)
        return earlier is not None
