"""A recording, read as it is needed."""

from collections.abc import Iterable

import numpy as np

from cospeech.perform.schedule import Schedule
from cospeech.service.sources import with_hop
from cospeech.service.tape import Tape


class FileSource:
    """It gives the poses that `generate` gives for the same recording."""

    active = True

    def __init__(
        self, tape: Tape, mode: Schedule, blocks: Iterable[np.ndarray], ahead: int
    ) -> None:
        """It reads `ahead` frames beyond what the model needs, for the recogniser."""
        self._tape, self._mode, self._blocks = tape, mode, iter(blocks)
        self._wanted = 2 * mode.hop + ahead
        self.read()

    def read(self) -> None:
        while self._tape.stream.pending_frames < self._wanted:
            if (block := next(self._blocks, None)) is None:
                return self._tape.stream.finish()
            self._tape.write(block, recognise=True)

    def schedule(self, hop: int) -> Schedule:
        return with_hop(self._mode, max(hop, self._mode.hop))
