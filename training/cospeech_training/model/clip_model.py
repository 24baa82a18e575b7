"""How a clip's seed, speech and motion are laid before the denoiser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cospeech.model import diffusion
from cospeech.model.inputs import SEED_TOKENS
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech_training.model.denoiser import Denoiser, Sizes, Widths


class ClipModel(nn.Module, ABC):
    """seed: (batch, seed tokens, values). speech: (batch, seed and new tokens, values)."""

    denoiser: Denoiser

    @abstractmethod
    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        """The embedded seed and speech, (batch, positions, condition width)."""

    @abstractmethod
    def to_clean(self, seed: Tensor, tokens: Tensor) -> Tensor:
        """What diffusion works on, for the new tokens that follow `seed`."""

    @abstractmethod
    def to_tokens(self, seed: Tensor, clean: Tensor) -> Tensor:
        """The inverse of `to_clean`."""

    def terms(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> tuple[Tensor, Tensor]:
        fixed = self.denoiser.condition_term(self.condition(seed, speech))
        return self.denoiser.speaker_term(speaker), fixed

    def forward(
        self, noisy: Tensor, step: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor
    ) -> Tensor:
        return self.denoiser(noisy, step, *self.terms(seed, speech, speaker))

    def bound(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> diffusion.Denoise:
        """The function that the samplers call, with the conditions embedded once."""
        terms = self.terms(seed, speech, speaker)
        return lambda noisy, step: self.denoiser(
            noisy, torch.full((1,), step, device=noisy.device), *terms
        ).float()

    def sample(
        self, noise: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor, steps: Sequence[int]
    ) -> Tensor:
        """New tokens, by DDIM."""
        return self.to_tokens(seed, diffusion.ddim(self.bound(seed, speech, speaker), noise, steps))


class AnchoredModel(ClipModel):
    """The starter's layout, made for streaming.

    Only new tokens take positions, so a live step is a few positions long: the seed and its speech
    are packed into one vector that every position sees. Motion is diffused as its distance from
    the seed's last pose, scaled up near the seam, where small errors would show as jitter.
    """

    def __init__(self, sizes: Sizes, motion: int, speech: int, speaker: int) -> None:
        super().__init__()
        history = (SEED_TOKENS - 1) * speech // TOKEN_FRAMES + speech
        widths = Widths(motion, SEED_TOKENS * motion + history, speech + 2, speaker)
        self.denoiser = Denoiser(sizes, widths)

    @staticmethod
    def _envelopes(tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For each new token, (tokens, 1): the last pose's share, and the scale of the rest."""
        ahead = torch.arange(tokens.shape[1], device=tokens.device)[:, None]
        return (-ahead / 8).exp(), 1 - 0.78 * (-ahead / 3).exp()

    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        older, last, new = speech[:, : SEED_TOKENS - 1], SEED_TOKENS - 1, speech[:, SEED_TOKENS:]
        velocities = 3 * (seed[:, 1:] - seed[:, :-1])
        older = older.unflatten(-1, (TOKEN_FRAMES, -1)).mean(2) / 2
        packed = [2 * seed[:, -1], velocities.flatten(1), older.flatten(1), speech[:, last]]
        envelopes = 2 * torch.cat(self._envelopes(new), -1).expand(new.shape[0], -1, -1)
        from_speech = self.denoiser.embed_speech(torch.cat([new, envelopes], -1))
        return from_speech + self.denoiser.embed_seed(torch.cat(packed, 1))[:, None]

    def _anchor(self, seed: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        share, scale = self._envelopes(tokens)
        return share * (1.5 * seed[:, -1:] - 0.5 * seed[:, -2:-1]), scale

    def to_clean(self, seed: Tensor, tokens: Tensor) -> Tensor:
        anchor, scale = self._anchor(seed, tokens)
        return (tokens - anchor) / scale

    def to_tokens(self, seed: Tensor, clean: Tensor) -> Tensor:
        anchor, scale = self._anchor(seed, clean)
        return anchor + scale * clean
