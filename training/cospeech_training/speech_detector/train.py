"""Fit the detector's network to scenes."""

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils import parametrize
from tqdm import trange

from cospeech_training.speech_detector.network import IgnoringGain, Network, start
from cospeech_training.speech_detector.scenes import (
    Clips,
    draw_scenes,
    targets,
    through_microphones,
)
from cospeech_training.train.muon import Muon

_BATCH = 32  # scenes
_FRESH = 16  # of which this many are newly mixed; the rest come from the latest `_KEPT`
_KEPT = 4000
_RATE = 6e-3
_SETTLING = 14  # frames at a scene's start in which speech carried over may still be heard
_FALSE_START_WEIGHT = 0.1


def train(clips: Clips, steps: int, rng: np.random.Generator) -> Network:
    torch.manual_seed(int(rng.integers(2**31)))
    network = Network()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]  # It is faster.
    parametrize.register_parametrization(network.harmonics, "weight", IgnoringGain())
    # Muon takes matrices, so it is given flat views of the convolutions' weights.
    weighty = [p for p in network.parameters() if p.ndim > 1 and len(p) > 1]
    matrices = [p.detach().movedim(1, -1).view(len(p), -1) for p in weighty]
    others = [p for p in network.parameters() if p.ndim == 1 or len(p) == 1]
    optimisers = [Muon(matrices, _RATE, 0.05), torch.optim.AdamW(others, _RATE, (0.9, 0.98))]
    kept: list[tuple[np.ndarray, np.ndarray]] = []
    (past, memory), was_speech = start(_BATCH), np.zeros(_BATCH, bool)
    for step in (progress := trange(steps, desc="steps")):
        fresh = list(zip(*draw_scenes(clips, _FRESH, rng), strict=True))
        kept = kept[-_KEPT:] + fresh
        scenes = fresh + [kept[n] for n in rng.integers(len(kept), size=_BATCH - _FRESH)]
        bands, audible = map(np.array, zip(*scenes, strict=True))
        speech, weights = targets(audible)
        # Most scenes begin in the state that another ended in, as in a stream that runs for hours.
        carried = rng.random(_BATCH) < 0.6
        weights[:, :_SETTLING] *= speech[:, :_SETTLING] | ~(carried & was_speech)[:, None]
        was_speech = audible[:, -_SETTLING:].max(1)
        kept_state = torch.from_numpy(carried[:, None])
        past, memory = past * kept_state[:, None, None], memory.detach() * kept_state
        heard = torch.from_numpy(through_microphones(bands, rng))[:, None]
        scores, past, memory = network(heard, past, memory)
        loss = _loss(scores[..., 0].T, torch.from_numpy(speech), torch.from_numpy(weights))
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for matrix, parameter in zip(matrices, weighty, strict=True):
            assert parameter.grad is not None
            matrix.grad = parameter.grad.movedim(1, -1).reshape(matrix.shape)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min(
                (step + 1) / 30, 1, 1.5 * (1 - step / steps)
            )
            optimiser.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    parametrize.remove_parametrizations(network.harmonics, "weight")
    return network.eval()


def _loss(scores: torch.Tensor, speech: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, plus each scene's worst false alarm: one wrong frame can start a gesture."""
    errors = weights * functional.softplus(torch.where(speech, -scores, scores))
    return errors.mean() + _FALSE_START_WEIGHT * (errors * ~speech).amax(1).mean()
