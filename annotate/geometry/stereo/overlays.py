"""What belongs to the picture rather than to the scene: black borders, logos and subtitles."""

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from annotate.geometry.interface import Anchors
from annotate.geometry.stereo.views import Mask, Views, density, grey, grown, slopes

SAMPLED_FRAMES = 24
BLACK = 20
# A fixed edge is at least this steep, in grey levels per pixel, in this share of the frames.
MIN_SLOPE = 4.0
MIN_PERSISTENCE = 0.9
# An edge of the scene may seem fixed if the camera moves it by fewer pixels than this.
MAX_DRIFT = 1.5
# In a window of a logo, fixed edges fill at least this share even in their rarer direction.
LOGO_WINDOW = 15
MIN_STROKES = 0.02
# The share of them that the scene must fail to explain. A camera circling a point explains many.
MIN_FOREIGN = 0.3


def find_overlays(views: Views, anchors: Anchors) -> Mask:
    """One mask for the whole chunk."""
    frames = np.unique(np.linspace(0, len(views.images) - 1, SAMPLED_FRAMES).astype(int))
    greys = np.array([grey(views.images[frame]) for frame in frames])
    fixed, normals = _fixed_edges(greys)
    pixels = np.argwhere(fixed).T[::-1]
    foreign = np.zeros_like(fixed)
    foreign[fixed] = ~_explained_by_scene(pixels, normals[:, fixed], frames, views, anchors)
    # A line of the scene may stay put by chance; the strokes of a logo point every way.
    across, down = normals * fixed
    window = (LOGO_WINDOW, LOGO_WINDOW)
    xx, xy, yy = (cv2.blur(term, window) for term in (across**2, across * down, down**2))
    logo = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2 > MIN_STROKES
    logo &= density(foreign, LOGO_WINDOW) > MIN_FOREIGN * density(fixed, LOGO_WINDOW)
    strokes = fixed & grown(logo, LOGO_WINDOW // 2)
    return _borders(greys) | ~grown(~grown(strokes, 6), 4)


def _borders(greys: np.ndarray) -> Mask:
    """Rows and columns at the rim that stay black, but for a logo or a subtitle."""
    black = greys.max(axis=0) <= BLACK

    def rim(dark: np.ndarray) -> np.ndarray:
        return np.logical_and.accumulate(dark) | np.logical_and.accumulate(dark[::-1])[::-1]

    return rim(black.mean(axis=1) > 0.7)[:, None] | rim(black.mean(axis=0) > 0.7)


def _fixed_edges(greys: np.ndarray) -> tuple[Mask, Float[np.ndarray, "2 height width"]]:
    """Edges that are there in nearly every frame, and their normals."""
    gradients = np.array([slopes(image) for image in greys])
    mean = gradients.mean(axis=0)
    steepness = np.hypot(*mean)
    normals = mean / np.maximum(steepness, MIN_SLOPE)
    persistence = ((gradients * normals).sum(axis=1) > steepness / 2).mean(axis=0)
    return (steepness > MIN_SLOPE) & (persistence >= MIN_PERSISTENCE), normals


def _explained_by_scene(
    pixels: Int[np.ndarray, "2 edge"],
    normals: Float[np.ndarray, "2 edge"],
    frames: np.ndarray,
    views: Views,
    anchors: Anchors,
) -> Bool[np.ndarray, "edge"]:
    """Whether at some depth of the scene an edge would stay put, or only slide along itself."""
    transfers = views.transfer(frames, frames[len(frames) // 2])[:, :3]
    at_infinity = transfers[..., :2] @ pixels + transfers[..., 2:3]
    explained = np.zeros(pixels.shape[1], bool)
    far, near = np.percentile(1 / anchors.depth, [1, 99])
    for inverse_depth in np.geomspace(far, near, 48):
        landed = at_infinity + transfers[..., 3:] * inverse_depth
        shift = landed[:, :2] / np.maximum(landed[:, 2:], 1e-6) - pixels
        # A long slide along the edge leaks into its normal, which is only roughly known.
        drift = np.abs((shift * normals).sum(axis=1)) - 0.15 * np.linalg.norm(shift, axis=1)
        explained |= (drift < MAX_DRIFT).mean(axis=0) >= 0.75
    return explained
