"""Audio as clients sent it, on its way to an agent's timeline.

One request can hold minutes of audio. It is converted a slice at a time, between frames.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.service.messages import Sound

_SLICE_SAMPLES = 2**17  # about a millisecond of resampling
_SLICE_SECONDS = 4

Deliver = Callable[[np.ndarray, bool], None]  # gets 16 kHz samples, and whether they are the last


@dataclass
class _Job:
    sound: Sound
    resampler: Resampler
    deliver: Deliver
    last: bool
    done: int = 0  # samples


class Intake:
    def __init__(self) -> None:
        self.seconds = 0.0  # not yet converted
        self._jobs: deque[_Job] = deque()

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def add(self, sound: Sound, resampler: Resampler, deliver: Deliver, last: bool = False) -> None:
        """`last` means that this sound ends the resampler's stream."""
        self._jobs.append(_Job(sound, resampler, deliver, last))
        self.seconds += sound.seconds

    def convert_slice(self) -> None:
        if not self._jobs:
            return
        job = self._jobs[0]
        size = min(_SLICE_SAMPLES, _SLICE_SECONDS * job.sound.rate)
        samples = job.sound.samples(slice(job.done, job.done + size))
        job.done += len(samples)
        if finished := job.done == job.sound.sample_count:
            self._jobs.popleft()
        self.seconds = self.seconds - len(samples) / job.sound.rate if self._jobs else 0.0
        last = finished and job.last
        job.deliver(job.resampler.convert(samples, last), last)

    def clear(self) -> None:
        self._jobs.clear()
        self.seconds = 0.0
