"""Labelling what is not the still scene: moving things, the sky and overlays."""

from dataclasses import replace
from functools import partial

import numpy as np
from jaxtyping import UInt8

from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.overlays import overlays_with_cameras
from annotate.geometry.stereo.interpolation import interpolate
from annotate.geometry.stereo.mismatch import mismatch
from annotate.geometry.stereo.movers import Movers, find_movers
from annotate.geometry.stereo.schedule import plan_keyframes
from annotate.geometry.stereo.sky import find_sky, sky_by_colour, visible_sky
from annotate.geometry.threads import map_in_threads
from clipset.cameras import Intrinsics, Transforms, pixel_centres
from clipset.images import resize
from clipset.masks import MaskLabel, Masks
from clipset.stereo.fusion import INFINITELY_FAR, Surface
from clipset.stereo.keyframe import Keyframe
from clipset.stereo.reprojection import PosedImages, reciprocal
from clipset.support.image_ops import Mask, resize_mask

Labels = UInt8[np.ndarray, "height width"]

# Frames in which a walker visibly moves; fewer where the camera moves fast.
MAX_GAP = 4
# What moves in step with the camera falls out of step only over longer gaps.
GAP_FACTORS = (1, 4, 14)
# The range of a depth map is read on a grid with this many points a side.
RANGE_GRID = 12


def find_masks(
    frames: Frames, camera_from_world: Transforms, intrinsics: Intrinsics, depth: DepthMaps
) -> Masks:
    """Labels each pixel of `depth`, which a network predicted for the same `frames`.

    The depth must be in the cameras' unit, or all 0 if they have no parallax.
    """
    anchors = anchors_on(depth)
    labeller = Labeller(PosedImages(frames, camera_from_world, intrinsics), anchors)
    coarse = labeller.coarse
    if keyframes := plan_keyframes(coarse, anchors):
        surfaces = [
            Surface.guessed(i, reciprocal(own)).resized(coarse) for i, own in enumerate(depth)
        ]
        masks, _ = labeller.with_depth(_with_sky(surfaces, keyframes, labeller), len(keyframes))
    else:
        masks = labeller.without_depth()
    return np.array([resize(labels, *depth.shape[1:], nearest=True) for labels in masks])


class Labeller:
    """Makes the masks of one chunk, at the size of its `views`."""

    def __init__(self, views: PosedImages, anchors: Anchors) -> None:
        self.overlays = overlays_with_cameras(views, anchors)
        self.coarse = views.coarse()
        self.hidden = resize_mask(self.overlays, (self.coarse.height, self.coarse.width), 0.1)
        """The overlays at the coarse size."""
        self._sightings = anchors.sightings

    def without_depth(self) -> Masks:
        """Under a camera that stands or only turns, the whole scene is as if far away."""
        images = self.coarse.images
        far = Surface.guessed(0, np.full(self.hidden.shape, INFINITELY_FAR))
        surfaces = [replace(far, frame=frame) for frame in range(len(images))]
        moving = self._movers(surfaces, [MAX_GAP, 2 * MAX_GAP]).moving
        skies = (sky_by_colour(image, self.hidden) for image in images)
        return np.array(list(map(self._labels, moving, skies)))

    def with_depth(self, surfaces: list[Surface], keyframe_count: int) -> tuple[Masks, list[Mask]]:
        """The masks of all frames, and where their `surfaces` cannot be trusted."""
        gap = int(np.clip(len(surfaces) / keyframe_count / 2, 1, MAX_GAP))
        coarse = [surface.resized(self.coarse) for surface in surfaces]
        movers = self._movers(coarse, [gap * factor for factor in GAP_FACTORS])
        skies = (visible_sky(own.sky, self.coarse.images[own.frame], self.hidden) for own in coarse)
        masks = np.array(list(map(self._labels, movers.moving, skies)))
        return masks, [resize_mask(mask, self.overlays.shape) for mask in movers.unsafe]

    def _movers(self, surfaces: list[Surface], gaps: list[int]) -> Movers:
        compare = partial(mismatch, surfaces, gaps=gaps, views=self.coarse, overlays=self.hidden)
        evidence = np.array(map_in_threads(compare, range(len(surfaces))))
        return find_movers(evidence, self._sightings, surfaces, self.coarse)

    def _labels(self, moving: Mask, sky: Mask) -> Labels:
        labels = np.zeros(self.overlays.shape, np.uint8)
        labels[resize_mask(moving, labels.shape)] = MaskLabel.MOVING
        labels[resize_mask(sky, labels.shape)] = MaskLabel.SKY
        labels[self.overlays] = MaskLabel.OVERLAY
        return labels


def _with_sky(
    surfaces: list[Surface], keyframes: list[Keyframe], labeller: Labeller
) -> list[Surface]:
    """A network gives the sky some depth. It is sought in the keyframes, and carried from there."""
    views, skies = labeller.coarse, []
    for keyframe in keyframes:
        own = surfaces[keyframe.frame]
        sky = find_sky(own.inverse_depth, own.inverse_depth, keyframe, views, labeller.hidden)
        skies.append(own.with_sky(sky))
    if not any(surface.sky.any() for surface in skies):
        return surfaces
    return [own.with_sky(interpolate(skies, own.frame, views).sky) for own in surfaces]


def anchors_on(depth: DepthMaps) -> Anchors:
    """A grid of each map's known depths."""
    points = pixel_centres(RANGE_GRID, RANGE_GRID).reshape(-1, 2)
    columns, rows = (points * depth.shape[:0:-1]).astype(int).T
    values = depth[:, rows, columns]
    frames, known = np.nonzero(values > 0)
    return Anchors(frames, points[known], values[frames, known])
