"""Telling the sky from a ceiling or a wall.

Both are smooth and reach the top of the image, but even a plain wall has faint shading that moves
with it. Summed over a whole region, that says whether it lies at infinity; colour settles ties.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from jaxtyping import Float

from clipset.stereo.keyframe import Keyframe
from clipset.stereo.reprojection import FloatMap, PosedImages, reproject
from clipset.support.image_ops import (
    Image,
    Mask,
    colour_change,
    density,
    dilate,
    grey,
    largest_channel,
)

# In levels over two pixels: soft clouds change less, skylines more.
MAX_CHANGE = 8
# In pixels of the widest source.
MAX_CLOUD_DISPARITY = 1.0
# A region's outline moves with whatever stands before it, so only its inside is evidence.
OUTLINE = 4
MIN_INSIDE = 25
# Misfits of shading, in grey levels: what noise alone leaves, and the most that one pixel adds.
NOISE_MISFIT = 0.6
MAX_MISFIT = 4
# A ceiling is rarely so far away that its inverse depth is this share of the usual.
DISTANT = 0.4
# Above this level in every colour, no shading is left to judge by.
BURNT_OUT = 248
# A smooth region is sky if keyframes put this share of it at infinity.
SKY_SHARE = 0.3
# Beside the sky, a pixel this near to its colour is sky too.
SKY_TOLERANCE = 25


def find_sky(
    inverse_depth: FloatMap, swept: FloatMap, keyframe: Keyframe, views: PosedImages, overlays: Mask
) -> Mask:
    """The sky of `keyframe`, whose rival explanation is `inverse_depth`.

    Candidates are smooth regions, and those that the raw `swept` depth puts at infinity: clouds.
    """
    image = views.images[keyframe.frame]
    sky = np.zeros_like(overlays)
    near_by = swept * keyframe.parallax > MAX_CLOUD_DISPARITY
    regions = [*_regions_at_top(_rough(image), overlays), *_regions_at_top(near_by, overlays)]
    if not regions:
        return sky
    finite = _shading_differences(inverse_depth, keyframe, views)
    infinite = _shading_differences(np.zeros_like(inverse_depth), keyframe, views)
    seen = np.isfinite(finite + infinite)
    for region, inside in regions:
        near, far = _misfit(finite, seen & inside), _misfit(infinite, seen & inside)
        rest = grey(image)[~region & ~overlays]
        is_distant = np.median(inverse_depth[inside]) < DISTANT * keyframe.median_inverse_depth
        colour, scene_level = _colour(image, inside), _level(rest)
        if _is_sky(near, far, colour, scene_level, bool(is_distant)):
            sky |= region
    return _up_to_skyline(sky, image) if sky.any() else sky


def sky_by_colour(image: Image, overlays: Mask) -> Mask:
    """The sky where no parallax can tell it from a ceiling: smooth, at the top, and blue."""
    sky = np.zeros_like(overlays)
    for region, inside in _regions_at_top(_rough(image), overlays):
        if _is_blue(_colour(image, inside)):
            sky |= region
    return _up_to_skyline(sky, image) if sky.any() else sky


def visible_sky(far: Mask, image: Image, overlays: Mask) -> Mask:
    """The sky of any frame, given the pixels that keyframes put at infinity.

    Distant trees and a van that keeps pace are there too, but are neither blue nor bright. And a
    smooth region is sky as a whole, even where no keyframe saw it.
    """
    sky = far.copy()
    if far.any():
        for region, inside in _regions_at_top(_rough(image), overlays):
            if far[inside].mean() > SKY_SHARE or _colour(image, inside).min() > BURNT_OUT:
                sky |= _up_to_skyline(region, image)
        colours = image.transpose(2, 0, 1)
        scene = grey(image)[~sky & ~overlays]
        sky &= _is_blue(colours) | _is_bright(colours, _level(scene))
    return sky


def _colour(image: Image, region: Mask) -> Float[np.ndarray, "3"]:
    return np.array(cv2.mean(image, region.view(np.uint8))[:3])


def _rough(image: Image) -> Mask:
    return colour_change(cv2.GaussianBlur(image, (3, 3), 0)) > MAX_CHANGE


def _level(brightness: np.ndarray) -> float:
    return float(np.median(brightness[::7])) if brightness.size else 0.0


def _is_blue(colour: Float[np.ndarray, "3 *pixel"]) -> np.ndarray:
    red, green, blue = colour
    return (blue > 1.2 * red) & (blue > green) & (blue > 130)


def _is_bright(colour: Float[np.ndarray, "3 *pixel"], scene_level: float) -> np.ndarray:
    return colour[1] > max(1.3 * scene_level, 150)


def _is_sky(
    near_misfit: float, far_misfit: float, colour: np.ndarray, scene_level: float, is_distant: bool
) -> bool:
    """The more a region looks like sky, the less it must prove that it is far away."""
    is_blue, is_bright = _is_blue(colour), _is_bright(colour, scene_level)
    if is_bright and colour.min() > BURNT_OUT:
        return True
    if (is_blue or is_bright) and far_misfit < NOISE_MISFIT:
        return far_misfit < 1.5 * near_misfit
    return far_misfit < (1.2 if is_blue or (is_bright and is_distant) else 0.6) * near_misfit


def _regions_at_top(barriers: Mask, overlays: Mask) -> Iterator[tuple[Mask, Mask]]:
    """Each region between the `barriers`, and its inside."""
    # Growing the barriers stops leaks through weak spots of an outline.
    free = ~dilate(barriers | overlays, 1)
    _, labels = cv2.connectedComponents(free.view(np.uint8), connectivity=4)
    top = np.argmin(overlays.all(axis=1))
    for label in np.setdiff1d(labels[top : top + OUTLINE], [0]):
        inside = ~dilate(labels != label, OUTLINE)
        if np.count_nonzero(inside) >= MIN_INSIDE:
            yield labels == label, inside


def _shading_differences(
    inverse_depth: FloatMap, keyframe: Keyframe, views: PosedImages
) -> Float[np.ndarray, "source height width"]:
    """Blurred brightness of the sources, less the keyframe's; NaN outside a source."""

    def shading(frame: int) -> FloatMap:
        return cv2.blur(views.greys[frame].astype(np.float32), (5, 5))

    def warp(source: int) -> FloatMap:
        there = reproject(inverse_depth, views.transfer(source, keyframe.frame))
        return there.sample(shading(source), cv2.INTER_NEAREST)

    warped = np.array([warp(source) for side in keyframe.sources for source in side])
    return np.where(warped > 0, warped - shading(keyframe.frame), np.nan)


def _misfit(differences: np.ndarray, compared: np.ndarray) -> float:
    """The mean size of the `compared` differences, less each source's change of exposure."""
    kept = [values[mask] for values, mask in zip(differences, compared, strict=True) if mask.any()]
    spread = sum(np.abs(values - np.median(values)).clip(max=MAX_MISFIT).sum() for values in kept)
    # A burnt-out sky fits every depth exactly, which has to count as a tie.
    return 0.05 + float(spread) / max(1, int(compared.sum()))


def _up_to_skyline(sky: Mask, image: Image) -> Mask:
    """`sky` with the pixels of its own colour beside it, which lie too near an edge."""
    window = 2 * OUTLINE + 1
    share = density(sky, window)
    only_sky = cv2.copyTo(image, sky.view(np.uint8))
    nearby = cv2.boxFilter(only_sky, cv2.CV_32F, (window, window))
    nearby = cv2.divide(nearby, cv2.merge([np.maximum(share, 1e-3)] * 3))
    unlike = largest_channel(cv2.absdiff(image, cv2.convertScaleAbs(nearby)))
    return sky | (share > 1e-3) & (unlike < SKY_TOLERANCE)
