"""A layout that is made for streaming."""

import torch
from torch import Tensor, nn

from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.model.denoiser import Denoiser, Widths
from cospeech_training.recipe import Sizes


class AnchoredModel(ClipModel):
    """Only new tokens take positions, so a live step is a few positions long.

    The seed and its speech are packed into one vector that every position sees. Motion is diffused
    as its distance from the seed's last pose, scaled up near the seam, where errors show as jitter.
    """

    seed_tokens = SEED_FRAMES // TOKEN_FRAMES

    def __init__(self, sizes: Sizes, motion: int, speech: int, speaker: int) -> None:
        super().__init__()
        self.modes = ["window", "live"]
        history = (self.seed_tokens - 1) * speech // TOKEN_FRAMES + speech
        widths = Widths(motion, self.seed_tokens * motion + history, speech + 2, speaker)
        self.denoiser = Denoiser(sizes, widths)
        # A beat must cancel the seed's momentum, which is a product; sums are slow to learn one.
        self.gate = nn.Linear(speech + 2, sizes.condition_width)

    @staticmethod
    def _envelopes(tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For each new token, (tokens, 1): the last pose's share, and the scale of the rest.

        The share starts below 1, so a stream that strays is drawn back towards rest.
        """
        ahead = torch.arange(tokens.shape[1], device=tokens.device)[:, None]
        return 0.92 * (-ahead / 8).exp(), 1 - 0.75 * (-ahead / 3).exp()

    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        from_speech, from_seed = self._embedded(seed, speech)
        return from_speech + from_seed

    def _embedded(self, seed: Tensor, speech: Tensor) -> tuple[Tensor, Tensor]:
        """The new speech and the past, each (batch, new tokens, condition width)."""
        last = self.seed_tokens - 1
        older = speech[:, :last].unflatten(-1, (TOKEN_FRAMES, -1)).mean(2) / 2
        new = speech[:, last + 1 :]
        velocities = 3 * (seed[:, 1:] - seed[:, :-1])
        packed = [3 * seed[:, -1], velocities.flatten(1), older.flatten(1), speech[:, last]]
        envelopes = 2 * torch.cat(self._envelopes(new), -1).expand(new.shape[0], -1, -1)
        new = torch.cat([new, envelopes], -1)
        from_seed = self.denoiser.embed_seed(torch.cat(packed, 1))[:, None]
        return self.denoiser.embed_speech(new), from_seed * (1 + self.gate(new))

    def _anchor(self, seed: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        share, scale = self._envelopes(tokens)
        return share * (1.6 * seed[:, -1:] - 0.6 * seed[:, -2:-1]), scale

    def to_clean(self, seed: Tensor, tokens: Tensor) -> Tensor:
        anchor, scale = self._anchor(seed, tokens)
        return (tokens - anchor) / scale

    def to_tokens(self, seed: Tensor, clean: Tensor) -> Tensor:
        anchor, scale = self._anchor(seed, clean)
        return anchor + scale * clean
