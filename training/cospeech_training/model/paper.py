"""The paper's layout, and the two ablations of its Table 1."""

import torch
from torch import Tensor, nn

from cospeech.pose.encoding import SEED_FRAMES
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.model.denoiser import Denoiser, Widths
from cospeech_training.recipe import Sizes

_SEAM_FRAMES = 15


class PaperModel(ClipModel):
    """A position for each of 150 frames: the seed conditions the first 30, and speech the rest."""

    seed_tokens = noised_seed = SEED_FRAMES
    guided = True

    def __init__(self, sizes: Sizes, motion: int, speech: int, speaker: int) -> None:
        super().__init__()
        self.modes = ["window"]
        # It takes neither the mark of heard frames nor the intensity, which come last.
        self.denoiser = Denoiser(sizes, Widths(motion, motion, speech - 1, speaker - 1))

    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        new = self.denoiser.embed_speech(speech[:, SEED_FRAMES:, :-1])
        return torch.cat([self.denoiser.embed_seed(seed), new], 1)

    def speaker_term(self, speaker: Tensor) -> Tensor:
        return self.denoiser.speaker_term(speaker[:, :-1]) * (1 + speaker[:, -1:])

    def to_clean(self, seed: Tensor, tokens: Tensor) -> Tensor:
        return torch.cat([seed, tokens], 1)

    def to_tokens(self, seed: Tensor, clean: Tensor) -> Tensor:
        # The model redraws the seed a little off. That offset is faded out, or the seam would show.
        new, missed = clean[:, SEED_FRAMES:], seed[:, -1:] - clean[:, SEED_FRAMES - 1, None]
        left = (1 - torch.arange(new.shape[1], device=new.device)[:, None] / _SEAM_FRAMES).relu()
        return new + left * left * (3 - 2 * left) * missed


class SeedThroughout(PaperModel):
    """Table 1, last row: a summary of the seed is also given to every position."""

    def __init__(self, sizes: Sizes, motion: int, speech: int, speaker: int) -> None:
        super().__init__(sizes, motion, speech, speaker)
        self.summarise = nn.Linear(SEED_FRAMES * sizes.condition_width, sizes.condition_width)

    def _summary(self, seed: Tensor) -> Tensor:
        return self.summarise(self.denoiser.embed_seed(seed).flatten(1))[:, None]

    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        return super().condition(seed, speech) + self._summary(seed)


class BothThroughout(SeedThroughout):
    """Table 1, middle row, as in DiffuseStyleGesture: seed and speech both span the clip."""

    def condition(self, seed: Tensor, speech: Tensor) -> Tensor:
        return self.denoiser.embed_speech(speech[..., :-1]) + self._summary(seed)
