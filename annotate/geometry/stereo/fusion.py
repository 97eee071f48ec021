"""Making the depth maps of several frames agree."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from annotate.geometry.reprojection import Map, carry, relative_gap
from annotate.geometry.stereo.views import Views

# Two depths within this share of each other are taken for the same surface.
SAME_SURFACE = 0.05


@dataclass(frozen=True)
class Surface:
    """What one frame sees. Both maps are 0 where nothing is known."""

    frame: int
    inverse_depth: Map
    confidence: Map

    def seen_from(self, frame: int, views: Views) -> "Surface":
        if frame == self.frame:
            return self
        inverse_depth, back = carry(self.inverse_depth, views.transfer(frame, self.frame))
        return Surface(frame, inverse_depth, back.sample(self.confidence) * (inverse_depth > 0))


def fuse(surfaces: Sequence[Surface], weights: Sequence[float]) -> Surface:
    """At each pixel, the mean of the most confident group of `surfaces` that agree."""
    depths = [surface.inverse_depth for surface in surfaces]
    votes = [s.confidence * weight for s, weight in zip(surfaces, weights, strict=True)]
    winner, most = np.zeros((2, *depths[0].shape), np.float32)
    for candidate in depths:
        support = sum(vote * _agree(candidate, d) for d, vote in zip(depths, votes, strict=True))
        np.copyto(winner, candidate, where=support > most)
        np.maximum(most, support, out=most)
    total = sum(d * vote * _agree(winner, d) for d, vote in zip(depths, votes, strict=True))
    present = sum(np.float32(weight) * (d > 0) for d, weight in zip(depths, weights, strict=True))
    return Surface(
        surfaces[0].frame, total / np.maximum(most, 1e-20), most / np.maximum(present, 1e-20)
    )


def _agree(first: Map, second: Map) -> np.ndarray:
    return np.abs(first - second) <= SAME_SURFACE * first
