"""Random clips of prepared data. A batch depends only on its generator, so runs resume exactly."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cospeech.errors import UserError
from cospeech.model.inputs import SEED_FRAMES, SEED_TOKENS, speech_tokens
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech_training.data.prepared import Prepared
from cospeech_training.recipe import Settings

_VALIDATION_EVERY = 25  # takes


@dataclass(frozen=True, eq=False)
class Clips:
    """Tokens run: earlier ones for a rollout, the seed, then the new ones."""

    tokens: Tensor  # (clips, tokens, components)
    speech: Tensor  # (clips, tokens, values), with what has not arrived masked
    speaker: Tensor  # (clips, values)
    noise: Tensor  # like `tokens`, for diffusion
    jitter: Tensor  # like `tokens`, for corrupting seeds
    chance: Tensor  # (clips, 3) uniform: for the diffusion step, seed noise and rollout

    def share(self, rows: slice, device: torch.device) -> "Clips":
        return Clips(*(tensor[rows].to(device) for tensor in vars(self).values()))


class ClipSource:
    def __init__(self, data: Prepared, settings: Settings, validation: bool = False) -> None:
        self._data, self._settings = data, settings
        self._lead = settings.rollout_tokens + SEED_TOKENS
        longest = self._lead + max(frames for frames, _, _ in settings.clips) // TOKEN_FRAMES
        takes = np.flatnonzero(np.diff(data.bounds) >= longest)
        if not len(takes):
            raise UserError(f"no take in {data.folder} fills a clip; prepare longer recordings")
        held_out = np.arange(len(takes)) % _VALIDATION_EVERY == 0
        self._takes = takes[held_out == validation] if len(takes) > 1 else takes

    def batch(self, rng: np.random.Generator) -> list[Clips]:
        """One group of clips for each length."""
        return [self._clips(*group, rng) for group in self._settings.clips]

    def _clips(self, frames: int, count: int, whole: float, rng: np.random.Generator) -> Clips:
        data, length = self._data, self._lead + frames // TOKEN_FRAMES
        room = np.diff(data.bounds)[self._takes] - length + 1
        chosen = rng.choice(len(room), count, p=room / room.sum())
        takes = self._takes[chosen]
        at = (data.bounds[takes] + rng.integers(room[chosen]))[:, None] + np.arange(length)

        # Live steps hear one token at most; utterances end anywhere.
        most = np.where(rng.random(count) < (0.85 if frames < 15 else 0.3), TOKEN_FRAMES, frames)
        heard = np.where(rng.random(count) < whole, frames, rng.integers(1, most + 1))
        past = self._settings.rollout_tokens * TOKEN_FRAMES + SEED_FRAMES
        speech = speech_tokens(
            data.speech[at].reshape(count, -1, data.speech.shape[2]), past + heard
        )
        named = rng.random((count, 1)) >= self._settings.speaker_dropout
        tokens = data.codes[at]
        noise, jitter = rng.standard_normal((2, *tokens.shape), np.float32)
        chance = rng.random((count, 3), np.float32)
        arrays = tokens, speech, data.speakers[takes] * named, noise, jitter, chance
        return Clips(*map(torch.from_numpy, arrays))
