"""The DiffuseStyleGesture+ denoiser (Yang et al. 2023), as the authors' released code computes it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Sizes:
    width: int
    layers: int
    heads: int
    feed_forward: int
    condition_width: int
    local_heads: int
    local_block: int  # positions; each sees its own block so far, and the one before
    dropout: float


@dataclass(frozen=True)
class Widths:
    """Values a position in each input."""

    motion: int
    seed: int
    speech: int
    speaker: int


def _angles(positions: Tensor, pairs: int) -> Tensor:
    return positions[:, None].float() * 10000 ** -(torch.arange(pairs).to(positions.device) / pairs)


def _rotary(heads: Tensor) -> Tensor:
    """Turn (batch, positions, heads, channels) by position; channel k pairs with k + half."""
    positions = torch.arange(heads.shape[1], device=heads.device)
    angles = _angles(positions, heads.shape[-1] // 2)[:, None]
    first, second = heads.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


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

    def speaker_term(self, speaker: Tensor) -> Tensor:
        """(batch, width). A row of zeros means no speaker, and gives zeros."""
        return self.embed_speaker(speaker) * (speaker.abs().sum(-1, keepdim=True) > 0)

    def condition_term(self, condition: Tensor) -> Tensor:
        """The share of `fuse` that embedded seed and speech have. It is the same at every step."""
        weight = self.fuse.weight[:, 2 * self.sizes.width :]
        return functional.linear(condition, weight, self.fuse.bias)

    def encoder_input(self, noisy: Tensor, step: Tensor, speaker: Tensor, fixed: Tensor) -> Tensor:
        """(batch, 1 + positions, width). `speaker` and `fixed` are the two terms above."""
        sizes = self.sizes
        angles = _angles(step, sizes.width // 2)
        style = speaker + self.embed_step(torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        style = style[:, None]
        from_style, from_motion, _ = self.fuse.weight.split(
            [sizes.width, sizes.width, sizes.condition_width], 1
        )
        # Two linear layers in a row fold into one; export stores only the product.
        folded = from_motion @ self.embed_motion.weight, from_motion @ self.embed_motion.bias
        fused = functional.linear(noisy, *folded) + functional.linear(style, from_style) + fixed

        heads = _rotary(fused.unflatten(-1, (sizes.local_heads, -1)))
        at = torch.arange(noisy.shape[1], device=noisy.device)
        first_seen = (at // sizes.local_block - 1) * sizes.local_block
        unseen = (at > at[:, None]) | (at < first_seen[:, None])
        local = _attend(heads, heads, heads, -1e4 * unseen)
        tokens = torch.cat([style.unflatten(-1, (sizes.local_heads, -1)), local], 1)
        return _rotary(tokens).flatten(2)

    def forward(self, noisy: Tensor, step: Tensor, speaker: Tensor, fixed: Tensor) -> Tensor:
        """The clean motion, (batch, positions, motion values)."""
        hidden = self.encoder_input(noisy, step, speaker, fixed)
        for layer in self.layers:
            hidden = layer(hidden)
        return self.to_motion(hidden[:, 1:])
