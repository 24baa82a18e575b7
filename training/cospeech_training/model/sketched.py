"""The starter's layout: a plain network sketches the motion, and the denoiser corrects it.

Most of a gesture follows from the speech. The denoiser is slow to learn that for a whole window,
because it knows the order of its positions only through attention. The sketch is made once for all
of a sampler's steps, so the denoiser can be small.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cospeech.pose.spline import TOKEN_FRAMES
from cospeech.speech.hearing import WINDOW_FRAMES
from cospeech_training.model.anchored import AnchoredModel
from cospeech_training.model.denoiser import Terms
from cospeech_training.recipe import Sizes

_BLOCKS = 4
_FADES = (0.0, 0.45, 0.65, 0.85)  # the share of the past that each group of channels keeps a token


class SketchBlock(nn.Module):
    """A hidden layer for each token, whose result then fades over the following tokens."""

    fading: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.contract = nn.Linear(2 * width, width)
        at = torch.arange(WINDOW_FRAMES // TOKEN_FRAMES + 1)  # A run may start inside a token.
        age, fades = at[:, None] - at, torch.tensor(_FADES)[:, None, None]
        fading = (1 - fades) * fades ** age.clamp(min=0) * (age >= 0) * (age < 20)
        self.register_buffer("fading", fading, persistent=False)

    def forward(self, hidden: Tensor) -> Tensor:
        count = hidden.shape[1]
        groups = functional.gelu(self.expand(self.norm(hidden))).unflatten(-1, (len(_FADES), -1))
        faded = self.fading[:, :count, :count] @ groups.transpose(1, 2)
        return hidden + self.contract(faded.transpose(1, 2).flatten(2))


class SketchedModel(AnchoredModel):
    def __init__(self, sizes: Sizes, motion: int, speech: int, speaker: int) -> None:
        super().__init__(sizes, motion, speech, speaker)
        width = sizes.condition_width
        self.embed_style = nn.Linear(speaker, width)
        self.blocks = nn.Sequential(*(SketchBlock(width) for _ in range(_BLOCKS)))
        self.to_sketch = nn.Linear(width, motion)
        nn.init.zeros_(self.to_sketch.weight)
        nn.init.zeros_(self.denoiser.to_motion.weight)

    def terms(self, seed: Tensor, speech: Tensor, speaker: Tensor) -> Terms:
        from_speech, from_seed = self._embedded(seed, speech)
        seeds_share, _ = self._envelopes(from_seed)
        style = self.embed_style(speaker)[:, None]
        hidden = self.blocks(from_speech + seeds_share * from_seed + style)
        terms = self.denoiser.terms(self.speaker_term(speaker), hidden)
        return terms._replace(guess=self.to_sketch(hidden))
