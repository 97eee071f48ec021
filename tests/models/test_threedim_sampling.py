"""3DiM's sampler, with the network replaced by denoisers that are known exactly."""

from collections import Counter

import numpy as np
import pytest
import torch

from clipset.cameras import pinhole, rigid
from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from models.batch import Batch, Cameras, Views
from models.threedim.diffusion import cosine_log_snr, sample_ancestrally, scales
from models.threedim.model import ThreeDim
from models.threedim.presets import MINIATURE
from models.threedim.settings import ThreeDimSampling
from tests.models.samples import seeded

SIZE = MINIATURE.frame_size


def sampled(denoise, shape, steps=256):
    schedule = cosine_log_snr(torch.arange(steps, 0, -1) / steps)
    return sample_ancestrally(denoise, shape, schedule, seeded(), torch.device("cpu"))


def grey_views(places, greys):
    """Flat images, from cameras that stand along the x axis."""
    poses = rigid(np.eye(3), -np.outer(places, [1, 0, 0]))
    cameras = Cameras(poses[None], pinhole(np.ones((1, len(places))), 1.0))
    frames = torch.tensor(greys, dtype=torch.uint8).view(1, -1, 1, 1, 1)
    return Views(cameras, frames.expand(-1, -1, SIZE, SIZE, 3))


class Exact(ThreeDim):
    """Predicts the noise of pixels that are Gaussian about `mean(condition, travel, hidden)`."""

    def __init__(self, mean, deviation=0.0):
        super().__init__(MINIATURE)
        self.mean, self.deviation = mean, deviation

    def predict(self, noisy, log_snr, condition, rays, hidden):
        travel = TYPICAL_MEDIAN_DEPTH * rays[:, 1, :1, :1, :1]
        mean = self.mean(condition, travel, hidden.view(-1, 1, 1, 1))
        signal, noise = scales(log_snr)
        return noise * (noisy - signal * mean) / ((signal * self.deviation) ** 2 + noise**2)


@pytest.mark.parametrize("shift", [0, -1])
def test_the_schedule_is_the_cosine_one_between_its_ends(shift):
    times = torch.tensor([0, 0.25, 0.5, 0.75, 1])
    middle = shift - 2 * torch.tan(times[1:-1] * torch.pi / 2).log()
    assert cosine_log_snr(times, shift).tolist() == pytest.approx(
        [20, *middle.tolist(), -20], abs=1e-3
    )


def test_a_correlated_gaussian_is_reproduced():
    mean = torch.tensor([0.3, -0.2, 0.0])
    covariance = torch.tensor([[0.25, 0.15, 0.0], [0.15, 0.16, -0.05], [0.0, -0.05, 0.09]])

    def denoise(noisy, log_snr):
        signal, noise = scales(log_snr[0])
        spread = signal.item() ** 2 * covariance + noise.item() ** 2 * torch.eye(3)
        return mean + signal * (noisy - signal * mean) @ torch.linalg.solve(spread, covariance)

    pixels = sampled(denoise, (1, 150, 150, 3)).view(-1, 3)
    torch.testing.assert_close(pixels.mean(dim=0), mean, rtol=0, atol=0.01)
    torch.testing.assert_close(pixels.T.cov(), covariance, rtol=0.04, atol=0.004)


def test_two_values_come_in_their_shares_and_without_noise():
    def denoise(noisy, log_snr):
        signal, noise = scales(log_snr)
        return torch.sigmoid(np.log(0.8 / 0.2) + signal * noisy / noise**2) - 0.5

    pixels = sampled(denoise, (1, 64, 64, 3))
    assert set(pixels.unique().tolist()) == {-0.5, 0.5}
    assert (pixels > 0).float().mean() == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize(("guidance", "grey"), [(1, 140), (3, 165)])
def test_guidance_carries_the_mean_away_from_the_unconditional_one(guidance, grey):
    model = Exact(lambda condition, _, hidden: condition * ~hidden, deviation=0.1)
    batch = Batch(grey_views([0, 1], [140]), torch.ones(1))
    frames = model.sample(batch, seeded(), ThreeDimSampling(guidance=guidance)).float()
    assert (frames[0, 0] == 140).all()
    assert frames[0, 1].mean() == pytest.approx(grey, abs=1.5)
    assert frames[0, 1].std() == pytest.approx(12.75, rel=0.12)


@pytest.mark.parametrize(
    ("options", "places_read"),
    [
        ({}, [{-1, 0}, {-1, 0, 1}, {-1, 0, 1, 2}]),
        ({"conditioning": "fixed"}, [{0}, {0}, {0}]),
        ({"last_views": 1}, [{0}, {1}, {2}]),
        ({"last_views": 3}, [{-1, 0}, {-1, 0, 1}, {0, 1, 2}]),
    ],
)
def test_each_step_draws_a_view_with_its_camera(options, places_read):
    """In this scene a view's grey is 100, and 20 more for each unit of travel."""
    read = []

    def mean(condition, travel, _):
        read.append(round(((condition.mean().item() + 1) * 127.5 - 100) / 20))
        return condition + travel * 20 / 127.5

    batch = Batch(grey_views([0, 1, 2, 3], [100]), torch.ones(1), grey_views([-1], [80]))
    sampling = ThreeDimSampling(steps=96, guidance=1, **options)
    frames = Exact(mean).sample(batch, [seeded()], sampling)
    assert [view.unique().tolist() for view in frames[0]] == [[100], [120], [140], [160]]
    for draws, places in zip(np.reshape(read, (3, 96)), places_read, strict=True):
        assert Counter(draws) == pytest.approx(dict.fromkeys(places, 96 / len(places)), abs=12)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 0}, "steps: expected at least 1"),
        ({"last_views": 0}, "last_views: expected at least 1"),
        ({"last_views": 2, "conditioning": "fixed"}, "reads the reference alone"),
        ({"guidance": np.nan}, "finite"),
    ],
)
def test_bad_sampling_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        ThreeDimSampling(**options)
