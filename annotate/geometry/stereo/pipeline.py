"""The steps from frames to depth: match keyframes, complete and fuse them, fill in the rest."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.image_ops import Mask
from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.overlays import overlays_with_cameras
from annotate.geometry.reprojection import FloatMap, PosedImages, reciprocal
from annotate.geometry.stereo.fusion import Surface, fuse, verify
from annotate.geometry.stereo.interpolation import interpolate
from annotate.geometry.stereo.masks import label_frames, masks_without_depth
from annotate.geometry.stereo.matching import Matcher
from annotate.geometry.stereo.planes import complete
from annotate.geometry.stereo.schedule import Keyframe, plan_keyframes
from annotate.geometry.stereo.sky import find_sky
from annotate.geometry.stereo.sweep import sweep
from annotate.geometry.stereo.tidy import despeckle, trim_outlines
from clipset.masks import MaskLabel, Masks

# Keyframes are compared with this many others on each side.
NEIGHBOURS = 2
# Disparities, in pixels of the widest source: too small to measure, and halving the confidence.
MIN_DISPARITY = 0.5
HALF_CONFIDENCE_DISPARITY = 4
# Confidence is a power of this factor: finer steps rank no better, and take many bytes to store.
CONFIDENCE_STEP = 1.6
MIN_CONFIDENCE = 0.015


@dataclass(frozen=True)
class DenseMaps:
    """Three maps of one size for each frame. Only static pixels have depth."""

    depth: DepthMaps
    confidence: DepthMaps
    masks: Masks


def dense_depth(
    frames: Frames,
    camera_from_world: Float[np.ndarray, "frame 4 4"],
    intrinsics: Float[np.ndarray, "frame 3 3"],
    anchors: Anchors,
    wanted: range,
) -> tuple[DepthMaps, DepthMaps]:
    """Measures the depth and confidence of the `wanted` frames by multi-view stereo.

    `frames` are undistorted RGB. The cameras have OpenCV axes, and their intrinsics are divided by
    width and height. The `anchors` are triangulated points, which say what depths to search.

    Both results are (wanted, height, width), with a short side of at most 256 pixels. Depth lies
    along the optical axis, in the cameras' unit, and confidence is at most 1. Both are 0 on sky,
    borders, watermarks and moving things, and wherever no two frames give parallax.

    Example:
        depth, confidence = dense_depth(frames, camera_from_world, intrinsics, anchors, range(8))
    """
    maps = measure_depth(frames, camera_from_world, intrinsics, anchors, wanted)
    return maps.depth, maps.confidence


def measure_depth(
    frames: Frames,
    camera_from_world: Float[np.ndarray, "frame 4 4"],
    intrinsics: Float[np.ndarray, "frame 3 3"],
    anchors: Anchors,
    wanted: range,
) -> DenseMaps:
    """Does what `dense_depth` does, and adds the masks, which need no anchors and no parallax."""
    views = PosedImages(frames, camera_from_world, intrinsics)
    depth, confidence = np.zeros((2, len(wanted), views.height, views.width), np.float32)
    keyframes, overlays = plan_keyframes(views, anchors), overlays_with_cameras(views, anchors)
    if not keyframes:
        return DenseMaps(depth, confidence, masks_without_depth(views, wanted, overlays))
    surfaces = _keyframe_surfaces(views, keyframes, overlays)
    parallax = float(np.median([keyframe.parallax for keyframe in keyframes]))
    masks = np.zeros(depth.shape, np.uint8)
    labelled = label_frames(
        lambda frame: interpolate(surfaces, frame, views), wanted, keyframes, views, overlays
    )
    for index, (surface, labels) in enumerate(labelled):
        disparity = parallax * surface.inverse_depth
        known = (disparity > MIN_DISPARITY) & (labels == MaskLabel.STATIC)
        depth[index], masks[index] = reciprocal(surface.inverse_depth * known), labels
        precision = disparity / (disparity + HALF_CONFIDENCE_DISPARITY)
        confidence[index] = known * _quantised(surface.confidence * precision)
    return DenseMaps(depth, confidence, masks)


def _quantised(confidence: FloatMap) -> FloatMap:
    steps = np.log(confidence.clip(MIN_CONFIDENCE)) / math.log(CONFIDENCE_STEP)
    return np.exp(np.rint(cv2.GaussianBlur(steps, (0, 0), 3)) * math.log(CONFIDENCE_STEP))


def _keyframe_surfaces(
    views: PosedImages, keyframes: list[Keyframe], overlays: Mask
) -> list[Surface]:
    # Matchers are made twice rather than kept: each holds the descriptors of seven frames.
    swept = [sweep(Matcher(views, keyframe, overlays)) for keyframe in keyframes]
    completed = []
    for index, keyframe in enumerate(keyframes):
        measured = verify(swept[index], _around(swept, index), views)
        surface = complete(measured, swept[index], Matcher(views, keyframe, overlays))
        sky = find_sky(surface.inverse_depth, swept[index].inverse_depth, keyframe, views, overlays)
        completed.append(surface.with_sky(sky))
    fused = (fuse(own, _around(completed, i), views) for i, own in enumerate(completed))
    return [trim_outlines(despeckle(surface), views.images[surface.frame]) for surface in fused]


def _around(surfaces: list[Surface], index: int) -> list[Surface]:
    return surfaces[max(0, index - NEIGHBOURS) : index] + surfaces[index + 1 :][:NEIGHBOURS]
