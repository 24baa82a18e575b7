"""Run the model's steps, without holding up the frames that are already made."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter

import numpy as np

from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import AHEAD, LIVE, WINDOW
from cospeech.perform.stream import GestureStream, step_together
from cospeech.pose.motion import Motion
from cospeech.speech.features import first_sample
from cospeech_client.wire import FPS

Step = tuple[list[Motion], float]  # and the seconds that it took
_COLLECTING = 0.15  # seconds until the loop notices that a step on the other thread is done


class Stepper:
    """A model for live use takes milliseconds, and steps in place.

    One that knows only whole windows can take seconds. It steps on a thread, `lead` frames early.
    """

    def __init__(self, model: Model) -> None:
        self._thread = None if "live" in model.bundle.manifest.modes else ThreadPoolExecutor(1)
        times = []
        # The first run of each shape is slow, so it happens here.
        for schedule in [WINDOW] if self._thread else [AHEAD, LIVE, LIVE, LIVE]:
            stream = GestureStream(model, schedule)
            stream.push_audio(np.zeros(first_sample(schedule.horizon), np.float32))
            [motion], seconds = _timed_step([stream])
            if not is_finite(motion):
                raise UserError(
                    f"{model.bundle.folder} gives poses that are not finite; retrain it"
                )
            times.append(seconds)
        self.seconds_a_frame = min(times) / schedule.hop
        lead = math.ceil(FPS * (1.5 * seconds + _COLLECTING))
        self.lead = min(lead, WINDOW.hop) if self._thread else 0

    def start(self, streams: Sequence[GestureStream]) -> Future[Step]:
        if self._thread:
            return self._thread.submit(_timed_step, streams)
        step: Future[Step] = Future()
        step.set_result(_timed_step(streams))
        return step

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False)


def _timed_step(streams: Sequence[GestureStream]) -> Step:
    start = perf_counter()
    return step_together(streams), perf_counter() - start


def is_finite(motion: Motion) -> bool:
    return bool(np.isfinite(motion.rotations).all() and np.isfinite(motion.root).all())
