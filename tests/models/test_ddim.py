from math import sqrt

import pytest
import torch

from models.settings import SamplingSettings
from models.video_diffusion.ddim import noise_levels, sample_ddim
from models.video_diffusion.schedule import SIGNAL_VARIANCE, add_noise, velocity
from tests.models.samples import seeded


def test_the_published_levels():
    assert noise_levels(SamplingSettings()) == list(range(999, 0, -40))
    assert noise_levels(SamplingSettings(50, spacing="leading")) == list(range(981, 0, -20))


@pytest.mark.parametrize("spacing", ["trailing", "leading"])
@pytest.mark.parametrize("steps", [1, 3, 7, 30, 333, 999])
def test_any_number_of_steps_gives_as_many_falling_levels(steps, spacing):
    levels = noise_levels(SamplingSettings(steps, spacing=spacing))
    assert len(levels) == steps
    assert levels == sorted(set(levels) & set(range(1000)), reverse=True)


@pytest.mark.parametrize("prediction", ["noise", "velocity"])
@pytest.mark.parametrize("eta", [0.0, 1.0])
def test_the_exact_denoiser_of_a_gaussian_gives_that_gaussian(prediction, eta):
    mean, deviation = 0.3, 0.7

    def predict(noisy, level):
        signal = SIGNAL_VARIANCE[level].item()
        residual = (noisy - sqrt(signal) * mean) / (signal * deviation**2 + 1 - signal)
        clean, noise = mean + sqrt(signal) * deviation**2 * residual, sqrt(1 - signal) * residual
        levels = torch.tensor([level])
        assert torch.allclose(add_noise(clean, noise, levels), noisy, atol=1e-5)
        return noise if prediction == "noise" else velocity(clean, noise, levels)

    sampling = SamplingSettings(250, eta=eta)
    latents = sample_ddim(predict, prediction, (1, 4, 4, 20, 20), sampling, seeded(), "cpu")
    assert latents.mean() == pytest.approx(mean, abs=0.04)
    assert latents.std() == pytest.approx(deviation, abs=0.03)
