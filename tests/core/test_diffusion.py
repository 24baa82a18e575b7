import numpy as np
import pytest

from cospeech.model import diffusion

MEAN, STD = 0.7, 0.5


def ideal_denoiser(noisy, step):
    """The exact posterior mean, where the data are Gaussian."""
    signal = diffusion.ALPHAS_CUMPROD[step]
    gain = signal**0.5 * STD**2 / (signal * STD**2 + 1 - signal)
    return MEAN + gain * (noisy - signal**0.5 * MEAN)


@pytest.mark.parametrize("name", ["ddim", "ddpm"])
def test_samplers_recover_a_known_distribution(name):
    rng = np.random.default_rng(0)
    extra = [lambda: rng.standard_normal(20000)] if name == "ddpm" else []
    sampler, steps = getattr(diffusion, name), diffusion.spaced_steps(1000)
    samples = sampler(ideal_denoiser, rng.standard_normal(20000), steps, *extra)
    assert steps == list(range(999, -1, -1))
    assert (samples.mean(), samples.std()) == pytest.approx((MEAN, STD), abs=0.015)


def test_guidance_interpolates_and_extrapolates():
    speakers = np.array([[1, -1], [1, -0.5], [1, 0], [1, 1]], np.float32)
    guided = diffusion.guided(lambda speaker: 10 + 4 * speaker.sum(1)[:, None, None], speakers)
    assert guided.ravel().tolist() == [10, 12, 14, 18]


def test_the_schedule_is_the_authors(shared):
    reference = np.load(shared / "reference" / "denoiser.npz")
    assert np.allclose(
        diffusion.ALPHAS_CUMPROD[:-1], reference["alphas_cumprod"], rtol=1e-6, atol=0
    )
    variances = [diffusion.posterior_variance(step, step - 1) for step in range(1, 1000)]
    assert np.allclose(np.log(variances), reference["posterior_log_variance"][1:], atol=1e-4)
