"""Labelling what is not the still scene: moving things, the sky and overlays."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from jaxtyping import UInt8

from annotate.geometry.image_ops import Mask, dilate, resize_mask
from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.overlays import overlays_with_cameras
from annotate.geometry.reprojection import PosedImages, reciprocal
from annotate.geometry.stereo.fusion import INFINITELY_FAR, Surface
from annotate.geometry.stereo.interpolation import interpolate
from annotate.geometry.stereo.movers import find_movers
from annotate.geometry.stereo.schedule import plan_keyframes
from annotate.geometry.stereo.sky import find_sky, lit_like_sky, sky_by_colour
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
    labeller = Labeller(views, anchors)
    coarse, keyframes = labeller.coarse, plan_keyframes(labeller.coarse, anchors)
    if not keyframes:
        return labeller.without_depth(range(len(frames)))

    def surface_of(frame: int) -> Surface:
        # Images alone say what moves: a network is as sure of a walker as of a wall.
        return Surface.guessed(frame, reciprocal(depth[frame]))

    skies = []
    for keyframe in keyframes:
        own = surface_of(keyframe.frame).resized(coarse)
        sky = find_sky(own.inverse_depth, own.inverse_depth, keyframe, coarse, labeller.hidden)
        skies.append(own.with_sky(sky))

    def with_sky(frame: int) -> Surface:
        own = surface_of(frame)
        if not any(surface.sky.any() for surface in skies):
            return own
        return own.with_sky(interpolate(skies, frame, coarse).resized(views).sky)

    labelled = labeller.with_depth(with_sky, range(len(frames)), len(keyframes))
    return np.array([labels for _, labels in labelled])


class Labeller:
    """Makes the masks of one chunk, at the size of its `views`."""

    def __init__(self, views: PosedImages, anchors: Anchors) -> None:
        self.overlays = overlays_with_cameras(views, anchors)
        self.coarse = views.coarse()
        self.hidden = resize_mask(self.overlays, (self.coarse.height, self.coarse.width), 0.1)
        """The overlays at the coarse size."""

    def without_depth(self, wanted: range) -> Masks:
        """Under a camera that stands or only turns, the whole scene is as if far away."""
        far = np.full(self.hidden.shape, INFINITELY_FAR, np.float32)
        masks = np.zeros((len(wanted), *self.overlays.shape), np.uint8)
        for labels, frame in zip(masks, wanted, strict=True):
            moving = self._movers(frame, MAX_NEIGHBOUR_GAP, lambda i: Surface.guessed(i, far))
            labels[:] = self._labels(moving, sky_by_colour(self.coarse.images[frame], self.hidden))
        return masks

    def with_depth(
        self, surface_of: Callable[[int], Surface], wanted: range, keyframe_count: int
    ) -> Iterator[tuple[Surface, Labels]]:
        """The surface and the labels of each `wanted` frame."""
        gap = int(np.clip(len(self.coarse.images) / keyframe_count / 2, 1, MAX_NEIGHBOUR_GAP))
        full = lru_cache(6 * gap + 2)(surface_of)
        coarse = lru_cache(6 * gap + 2)(lambda frame: full(frame).resized(self.coarse))
        for frame in wanted:
            surface = full(frame)
            moving = self._movers(frame, gap, coarse)
            far = coarse(frame).sky
            sky = lit_like_sky(far, self.coarse.images[frame])
            # The outline is taken at the full size, where it was moved onto the image's edges.
            outlined = surface.sky & resize_mask(dilate(sky, 1), surface.sky.shape)
            yield surface, self._labels(moving, outlined)

    def _movers(self, frame: int, gap: int, surface_of: Callable[[int], Surface]) -> Mask:
        sides = ((frame - gap, frame - 2 * gap), (frame + gap, frame + 2 * gap))
        frames = range(len(self.coarse.images))
        neighbours = [[surface_of(i) for i in side if i in frames] for side in sides]
        return find_movers(surface_of(frame), neighbours, self.coarse, self.hidden)

    def _labels(self, moving: Mask, sky: Mask) -> Labels:
        labels = np.zeros(self.overlays.shape, np.uint8)
        labels[resize_mask(moving, labels.shape)] = MaskLabel.MOVING
        labels[resize_mask(sky, labels.shape)] = MaskLabel.SKY
        labels[self.overlays] = MaskLabel.OVERLAY
        return labels


def _anchors_on(depth: DepthMaps) -> Anchors:
    points = pixel_centres(RANGE_GRID, RANGE_GRID).reshape(-1, 2)
    columns, rows = (points * depth.shape[:0:-1]).astype(int).T
    values = depth[:, rows, columns]
    frames, known = np.nonzero(values > 0)
    return Anchors(frames, points[known], values[frames, known])
