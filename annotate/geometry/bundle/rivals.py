"""Starts near other minima of the cost, which no adjustment would cross over to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.adjust import resect
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.lens import Lens

_CROP_SHIFT = 0.25


def necker_reversal(fit: Projection, can_zoom: bool = False) -> CameraSet:
    """Near and far swapped: the opposite translation, offset by rotation and perhaps by a zoom."""
    inverse_range, views = fit.landmarks.inverse_range, fit.views
    swapped = np.maximum(2 * np.median(inverse_range) - inverse_range, 0)
    landmarks = replace(fit.landmarks, origin=-fit.landmarks.origin, inverse_range=swapped)
    return resect(Projection(views.scaled(-1), landmarks, fit.tracks), can_zoom=can_zoom).views


def cropped_starts(views: CameraSet) -> Iterator[CameraSet]:
    """Were the picture cut from the left or the right of another: each camera turned to match."""
    size = views.lens.size
    for shift in np.array([[-1, 0], [1, 0]]) * _CROP_SHIFT * size[0]:
        turn = Rotation.from_rotvec([0, -np.arctan(shift[0] / views.focal[:, 0].mean()), 0])
        lens = Lens(size, views.lens.principal + shift)
        yield replace(views, rotation=turn.as_matrix() @ views.rotation, lens=lens)
