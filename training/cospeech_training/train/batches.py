"""Random clips of prepared data. A batch depends only on its generator, so runs resume exactly."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cospeech.errors import UserError
from cospeech.model.inputs import speech_tokens
from cospeech.pose.encoding import SEED_FRAMES
from cospeech_training.data.prepared import Prepared
from cospeech_training.recipe import Settings

_VALIDATION_EVERY = 25  # takes


@dataclass(frozen=True, eq=False)
class Clips:
    """Tokens run: earlier ones for a rollout, the seed, then the new ones."""

    tokens: Tensor  # (clips, tokens, components)
    speech: Tensor  # (clips, tokens, values), with what has not arrived masked
    speaker: Tensor  # (clips, values)
    tracked: Tensor  # (clips, 1, values) False for the values that the loss leaves out
    noise: Tensor  # like `tokens`, for diffusion
    jitter: Tensor  # (clips, tokens before the new ones + 1, values), for corrupting seeds
    chance: Tensor  # (clips, 3) uniform: for the diffusion step, seed noise and rollout

    def share(self, rows: slice, device: torch.device) -> "Clips":
        return Clips(*(tensor[rows].to(device) for tensor in vars(self).values()))


class ClipSource:
    def __init__(self, data: Prepared, settings: Settings, validation: bool = False) -> None:
        self._data, self._settings = data, settings
        self._token_frames = data.codec.token_frames
        self._fingers = data.codec.finger_values()
        self._lead = settings.rollout_tokens + SEED_FRAMES // self._token_frames
        longest = self._lead + max(frames for frames, _, _ in settings.clips) // self._token_frames
        takes = np.flatnonzero(np.diff(data.bounds) >= longest)
        if not len(takes):
            raise UserError(f"no take in {data.folder} fills a clip; prepare longer recordings")
        held_out = np.arange(len(takes)) % _VALIDATION_EVERY == 0
        self._takes = takes[held_out == validation] if len(takes) > 1 else takes

    def batch(self, rng: np.random.Generator) -> list[Clips]:
        """One group of clips for each length."""
        return [self._clips(*group, rng) for group in self._settings.clips]

    def _clips(self, frames: int, count: int, whole: float, rng: np.random.Generator) -> Clips:
        data, length = self._data, self._lead + frames // self._token_frames
        room = np.diff(data.bounds)[self._takes] - length + 1
        chosen = rng.choice(len(room), count, p=room / room.sum())
        takes = self._takes[chosen]
        at = (data.bounds[takes] + rng.integers(room[chosen]))[:, None] + np.arange(length)

        heard = np.where(rng.random(count) < whole, frames, rng.integers(1, frames + 1, count))
        heard += self._lead * self._token_frames
        rows = data.speech[at].reshape(count, -1, data.speech.shape[2]).astype(np.float32)
        speech = speech_tokens(rows, heard, self._token_frames)

        speaker = data.speakers[takes]
        varied = rng.random(count) < self._settings.intensity_share
        speaker[varied, -1] = rng.uniform(-1, 1, varied.sum())
        speaker[rng.random(count) < self._settings.speaker_dropout] = 0
        tokens = data.tokens[at].astype(np.float32)
        tracked = data.has_fingers[takes, None, None] | ~self._fingers
        noise = rng.standard_normal(tokens.shape, np.float32)
        jitter = rng.standard_normal((count, self._lead + 1, tokens.shape[2]), np.float32)
        chance = rng.random((count, 3), np.float32)
        arrays = tokens, speech, speaker, tracked, noise, jitter, chance
        return Clips(*map(torch.from_numpy, arrays))
