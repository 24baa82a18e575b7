"""Seeds as the model meets them at run time: imperfect, and of its own making."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cospeech_training.model.clip_model import ClipModel
from cospeech_training.recipe import Settings
from cospeech_training.train.batches import Clips


@torch.no_grad()
def run_time_seeds(
    model: ClipModel, clips: Clips, settings: Settings, steps: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Corrupted seeds, and the real new tokens bent to carry on from them."""
    rolled, seed_tokens = settings.rollout_tokens, model.seed_tokens
    seam = rolled + seed_tokens
    past, new = clips.tokens[:, :seam].clone(), clips.tokens[:, seam:]
    own = clips.chance[:, 2] < settings.rollout_share
    if rolled and own.any():
        conditions = past[own, :seed_tokens], clips.speech[own, :seam], clips.speaker[own]
        noise = clips.noise[own, : model.noised_seed + rolled]
        past[own, seed_tokens:] = model.sample(noise, *conditions, steps)
    # Jitter, and a drift of the whole seed.
    corruption = clips.jitter[:, :seam] / 2 + 3 * clips.jitter[:, -1:]
    past += settings.seed_noise * clips.chance[:, 1, None, None] ** 2 * corruption
    strayed = past[:, -1:] - clips.tokens[:, seam - 1 : seam]
    ahead = torch.arange(1, new.shape[1] + 1, device=new.device)[:, None]
    return past[:, rolled:], new + strayed * (-((ahead / 4) ** 1.5)).exp()
