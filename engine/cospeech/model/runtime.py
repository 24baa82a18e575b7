"""Sample motion from a bundle."""

import logging
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from cospeech.errors import UserError
from cospeech.model import diffusion
from cospeech.model.backends import GRAPH_CAPTURING, open_backend
from cospeech.model.backends.base import example_feed, planned_frames
from cospeech.model.bundle import Bundle
from cospeech.speech.hearing import WINDOW_FRAMES

DEFAULT_STEPS = {"ddim": 50, "ddpm": diffusion.STEPS}
_UNDISTILLED_STEPS = 20  # few enough for a model of the paper's size to keep up on two cores

log = logging.getLogger(__name__)


class Model:
    """A loaded bundle with one of its samplers. Any number of streams can share it.

    `frames` is how many frames most steps will plan: a schedule's horizon. The "auto" backend is
    the one that is fastest at that length. Steps of other lengths work too.
    """

    def __init__(
        self,
        folder: Path | str | None = None,
        sampler: str | None = None,
        steps: int | None = None,
        threads: int = 1,
        backend: str = "auto",
        frames: int = WINDOW_FRAMES,
    ) -> None:
        self.bundle = Bundle(folder, threads)
        self.sampler, self.steps = _choose_sampler(self.bundle, sampler, steps)
        self._distilled = self.sampler == "distilled"
        self._backend = open_backend(backend, self.bundle, self._distilled, threads, frames)
        self.backend = self._backend.name

    def warm_up(self, frames: Iterable[int], batches: Iterable[int] = (1,)) -> None:
        """Prepare for steps that plan any of these numbers of frames, in any of these batch sizes.

        A GPU backend captures a CUDA graph the first time that it meets a shape, which would hold
        up a real-time loop. On a CPU there is nothing to prepare.
        """
        if self.backend not in GRAPH_CAPTURING:
            return
        # A step that starts inside a token also plans that token's earlier frames.
        offsets = range(self.bundle.codec.token_frames)
        lengths = {planned_frames(self.bundle, sum(parts)) for parts in product(frames, offsets)}
        for batch, length in product(batches, sorted(lengths)):
            self._backend.run(example_feed(self.bundle, self._distilled, batch, length))

    def sample(
        self,
        seed: np.ndarray,
        speech: np.ndarray,
        speaker: np.ndarray,
        generators: Sequence[np.random.Generator],
    ) -> np.ndarray:
        """The tokens that follow `seed`: (batch, new tokens, values).

        seed: (batch, seed tokens, values). speech: (batch, seed and new tokens, values).
        speaker: (batch, speakers + 1). Each row draws its noise from its own generator.
        """
        manifest, run = self.bundle.manifest, self._backend.run
        noised = manifest.noised_seed + speech.shape[1] - seed.shape[1]
        conditions = {"seed": seed, "speech": speech}

        def draw() -> np.ndarray:
            shape = (noised, seed.shape[2])
            return np.array([rng.standard_normal(shape, np.float32) for rng in generators])

        if self._distilled:
            return run({"noise": draw(), "speaker": speaker, **conditions})

        tokens = np.empty(0)

        def denoise(noisy: np.ndarray, step: int) -> np.ndarray:
            nonlocal tokens
            feed = {"noisy": noisy, "step": np.full(len(noisy), step, np.int64), **conditions}

            def predict(speaker: np.ndarray) -> np.ndarray:
                return run(feed | {"speaker": speaker})

            # The graph gives the clean motion, and after it the tokens that this stands for.
            both = diffusion.guided(predict, speaker) if manifest.guided else predict(speaker)
            tokens = both[:, noised:]
            return both[:, :noised]

        # Both samplers end on their last estimate of the clean motion.
        if self.sampler == "ddim":
            diffusion.ddim(denoise, draw(), self.steps)
        else:
            diffusion.ddpm(denoise, draw(), self.steps, draw)
        return tokens


def _choose_sampler(bundle: Bundle, name: str | None, steps: int | None) -> tuple[str, list[int]]:
    distilled = bundle.manifest.sampler_steps
    if name is None and not distilled:
        name, steps = "ddpm", _UNDISTILLED_STEPS if steps is None else steps
        log.info("This model is not distilled, so it takes %d DDPM steps.", steps)
    if name in (None, "distilled"):
        if not distilled:
            raise UserError(f"{bundle.folder} has no student; run `cospeech distill` on it")
        if steps not in (None, len(distilled)):
            raise UserError(
                f"this model was distilled for {len(distilled)} steps; "
                f"for {steps}, choose the ddim or ddpm sampler"
            )
        return "distilled", distilled
    if name not in DEFAULT_STEPS:
        raise UserError(f"there is no sampler {name!r}; choose distilled, ddim or ddpm")
    if steps is not None and not 1 <= steps <= diffusion.STEPS:
        raise UserError(f"cannot sample in {steps} steps; choose 1 to {diffusion.STEPS}")
    return name, diffusion.spaced_steps(steps or DEFAULT_STEPS[name])
