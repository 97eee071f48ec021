"""Finding what is fixed to the screen and not to the scene: black borders, logos and subtitles.

A logo is a cluster of edges that point every way and keep their place. Tracking has no cameras yet,
so it asks that the picture's other edges move. Stereo asks that no depth of the scene explains it.
"""

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from annotate.geometry.interface import Anchors
from annotate.geometry.tracking.table import evenly_spaced, is_widespread, region_of
from clipset.stereo.reprojection import PosedImages
from clipset.support.image_ops import Mask, density, dilate, gradient, grey, structure_tensor

Greys = UInt8[np.ndarray, "frame height width"]

_TRACKING_FRAMES, _STEREO_FRAMES = 12, 24
# The least gradient of an edge, in grey levels per pixel.
_TRACKING_EDGE, _STEREO_EDGE = 6.0, 4.0
# Shares of the picture's regions whose edges change. A passer-by changes fewer than the first,
# and things that are carried off fewer than the second; a moving camera spares only a logo's.
_MOST, _NEARLY_ALL = 0.6, 0.75
# A fixed edge is there in this share of the frames.
_MIN_PERSISTENCE = 0.9
# An edge of the scene may seem fixed if the camera moves it by fewer pixels than this.
_MAX_DRIFT = 1.5
# In a window of a logo, fixed edges fill at least this share even in their rarer direction.
_LOGO_WINDOW, _MIN_STROKES = 15, 0.02
# The share of them that the scene must fail to explain. A camera circling a point explains many.
_MIN_UNEXPLAINED = 0.3


def picture_area(greys: Greys, black: int, min_lit: float, *, relative: bool) -> tuple[slice, ...]:
    """The rows and the columns inside any borders that never get brighter than `black`.

    A logo may stand in a border, so a line counts as picture only if the share `min_lit` of it is
    lit: of its length or, if `relative`, of the best line's lit part.
    """
    is_lit = greys.max(axis=0) > black
    shares = (is_lit.mean(axis=axis) for axis in (1, 0))
    lines = (np.flatnonzero(lit >= min_lit * (lit.max() if relative else 1)) for lit in shares)
    return tuple(slice(line[0], line[-1] + 1) if len(line) else slice(0) for line in lines)


def logos_without_cameras(greys: Greys) -> tuple[Mask, bool]:
    """The logos, and whether the whole picture's edges stay in place, as under a fixed camera."""
    _, height, width = greys.shape
    none = np.zeros((height, width), bool)
    if len(greys) < _TRACKING_FRAMES // 2:
        return none, False
    gradients = np.array([gradient(greys[i]) for i in evenly_spaced(len(greys), _TRACKING_FRAMES)])
    low, median, high = np.sort(gradients, axis=0)[[1, len(gradients) // 2, -2]]
    strengths, usual = np.abs(gradients).max(axis=1), np.abs(median).max(axis=0)
    rows = region_of(np.arange(height)[:, None] * [0, 1], (width, height))
    region = rows[:, None] + region_of(np.arange(width)[:, None] * [1, 0], (width, height))

    def lacks_edges(strength: np.ndarray, source: np.ndarray, share: float) -> bool:
        edges = np.flatnonzero(source > _TRACKING_EDGE)
        return is_widespread(region.take(edges), strength.take(edges) < _TRACKING_EDGE / 2, share)

    if np.mean([lacks_edges(usual, own, _MOST) for own in strengths]) <= 0.5:
        return none, not any(lacks_edges(own, usual, _NEARLY_ALL) for own in strengths)
    # Förstner's corner measure, on the gradient that all frames but one have at least.
    xx, xy, yy = structure_tensor(np.maximum(low, 0) + np.minimum(high, 0), 9)
    return dilate(xx * yy - xy**2 > (_TRACKING_EDGE / 3) ** 2 * (xx + yy + 1 / 64), 5), False


def overlays_with_cameras(views: PosedImages, anchors: Anchors) -> Mask:
    """One mask of the borders and logos of a whole chunk."""
    frames = evenly_spaced(len(views.images), _STEREO_FRAMES)
    greys = np.array([grey(views.images[frame]) for frame in frames])
    gradients = np.array([gradient(image) for image in greys])
    mean = gradients.mean(axis=0)
    strength = np.hypot(*mean)
    normals = mean / np.maximum(strength, _STEREO_EDGE)
    persistence = ((gradients * normals).sum(axis=1) > strength / 2).mean(axis=0)
    fixed = (strength > _STEREO_EDGE) & (persistence >= _MIN_PERSISTENCE)

    pixels, unexplained = np.argwhere(fixed).T[::-1], np.zeros_like(fixed)
    unexplained[fixed] = ~_explained_by_scene(pixels, normals[:, fixed], frames, views, anchors)
    xx, xy, yy = structure_tensor(normals * fixed, _LOGO_WINDOW)
    logo = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2 > _MIN_STROKES
    logo &= density(unexplained, _LOGO_WINDOW) > _MIN_UNEXPLAINED * density(fixed, _LOGO_WINDOW)
    borders = np.ones_like(fixed)
    borders[picture_area(greys, black=20, min_lit=0.3, relative=False)] = False
    return borders | ~dilate(~dilate(fixed & dilate(logo, _LOGO_WINDOW // 2), 6), 4)


def _explained_by_scene(
    pixels: Int[np.ndarray, "2 edge"],
    normals: Float[np.ndarray, "2 edge"],
    frames: np.ndarray,
    views: PosedImages,
    anchors: Anchors,
) -> Bool[np.ndarray, "edge"]:
    """Whether at some depth of the scene an edge would stay put, or only slide along itself."""
    transfers = views.transfer(frames, frames[len(frames) // 2])[:, :3]
    at_infinity = transfers[..., :2] @ pixels + transfers[..., 2:3]
    explained = np.zeros(pixels.shape[1], bool)
    scene = np.zeros(1)  # Without parallax, everything is as if far away.
    if len(anchors.depth):
        far, near = np.percentile(1 / anchors.depth, [1, 99])
        scene = np.geomspace(far, near, 48)
    for inverse_depth in scene:
        if not len(left := np.flatnonzero(~explained)):
            break
        projected = at_infinity[..., left] + transfers[..., 3:] * inverse_depth
        shift = projected[:, :2] / np.maximum(projected[:, 2:], 1e-6) - pixels[:, left]
        # A long slide along the edge leaks into its normal, which is only roughly known.
        across = np.abs((shift * normals[:, left]).sum(axis=1))
        drift = across - 0.15 * np.linalg.norm(shift, axis=1)
        explained[left] = (drift < _MAX_DRIFT).mean(axis=0) >= 0.75
    return explained
