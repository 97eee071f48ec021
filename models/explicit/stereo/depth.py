"""Dense depth for a few posed views, by stereo among them."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from jaxtyping import Float32, UInt8

from clipset.cameras import Intrinsics, Transforms, centres
from clipset.coverage import STANDSTILL
from clipset.stereo.fusion import GUESS_CONFIDENCE, Surface, fuse, is_same_surface
from clipset.stereo.keyframe import Keyframe
from clipset.stereo.planes import complete
from clipset.stereo.refinement import refine
from clipset.stereo.reprojection import FloatMap, PosedImages, reciprocal, reproject
from clipset.stereo.tidy import despeckle, trim_outlines
from clipset.support.image_ops import Mask
from models.cache3d.filters import fill
from models.explicit.stereo.search import sources_among, sweep_views, typical_inverse_depth

# Depth that no other view confirms stays within this factor of the confirmed depth around it.
MAX_DEPARTURE = 1.4
# Confirmed depth says something about its surroundings for this share of the short side.
REACH = 0.15
# The short side at which the scene's distance is found.
SURVEY_SIDE = 64


def measure_views(
    frames: UInt8[np.ndarray, "view height width 3"],
    camera_from_world: Transforms,
    intrinsics: Intrinsics,
) -> Float32[np.ndarray, "view height width"]:
    """Each view's depth without holes, or 0 all over if no other view sees it with parallax."""
    depth, places = np.zeros(frames.shape[:3], np.float32), centres(camera_from_world)
    baseline = float(np.linalg.norm(places - places[:, None], axis=-1).max())
    if baseline < STANDSTILL:
        return depth
    frames = np.ascontiguousarray(frames)
    views = PosedImages(frames, camera_from_world, intrinsics, frames.shape[1:3])
    typical = typical_inverse_depth(views.shrunk(SURVEY_SIDE), baseline)
    for keyframe, coarse in _dense_surfaces(views.coarse(), typical) if typical else ():
        trimmed = trim_outlines(coarse.resized(views), views.images[keyframe.frame])
        refined = refine(trimmed, keyframe, views, np.zeros(depth.shape[1:], bool))
        depth[keyframe.frame] = reciprocal(refined.inverse_depth)
    return depth


def _dense_surfaces(views: PosedImages, typical: float) -> Iterator[tuple[Keyframe, Surface]]:
    swept = sweep_views(views, typical)
    completed = [complete(verified, raw, matcher) for matcher, raw, verified in swept]
    fused = [fuse(own, [x for x in completed if x is not own], views) for own in completed]
    sure = []
    for own, (matcher, _, verified) in zip(fused, swept, strict=True):
        is_agreed = _agreed(own, sources_among(fused, matcher.keyframe), views)
        sure.append(own.inverse_depth * (is_agreed | (verified.confidence > 0)))
    for own, known, each in zip(fused, sure, swept, strict=True):
        if known.any():
            expected = _continued(known, float(np.median(np.extract(sure, sure))))
            yield each.matcher.keyframe, despeckle(_held_near(own, expected, known > 0))


def _agreed(own: Surface, others: list[Surface], views: PosedImages) -> Mask:
    """The patches that another view puts at the same place."""
    agrees = np.zeros(own.inverse_depth.shape, bool)
    for other in others:
        there = reproject(own.inverse_depth, views.transfer(other.frame, own.frame))
        theirs = there.sample(other.inverse_depth, cv2.INTER_NEAREST)
        agrees |= is_same_surface(theirs, there.inverse_depth)
    return cv2.morphologyEx(agrees.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


def _continued(known: FloatMap, typical: float) -> FloatMap:
    """Smoothly into the holes, and then back to what is typical of all the views.

    Views that are far apart share only what is near, which says little of the rest.
    """
    values = torch.from_numpy(known)[None, None]
    smooth = fill(values, (values > 0).float())[0, 0].numpy()
    distance = cv2.distanceTransform((known == 0).view(np.uint8), cv2.DIST_L2, 3)
    return typical + (smooth - typical) * np.exp(-distance / (REACH * min(known.shape)))


def _held_near(own: Surface, expected: FloatMap, is_sure: Mask) -> Surface:
    """Where only one view looks, any plane fits, and a wild one would tear the rendering apart."""
    bounded = own.inverse_depth.clip(expected / MAX_DEPARTURE, expected * MAX_DEPARTURE)
    confidence = np.maximum(own.confidence * is_sure, GUESS_CONFIDENCE / 10)
    return Surface(own.frame, np.where(own.inverse_depth > 0, bounded, expected), confidence)
