"""Sweeping every view against the others, in a scene whose distance is not known."""

from typing import NamedTuple

import numpy as np

from clipset.stereo.fusion import Surface, verify
from clipset.stereo.keyframe import MIN_PARALLAX, Keyframe, compare_views
from clipset.stereo.reprojection import PosedImages
from clipset.stereo.sweep import PLANE_SPACING, sweep
from models.explicit.stereo.matching import WarpingMatcher

# The scene's typical depth is sought around these multiples of the longest baseline.
GUESSES = (0.5, 2, 8, 32)
# The sweep reaches from infinity to this many times the typical inverse depth.
NEAR_FACTOR = 4
# A source sees this share of a view, on a wall at one of these multiples of that inverse depth.
MIN_OVERLAP = 0.03
WALLS = (0.25, 0.5, 1, 2)
# Those that see the most, so that sweeping takes time in proportion to the number of views.
MAX_SOURCES = 4


class Swept(NamedTuple):
    matcher: WarpingMatcher
    raw: Surface
    verified: Surface


def typical_inverse_depth(views: PosedImages, baseline: float) -> float | None:
    """The median of the widest agreement that any guess leads to, if the views agree anywhere."""
    best = np.zeros(0)
    for guess in GUESSES:
        maps = [each.verified.inverse_depth for each in sweep_views(views, 1 / (guess * baseline))]
        best = max(best, np.extract(maps, maps), key=len)
    return float(np.median(best)) if len(best) else None


def sweep_views(views: PosedImages, typical: float) -> list[Swept]:
    """Of those views that another sees with parallax, at about the `typical` inverse depth."""
    keyframes = (_keyframe(views, view, typical) for view in range(len(views.images)))
    matchers = [WarpingMatcher(views, keyframe) for keyframe in keyframes if keyframe]
    raw = [sweep(matcher, max_spacing=PLANE_SPACING) for matcher in matchers]
    swept = []
    for matcher, own in zip(matchers, raw, strict=True):
        if others := sources_among(raw, matcher.keyframe):
            swept.append(Swept(matcher, own, verify(own, others, views)))
    return swept


def sources_among(surfaces: list[Surface], keyframe: Keyframe) -> list[Surface]:
    return [each for each in surfaces if any(each.frame in side for side in keyframe.sources)]


def _keyframe(views: PosedImages, view: int, typical: float) -> Keyframe | None:
    shifts, overlaps = np.swapaxes([compare_views(views, view, k * typical) for k in WALLS], 0, 1)
    parallax = np.divide(1, WALLS) @ (shifts * overlaps) / np.maximum(overlaps.sum(axis=0), 1e-9)
    sources = np.flatnonzero((parallax >= MIN_PARALLAX) & (overlaps.max(axis=0) > MIN_OVERLAP))
    if not len(sources):
        return None
    sources = np.sort(sources[np.argsort(-overlaps.sum(axis=0)[sources])[:MAX_SOURCES]])
    widest = parallax[sources].max() * min(views.height, views.width)
    return Keyframe(view, [sources.tolist()], typical, NEAR_FACTOR * typical, widest / typical)
