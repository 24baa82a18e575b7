"""The partner's speech: the audio that an agent has yet to hear, and when it holds a voice."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from cospeech.perform.batches import batches
from cospeech.speech.features import (
    FEATURES,
    FeatureExtractor,
    extract_together,
    first_sample,
    whole_frames,
)

_PATIENCE = 6  # frames without audio, after which a partner who was speaking counts as silent


class Partner:
    """Each frame that the agent gives out uses up one frame of this audio, if one has arrived.

    So the agent never waits for it, and audio that comes late is simply heard later.
    """

    def __init__(self) -> None:
        self.detector = FeatureExtractor()
        self.frame = 0  # of the partner's own audio: the next to be heard
        self.waiting = 0  # samples that have arrived and have not been heard
        self.speaks_for = 0  # further frames that count as speech if no more audio arrives
        self._blocks: deque[np.ndarray] = deque()

    def add(self, samples: np.ndarray) -> None:
        """Mono float32, 16 kHz."""
        if len(samples):
            self._blocks.append(samples)
            self.waiting += len(samples)

    def skip_to_newest(self) -> None:
        self._blocks.clear()
        self.waiting = 0

    @property
    def waiting_frames(self) -> int:
        return whole_frames(first_sample(self.frame) + self.waiting) - self.frame

    def take(self, frames: int) -> np.ndarray:
        """The samples of the next frames, which must be waiting."""
        missing = first_sample(self.frame + frames) - first_sample(self.frame)
        self.frame += frames
        self.waiting -= missing
        parts = []
        while missing:
            block = self._blocks.popleft()
            if len(block) > missing:
                self._blocks.appendleft(block[missing:])
            parts.append(block[:missing])
            missing -= len(parts[-1])
        return np.concatenate(parts)


def hear_partners(partners: Sequence[Partner | None], count: int) -> np.ndarray:
    """(agents, count): True in those of the next frames where each agent's partner speaks."""
    speaking = np.zeros((len(partners), count), bool)
    active = [(n, p) for n, p in enumerate(partners) if p and (p.waiting_frames or p.speaks_for)]
    for batch in batches(active, lambda each: min(each[1].waiting_frames, count)):
        agents, own = zip(*batch, strict=True)
        if heard := min(own[0].waiting_frames, count):
            speaking[agents, :heard] = _detect_voice(own, heard)
        for agent, partner in batch:
            if heard:
                partner.speaks_for = _PATIENCE if speaking[agent, heard - 1] else 0
            if heard < count:  # A chunk is late, which is no reason to think that they paused.
                speaking[agent, heard : heard + partner.speaks_for] = True
                partner.speaks_for = max(partner.speaks_for - (count - heard), 0)
    return speaking


def _detect_voice(partners: Sequence[Partner], frames: int) -> np.ndarray:
    """(partners, frames): True where their next frames of audio hold speech."""
    firsts = [partner.frame for partner in partners]
    blocks = [partner.take(frames) for partner in partners]
    features = extract_together([partner.detector for partner in partners], blocks, firsts)
    return features[..., FEATURES.index("voice")] > 0
