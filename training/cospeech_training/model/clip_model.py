"""How a clip's seed, speech and motion are laid before the denoiser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from cospeech.model import diffusion
from cospeech_training.model.denoiser import Denoiser, Terms


class ClipModel(nn.Module, ABC):
    """seed: (batch, seed tokens, values). speech: (batch, seed and new tokens, values)."""

    denoiser: Denoiser
    seed_tokens: int
    # As in a bundle's manifest.
    modes: list[str]
    noised_seed = 0
    guided = False

    @abstractmethod
    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        """The embedded seed and speech, (batch, positions, condition width)."""

    @abstractmethod
    def to_clean(self, seed: Tensor, tokens: Tensor) -> Tensor:
        """What diffusion works on, for the new tokens that follow `seed`."""

    @abstractmethod
    def to_tokens(self, seed: Tensor, clean: Tensor) -> Tensor:
        """The inverse of `to_clean`."""

    def speaker_term(self, speaker: Tensor) -> Tensor:
        return self.denoiser.speaker_term(speaker)

    def terms(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> Terms:
        return self.denoiser.terms(self.speaker_term(speaker), self.condition(seed, speech))

    def forward(
        self, noisy: Tensor, step: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor
    ) -> Tensor:
        return self.denoiser(noisy, step, self.terms(seed, speech, speaker))

    def bound(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> diffusion.Denoise:
        """The function that the samplers call, with the conditions embedded once."""
        return partial(self._denoise, self.terms(seed, speech, speaker))

    def _denoise(self, terms: Terms, noisy: Tensor, step: int) -> Tensor:
        return self.denoiser(noisy, torch.full((1,), step, device=noisy.device), terms).float()

    def as_teacher(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> diffusion.Denoise:
        """Like `bound`, with the two passes of guidance that a student learns to do in one."""
        if not self.guided:
            return self.bound(seed, speech, speaker)
        terms = self.terms(seed, speech, speaker)  # Only the speaker differs between the passes.
        return lambda noisy, step: diffusion.guided(
            lambda who: self._denoise(terms._replace(speaker=self.speaker_term(who)), noisy, step),
            speaker,
        )

    def sample(
        self, noise: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor, steps: Sequence[int]
    ) -> Tensor:
        """New tokens, by DDIM."""
        return self.to_tokens(seed, diffusion.ddim(self.bound(seed, speech, speaker), noise, steps))


class TeacherStep(nn.Module):
    """The clean motion, and after it on the same axis the tokens that it stands for."""

    def __init__(self, model: ClipModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, noisy: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor, step: Tensor
    ) -> Tensor:
        clean = self.model(noisy, step, seed, speech, speaker)
        return torch.cat([clean, self.model.to_tokens(seed, clean)], 1)
