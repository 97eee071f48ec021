"""Moving pixels stay out of every 3D cache."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from models.cache3d.gaussians import Gaussians
from models.cache3d.lifting import lift
from models.cache3d.predicted_gaussians import PredictedGaussians
from tests.models.scenes import FROM_DEPTH, filled, render, room, views_of

PINK = (255, 0, 255)


class Truth:
    """In place of MVSplat, a Gaussian for each pixel at its true depth."""

    def __init__(self, views):
        self.parts = [vars(lift(view, view.depth)) for view in views.separate()]

    def predict(self, *_):
        return Gaussians(**{n: torch.cat([p[n] for p in self.parts]) for n in self.parts[0]})


@pytest.mark.parametrize("representation", [*FROM_DEPTH, "predicted"])
def test_a_mover_is_left_out_and_another_view_shows_what_it_hid(representation):
    tour, is_moving = room(), np.zeros((2, 72, 96), bool)
    is_moving[0, 24:48, 36:60] = True
    frames = np.where(is_moving[..., None], np.uint8(PINK), tour.frames[:2])
    views = views_of(tour, [0, 1], frames=frames)

    def pink_pixels(views):
        if representation == "predicted":
            (cache := PredictedGaussians(Truth(views))).update(replace(views, depth=None))
        else:
            cache = filled(representation, views)
        drawn, masks = (each[0, 26:46, 38:58] for each in render(cache, tour, [0]))
        assert masks.float().mean() > 0.9
        return (drawn[..., ::2].amin(-1) - drawn[..., 1] > 0.2).float().mean()

    assert pink_pixels(views) > 0.1
    assert pink_pixels(replace(views, is_moving=is_moving[:, ::2, ::2])) == 0
