"""The partner's speech: the audio that an agent has yet to hear, and when it holds a voice."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cospeech.perform.batches import batches
from cospeech.perform.sample_queue import pop_samples
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.voice import VoiceListener, listen
from cospeech_client.wire import FPS

_PATIENCE = 6  # frames without audio, after which a partner who was speaking counts as silent
_SILENCE_DB = -100.0
_MEMORY = 60  # frames in which the peak level is found
# Frames in which the noise's level is found. A noise that starts passes for speech only this long,
# which is less than any phrase that gets a nod.
_NOISE_MEMORY = 24
_BELOW_PEAK_DB, _ABOVE_NOISE_DB = 22, 4  # Speech lies within both. A breath is quieter.
_SYLLABLE_DB = 12  # Syllables rise this far above the noise, and the swell of a rumble does not.
_VOICE_GAP = 8  # frames that the detector may miss inside a phrase, such as a long "s"


class Partner:
    """Each frame that the agent gives out uses up one frame of this audio, if one has arrived.

    So the agent never waits for it, and audio that comes late is simply heard later.
    """

    def __init__(self) -> None:
        self.detector = VoiceListener()
        self.levels = np.full(_MEMORY - 1, _SILENCE_DB)  # of the last frames
        self.since_voice = _VOICE_GAP + 1  # frames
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
        return pop_samples(self._blocks, missing)


def hear_partners(partners: Sequence[Partner | None], count: int) -> np.ndarray:
    """(agents, count): True in those of the next frames where each agent's partner speaks."""
    speaking = np.zeros((len(partners), count), bool)
    active = [(n, p) for n, p in enumerate(partners) if p and (p.waiting_frames or p.speaks_for)]
    for batch in batches(active, lambda each: min(each[1].waiting_frames, count)):
        agents, own = zip(*batch, strict=True)
        if heard := min(own[0].waiting_frames, count):
            speaking[agents, :heard] = _speaking(own, heard)
        for agent, partner in batch:
            if heard:
                partner.speaks_for = _PATIENCE if speaking[agent, heard - 1] else 0
            if heard < count:  # A chunk is late, which is no reason to think that they paused.
                speaking[agent, heard : heard + partner.speaks_for] = True
                partner.speaks_for = max(partner.speaks_for - (count - heard), 0)
    return speaking


def _speaking(partners: Sequence[Partner], frames: int) -> np.ndarray:
    """(partners, frames): True where their next frames of audio hold speech.

    The detector says whether a sound is a voice, and the level says exactly where that pauses.
    """
    firsts = [partner.frame for partner in partners]
    blocks = [partner.take(frames) for partner in partners]
    numbers, since = np.arange(frames), np.array([[partner.since_voice] for partner in partners])
    voice = listen([partner.detector for partner in partners], blocks, firsts).voice
    voiced = np.where(voice, numbers, -1 - since)
    since = numbers - np.maximum.accumulate(voiced, 1)

    levels = _levels(blocks, firsts, frames)
    history = np.concatenate([[partner.levels for partner in partners], levels], 1)
    recent = sliding_window_view(history, _MEMORY, 1)
    peak, noise = recent.max(-1), recent[..., -_NOISE_MEMORY:].min(-1)
    for partner, kept, last in zip(
        partners, history[:, frames:], since[:, -1].tolist(), strict=True
    ):
        partner.levels, partner.since_voice = kept, last
    loud = levels > np.maximum(peak - _BELOW_PEAK_DB, noise + _ABOVE_NOISE_DB)
    return loud & (peak > noise + _SYLLABLE_DB) & (since <= _VOICE_GAP)


def _levels(blocks: Sequence[np.ndarray], firsts: Sequence[int], frames: int) -> np.ndarray:
    """(blocks, frames) in dB, without any constant offset of the samples."""
    # Frames differ in length by a sample, so each is measured on the length of the shortest.
    starts = (np.array(firsts)[:, None] + np.arange(frames)) * SAMPLE_RATE // FPS
    block_starts = np.cumsum([0, *map(len, blocks[:-1])])[:, None]
    windows = sliding_window_view(np.concatenate(blocks), first_sample(1))
    return 10 * np.log10(
        windows[starts - starts[:, :1] + block_starts].var(-1) + 10 ** (_SILENCE_DB / 10)
    )
