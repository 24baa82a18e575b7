"""Sample motion from a bundle on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import safetensors.numpy

from cospeech.errors import UserError
from cospeech.model import bundle as files
from cospeech.model import diffusion
from cospeech.model.inputs import SEED_TOKENS

DEFAULT_STEPS = {"ddim": 50, "ddpm": diffusion.STEPS}


class Model:
    """A loaded bundle with one of its samplers. Any number of streams can share it."""

    backend = "onnxruntime-cpu"

    def __init__(
        self,
        folder: Path | str | None = None,
        sampler: str = "distilled",
        steps: int | None = None,
        threads: int = 1,
    ) -> None:
        self.bundle = files.load_bundle(Path(folder) if folder else None)
        self.sampler = sampler
        if sampler == "distilled":
            self.steps = list(self.bundle.sampler_steps)
            if steps not in (None, len(self.steps)):
                raise UserError(
                    f"this model was distilled for {len(self.steps)} steps; "
                    f"for {steps}, choose the ddim or ddpm sampler"
                )
        elif sampler not in DEFAULT_STEPS:
            raise UserError(f"there is no sampler {sampler!r}; choose distilled, ddim or ddpm")
        elif steps is not None and not 1 <= steps <= diffusion.STEPS:
            raise UserError(f"cannot sample in {steps} steps; choose 1 to {diffusion.STEPS}")
        else:
            self.steps = diffusion.spaced_steps(steps or DEFAULT_STEPS[sampler])
            self._weights = safetensors.numpy.load(self.bundle.read(files.TEACHER_WEIGHTS))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning would burn a core between a live stream's hops.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph = files.STUDENT_GRAPH if sampler == "distilled" else files.TEACHER_GRAPH
        self._session = onnxruntime.InferenceSession(
            self.bundle.read(graph), options, providers=["CPUExecutionProvider"]
        )

    def sample(
        self,
        seed: np.ndarray,
        speech: np.ndarray,
        speaker: np.ndarray,
        generators: Sequence[np.random.Generator],
    ) -> np.ndarray:
        """The tokens that follow `seed`: (batch, new tokens, components).

        seed: (batch, SEED_TOKENS, components). speech: (batch, SEED_TOKENS + new tokens, values).
        speaker: (batch, speakers + 1). Each row draws its noise from its own generator.
        """
        shape = (speech.shape[1] - SEED_TOKENS, seed.shape[2])
        inputs = {"seed": seed, "speech": speech, "speaker": speaker}

        def draw() -> np.ndarray:
            return np.stack([rng.standard_normal(shape, np.float32) for rng in generators])

        if self.sampler == "distilled":
            return self._session.run(None, {"noise": draw(), **inputs})[0]

        tokens = np.empty(0)

        def denoise(noisy: np.ndarray, step: int) -> np.ndarray:
            nonlocal tokens
            feed = {"noisy": noisy, "step": np.full(len(noisy), step, np.int64)}
            clean, tokens = self._session.run(None, feed | inputs | self._weights)
            return clean

        # Both samplers end on their last estimate of the clean motion, which `tokens` then holds.
        if self.sampler == "ddim":
            diffusion.ddim(denoise, draw(), self.steps)
        else:
            diffusion.ddpm(denoise, draw(), self.steps, draw)
        return tokens
