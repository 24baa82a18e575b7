"""Distances between sets of motion: FGD, diversity, and the nearest training clip."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.humanoid import joints_named
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_training.data.prepared import Prepared

_UPPER_BODY = joints_named("head", "Arm", "Hand")
_EVERY = 3  # frames; clips are compared at 10 poses a second
_LATENT = 32


def _places(motion: Motion) -> np.ndarray:
    """(frames, joints * 3) centimetres from the hips."""
    positions = motion.positions()
    return 100 * (positions[:, _UPPER_BODY] - positions[:, :1]).reshape(len(motion), -1)


def _clips(motions: Sequence[Motion], seconds: int = 1, stride: int = 1) -> np.ndarray:
    poses = seconds * FPS // _EVERY
    windows = [
        sliding_window_view(_places(motion[::_EVERY]), poses, axis=0)[::stride]
        for motion in motions
        if len(motion) >= seconds * FPS
    ]
    return np.concatenate([window.reshape(len(window), -1) for window in windows])


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Between Gaussians fitted to two sets of rows."""
    first, second = np.cov(a, rowvar=False), np.cov(b, rowvar=False)
    shared = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0)).sum()
    return float(((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(first + second) - 2 * shared)


class Fgd:
    """Frechet gesture distance (Yoon et al. 2020), with an autoencoder trained on `real`."""

    def __init__(self, real: Sequence[Motion], steps: int = 600) -> None:
        self._real = real
        clips = torch.from_numpy(_clips(real))
        self._mean, self._scale = clips.mean(0), (clips - clips.mean(0)).std()
        clips = (clips - self._mean) / self._scale
        with torch.random.fork_rng():
            torch.manual_seed(0)
            width = clips.shape[1]
            self._encoder = nn.Sequential(nn.Linear(width, 128), nn.GELU(), nn.Linear(128, _LATENT))
            decoder = nn.Sequential(nn.Linear(_LATENT, 128), nn.GELU(), nn.Linear(128, width))
            whole = nn.Sequential(self._encoder, decoder)
            optimiser = torch.optim.AdamW(whole.parameters(), 2e-3)
            for _ in range(steps):
                batch = clips[torch.randint(len(clips), (128,))]
                optimiser.zero_grad()
                nn.functional.mse_loss(whole(batch), batch).backward()
                optimiser.step()

    @torch.no_grad()
    def _features(self, motions: Sequence[Motion]) -> np.ndarray:
        return self._encoder((torch.from_numpy(_clips(motions)) - self._mean) / self._scale).numpy()

    def of(self, motions: Sequence[Motion]) -> dict[str, float]:
        raw = (np.concatenate([_places(m) for m in group]) for group in (motions, self._real))
        return {
            "FGD, feature space": frechet_distance(*map(self._features, (motions, self._real))),
            "FGD, raw data": frechet_distance(*raw),
        }


def _joint_distance(squared: np.ndarray, values: int) -> np.ndarray:
    """The RMS distance of a joint, from a sum of squares over that many coordinates."""
    return np.sqrt(3 * squared.clip(0) / values)


def diversity(motions: Sequence[Motion]) -> float:
    """Centimetres between one-second clips drawn at random."""
    clips = _clips(motions)
    first, second = clips[np.random.default_rng(0).integers(len(clips), size=(2, 2000))]
    return float(_joint_distance(((first - second) ** 2).sum(1), clips.shape[1]).mean())


def spread_over_seeds(motions: Sequence[Motion]) -> float:
    """Centimetres between motions for the same speech."""
    pairs = combinations(map(_places, motions), 2)
    return float(np.mean([_joint_distance(((a - b) ** 2).sum(), a.size) for a, b in pairs]))


def nearest_training_clip(motions: Sequence[Motion], data: Prepared) -> float:
    """Centimetres from each two-second clip to the nearest in the data; the median."""
    clips = _clips(motions, 2, stride=10)
    nearest = np.full(len(clips), np.inf)
    lead = SEED_FRAMES // data.codec.token_frames
    for take in np.split(data.tokens, data.bounds[1:-1]):
        frames = (len(take) - lead) * data.codec.token_frames
        known = _clips([data.codec.decode(take.astype(np.float32), 0, frames)], 2)
        squared = (clips**2).sum(1)[:, None] + (known**2).sum(1) - 2 * clips @ known.T
        nearest = np.minimum(nearest, squared.min(1))
    return float(np.median(_joint_distance(nearest, clips.shape[1])))
