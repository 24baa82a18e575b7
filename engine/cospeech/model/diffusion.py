"""The noise schedule and the samplers. They take NumPy arrays and PyTorch tensors alike."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

STEPS = 1000
CLEAN = -1  # the step after 0, with no noise left

Array = Any  # np.ndarray or torch.Tensor; the engine cannot import torch to say so
Denoise = Callable[[Array, int], Array]  # noisy motion and its step -> clean motion


def _cosine_schedule() -> np.ndarray:
    """Nichol and Dhariwal 2021. One more entry, 1, stands at the index CLEAN."""
    signal = np.cos((np.arange(STEPS + 1) / STEPS + 0.008) / 1.008 * np.pi / 2) ** 2
    betas = np.minimum(1 - signal[1:] / signal[:-1], 0.999)
    return np.append(np.cumprod(1 - betas), 1.0)


ALPHAS_CUMPROD = _cosine_schedule()


def spaced_steps(count: int, first: int = STEPS - 1, stop: int = CLEAN) -> list[int]:
    """`count` evenly spaced steps, from `first` down to just short of `stop`."""
    return np.linspace(first, stop, count, endpoint=False).round().astype(int).tolist()


def posterior_variance(step: int, next_step: int) -> float:
    now, then = ALPHAS_CUMPROD[step], ALPHAS_CUMPROD[next_step]
    return float((1 - then) / (1 - now) * (1 - now / then))


def step_weights(step: int, next_step: int, variance: float = 0.0) -> tuple[float, float]:
    """The shares of the noisy and the clean motion in the next noisy motion."""
    now, then = ALPHAS_CUMPROD[step], ALPHAS_CUMPROD[next_step]
    noisy_share = math.sqrt(max(1 - then - variance, 0) / (1 - now))
    return noisy_share, math.sqrt(then) - noisy_share * math.sqrt(now)


def ddim(denoise: Denoise, noisy: Array, steps: Sequence[int], stop: int = CLEAN) -> Array:
    """Song et al. 2021, with no added noise."""
    for step, next_step in pairwise([*steps, stop]):
        noisy_share, clean_share = step_weights(step, next_step)
        noisy = noisy_share * noisy + clean_share * denoise(noisy, step)
    return noisy


def ddpm(denoise: Denoise, noisy: Array, steps: Sequence[int], draw: Callable[[], Array]) -> Array:
    """Ho et al. 2020, with the posterior variance. `draw` gives fresh noise."""
    for step, next_step in pairwise([*steps, CLEAN]):
        variance = posterior_variance(step, next_step)
        noisy_share, clean_share = step_weights(step, next_step, variance)
        noisy = noisy_share * noisy + clean_share * denoise(noisy, step) + variance**0.5 * draw()
    return noisy


def guided(predict: Callable[[Array], Array], speaker: Array) -> Array:
    """Classifier-free guidance (Ho and Salimans 2022), with the speaker's intensity as its scale.

    0 gives no speaker's style, 1 the speaker's, and more exaggerates it.
    """
    extra = speaker[:, -1:, None]
    plain = speaker * 1
    plain[:, -1] = 0
    styled = predict(plain)
    return styled + extra * (styled - predict(speaker * 0)) if extra.any() else styled
