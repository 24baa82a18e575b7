"""The DiffuseStyleGesture+ denoiser (Yang et al. 2023), as its authors' code computes it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cospeech_training.recipe import Sizes

_MOST_POSITIONS = 160


@dataclass(frozen=True)
class Widths:
    """Values a position in each input."""

    motion: int
    seed: int
    speech: int
    speaker: int


class Terms(NamedTuple):
    """What stays the same at every step of a sampler."""

    speaker: Tensor  # (batch, width)
    condition: Tensor  # (batch, positions, width): its share of `fuse`
    motion_weight: Tensor  # `embed_motion` and its share of `fuse`, folded into one layer
    guess: Tensor | None = None  # a layout's own estimate of the motion, which is then corrected


def _angles(positions: Tensor, pairs: int) -> Tensor:
    return positions[:, None].float() * 10000 ** -(
        torch.arange(pairs, device=positions.device) / pairs
    )


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """All (batch, positions, heads, channels). Plain products beat fused kernels at these sizes."""
    scores = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) * query.shape[-1] ** -0.5
    weights = (scores if bias is None else scores + bias).softmax(-1)
    return (weights @ value.transpose(1, 2)).transpose(1, 2)


class EncoderLayer(nn.Module):
    """Post-norm, with exact GELU."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.heads = sizes.heads
        self.attention_in = nn.Linear(sizes.width, 3 * sizes.width)
        self.attention_out = nn.Linear(sizes.width, sizes.width)
        self.attention_norm = nn.LayerNorm(sizes.width)
        self.expand = nn.Linear(sizes.width, sizes.feed_forward)
        self.contract = nn.Linear(sizes.feed_forward, sizes.width)
        self.output_norm = nn.LayerNorm(sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)

    def forward(self, hidden: Tensor) -> Tensor:
        heads = self.attention_in(hidden).unflatten(-1, (3 * self.heads, -1))
        attended = self.attention_out(_attend(*heads.chunk(3, 2)).flatten(2))
        hidden = self.attention_norm(hidden + self.dropout(attended))
        expanded = self.dropout(functional.gelu(self.expand(hidden)))
        return self.output_norm(hidden + self.dropout(self.contract(expanded)))


class Denoiser(nn.Module):
    cos: Tensor
    sin: Tensor
    local_bias: Tensor

    def __init__(self, sizes: Sizes, widths: Widths) -> None:
        super().__init__()
        self.sizes = sizes
        width = sizes.width
        self.embed_step = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.embed_speaker = nn.Linear(widths.speaker, width)
        self.embed_seed = nn.Linear(widths.seed, sizes.condition_width)
        self.embed_speech = nn.Linear(widths.speech, sizes.condition_width)
        self.embed_motion = nn.Linear(widths.motion, width)
        self.fuse = nn.Linear(2 * width + sizes.condition_width, width)
        self.layers = nn.ModuleList(EncoderLayer(sizes) for _ in range(sizes.layers))
        self.to_motion = nn.Linear(width, widths.motion)

        at = torch.arange(_MOST_POSITIONS)
        angles = _angles(at, width // sizes.local_heads // 2)[:, None]
        first_seen = (at // sizes.local_block - 1) * sizes.local_block
        tables = {
            "cos": torch.cat([angles.cos(), angles.cos()], -1),
            "sin": torch.cat([-angles.sin(), angles.sin()], -1),
            "local_bias": -3e4 * ((at > at[:, None]) | (at < first_seen[:, None])),  # fits float16
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def speaker_term(self, speaker: Tensor) -> Tensor:
        """(batch, width). A row of zeros means no speaker, and gives zeros."""
        return self.embed_speaker(speaker) * (speaker.abs().sum(-1, keepdim=True) > 0)

    def terms(self, speaker_term: Tensor, condition: Tensor) -> Terms:
        """`condition` is the embedded seed and speech."""
        _, from_motion, from_condition = self._fuse_shares()
        bias = self.fuse.bias + from_motion @ self.embed_motion.bias
        fused = functional.linear(condition, from_condition, bias)
        return Terms(speaker_term, fused, from_motion @ self.embed_motion.weight)

    def _fuse_shares(self) -> tuple[Tensor, ...]:
        """Its weight's columns for the style, the motion and the condition."""
        width, weight = self.sizes.width, self.fuse.weight
        return weight[:, :width], weight[:, width : 2 * width], weight[:, 2 * width :]

    def _rotary(self, heads: Tensor) -> Tensor:
        """Turn (batch, positions, heads, channels) by position; channel k pairs with k + half."""
        first, second = heads.chunk(2, -1)
        count = heads.shape[1]
        return heads * self.cos[:count] + torch.cat([second, first], -1) * self.sin[:count]

    def encoder_input(self, noisy: Tensor, step: Tensor, terms: Terms) -> Tensor:
        """(batch, 1 + positions, width)"""
        angles = _angles(step, self.sizes.width // 2)
        code = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        style = (terms.speaker + self.embed_step(code))[:, None]
        fused = functional.linear(noisy, terms.motion_weight) + terms.condition
        fused = fused + functional.linear(style, self._fuse_shares()[0])

        split, count = (self.sizes.local_heads, -1), noisy.shape[1]
        heads = self._rotary(fused.unflatten(-1, split))
        local = _attend(heads, heads, heads, self.local_bias[:count, :count])
        return self._rotary(torch.cat([style.unflatten(-1, split), local], 1)).flatten(2)

    def forward(self, noisy: Tensor, step: Tensor, terms: Terms) -> Tensor:
        """The clean motion, (batch, positions, motion values)."""
        hidden = self.encoder_input(noisy, step, terms)
        for layer in self.layers:
            hidden = layer(hidden)
        motion = self.to_motion(hidden[:, 1:])
        return motion if terms.guess is None else motion + terms.guess
