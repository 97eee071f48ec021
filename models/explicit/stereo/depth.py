"""Dense depth for a few posed views, by stereo among them."""

import cv2
import numpy as np
import torch
from jaxtyping import Float32, UInt8

from clipset.cameras import Intrinsics, Transforms, centres
from clipset.coverage import STANDSTILL
from clipset.stereo.fusion import GUESS_CONFIDENCE, SAME_SURFACE, Surface, fuse
from clipset.stereo.planes import complete
from clipset.stereo.refinement import refine
from clipset.stereo.reprojection import PosedImages, reciprocal, reproject
from clipset.stereo.tidy import despeckle, trim_outlines
from clipset.support.image_ops import Mask
from models.cache3d.filters import fill
from models.explicit.stereo.search import sources_among, sweep_views, typical_inverse_depth

# Depth that no other view confirms stays within this factor of the confirmed depth around it.
MAX_DEPARTURE = 1.4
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
    coarse = views.coarse()
    typical = typical_inverse_depth(views.shrunk(SURVEY_SIDE), baseline)
    swept = sweep_views(coarse, typical) if typical else []
    completed = [complete(verified, raw, matcher) for matcher, raw, verified in swept]
    fused = [fuse(own, [x for x in completed if x is not own], coarse) for own in completed]
    for own, (matcher, _, verified) in zip(fused, swept, strict=True):
        keyframe = matcher.keyframe
        is_sure = (verified.confidence > 0) | _agreed(own, sources_among(fused, keyframe), coarse)
        if own.inverse_depth[is_sure].any():
            dense = despeckle(_continued(own, is_sure)).resized(views)
            trimmed = trim_outlines(dense, views.images[own.frame])
            refined = refine(trimmed, keyframe, views, np.zeros(depth.shape[1:], bool))
            depth[own.frame] = reciprocal(refined.inverse_depth)
    return depth


def _agreed(own: Surface, others: list[Surface], views: PosedImages) -> Mask:
    """The patches that another view puts at the same place."""
    agrees = np.zeros(own.inverse_depth.shape, bool)
    for other in others:
        there = reproject(own.inverse_depth, views.transfer(other.frame, own.frame))
        theirs = there.sample(other.inverse_depth, cv2.INTER_NEAREST)
        agrees |= np.abs(theirs - there.inverse_depth) < SAME_SURFACE * theirs
    return cv2.morphologyEx(agrees.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0


def _continued(own: Surface, is_sure: Mask) -> Surface:
    """Where only one view looks, any plane fits, and a wild one would tear the rendering apart."""
    sure = torch.from_numpy(own.inverse_depth * is_sure)[None, None]
    smooth = fill(sure, (sure > 0).float())[0, 0].numpy()
    bounded = own.inverse_depth.clip(smooth / MAX_DEPARTURE, smooth * MAX_DEPARTURE)
    confidence = np.maximum(own.confidence * is_sure, GUESS_CONFIDENCE / 10)
    return Surface(own.frame, np.where(own.inverse_depth > 0, bounded, smooth), confidence)
