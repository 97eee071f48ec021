"""Labelling what is not the still scene: moving things, the sky and overlays."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from jaxtyping import UInt8

from annotate.geometry.image_ops import Mask
from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.overlays import overlays_with_cameras
from annotate.geometry.reprojection import PosedImages, reciprocal
from annotate.geometry.stereo.fusion import INFINITELY_FAR, Surface
from annotate.geometry.stereo.interpolation import interpolate
from annotate.geometry.stereo.movers import find_movers
from annotate.geometry.stereo.schedule import Keyframe, plan_keyframes
from annotate.geometry.stereo.sky import find_sky, sky_by_colour
from clipset.cameras import Intrinsics, Transforms, pixel_centres
from clipset.masks import MaskLabel, Masks

Labels = UInt8[np.ndarray, "height width"]

# Frames in which a walker visibly moves; fewer where the camera moves fast.
MAX_NEIGHBOUR_GAP = 4
# The range of a depth map is read on a grid with this many points a side.
RANGE_GRID = 12


def find_masks(
    frames: Frames, camera_from_world: Transforms, intrinsics: Intrinsics, depth: DepthMaps
) -> Masks:
    """Labels each pixel of `depth`, which a network predicted for the same `frames`.

    The depth must be in the cameras' unit, or all 0 if they have no parallax.
    """
    views = PosedImages(frames, camera_from_world, intrinsics, depth.shape[1:])
    anchors = _anchors_on(depth)
    keyframes, overlays = plan_keyframes(views, anchors), overlays_with_cameras(views, anchors)
    if not keyframes:
        return masks_without_depth(views, range(len(frames)), overlays)

    def surface_of(frame: int) -> Surface:
        # Images alone say what moves: a network is as sure of a walker as of a wall.
        return Surface.guessed(frame, reciprocal(depth[frame]))

    skies = []
    for keyframe in keyframes:
        own = surface_of(keyframe.frame)
        sky = find_sky(own.inverse_depth, own.inverse_depth, keyframe, views, overlays)
        skies.append(own.with_sky(sky))

    def with_sky(frame: int) -> Surface:
        own = surface_of(frame)
        if not any(surface.sky.any() for surface in skies):
            return own
        return own.with_sky(interpolate(skies, frame, views).sky)

    labelled = label_frames(with_sky, range(len(frames)), keyframes, views, overlays)
    return np.array([labels for _, labels in labelled])


def masks_without_depth(views: PosedImages, wanted: range, overlays: Mask) -> Masks:
    """Under a camera that stands or only turns, the whole scene behaves as if it were far away."""
    far = np.full(overlays.shape, INFINITELY_FAR, np.float32)
    masks = np.zeros((len(wanted), *overlays.shape), np.uint8)
    for labels, frame in zip(masks, wanted, strict=True):
        sides = _neighbours(frame, MAX_NEIGHBOUR_GAP, views, lambda i: Surface.guessed(i, far))
        moving = find_movers(Surface.guessed(frame, far), sides, views, overlays)
        labels[:] = _labels(moving, sky_by_colour(views.images[frame], overlays), overlays)
    return masks


def label_frames(
    surface_of: Callable[[int], Surface],
    wanted: range,
    keyframes: list[Keyframe],
    views: PosedImages,
    overlays: Mask,
) -> Iterator[tuple[Surface, Labels]]:
    """The surface and the labels of each `wanted` frame."""
    gap = int(np.clip(len(views.images) / len(keyframes) / 2, 1, MAX_NEIGHBOUR_GAP))
    surface_of = lru_cache(6 * gap + 2)(surface_of)
    for frame in wanted:
        surface = surface_of(frame)
        moving = find_movers(surface, _neighbours(frame, gap, views, surface_of), views, overlays)
        yield surface, _labels(moving, surface.sky, overlays)


def _neighbours(
    frame: int, gap: int, views: PosedImages, surface_of: Callable[[int], Surface]
) -> list[list[Surface]]:
    sides = ((frame - gap, frame - 2 * gap), (frame + gap, frame + 2 * gap))
    return [[surface_of(i) for i in side if 0 <= i < len(views.images)] for side in sides]


def _labels(moving: Mask, sky: Mask, overlays: Mask) -> Labels:
    labels = np.zeros(moving.shape, np.uint8)
    labels[moving], labels[sky] = MaskLabel.MOVING, MaskLabel.SKY
    labels[overlays] = MaskLabel.OVERLAY
    return labels


def _anchors_on(depth: DepthMaps) -> Anchors:
    points = pixel_centres(RANGE_GRID, RANGE_GRID).reshape(-1, 2)
    columns, rows = (points * depth.shape[:0:-1]).astype(int).T
    values = depth[:, rows, columns]
    frames, known = np.nonzero(values > 0)
    return Anchors(frames, points[known], values[frames, known])
