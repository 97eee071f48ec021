"""The steps from frames to depth: match keyframes, complete and fuse them, fill in the rest."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.stereo.interpolation import interpolate
from annotate.geometry.stereo.keyframes import keyframe_surfaces
from annotate.geometry.stereo.masks import Labeller
from annotate.geometry.stereo.schedule import plan_keyframes
from annotate.geometry.threads import map_in_threads
from clipset.masks import MaskLabel, Masks
from clipset.stereo.reprojection import FloatMap, PosedImages, reciprocal

# Disparities, in pixels of the widest source: too small to measure, and halving the confidence.
MIN_DISPARITY = 0.5
HALF_CONFIDENCE_DISPARITY = 4
# Confidence is a power of this factor: finer steps rank no better, and take many bytes to store.
CONFIDENCE_STEP = 1.6
# Below this, depth in real footage is wrong about as often as right, and is left out.
MIN_CONFIDENCE = 0.02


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
    borders, watermarks and moving things, and wherever the frames leave depth in doubt.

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
    labeller = Labeller(views, anchors)
    keyframes = plan_keyframes(labeller.coarse, anchors)
    if not keyframes:
        return DenseMaps(depth, confidence, labeller.without_depth()[wanted])
    measured = keyframe_surfaces(views, labeller, keyframes)
    surfaces = map_in_threads(lambda frame: interpolate(measured, frame, views), range(len(frames)))
    parallax = float(np.median([keyframe.parallax for keyframe in keyframes]))
    parallax *= views.width / labeller.coarse.width
    masks, unsafe = labeller.with_depth(surfaces, len(keyframes))

    def fill_in(index: int, frame: int) -> None:
        surface = surfaces[frame]
        disparity = parallax * surface.inverse_depth
        level = _quantised(surface.confidence * disparity / (disparity + HALF_CONFIDENCE_DISPARITY))
        known = (disparity > MIN_DISPARITY) & (level > MIN_CONFIDENCE)
        known &= (masks[frame] == MaskLabel.STATIC) & ~unsafe[frame]
        depth[index], confidence[index] = reciprocal(surface.inverse_depth * known), known * level

    map_in_threads(fill_in, range(len(wanted)), wanted)
    return DenseMaps(depth, confidence, masks[wanted])


def _quantised(confidence: FloatMap) -> FloatMap:
    steps = np.log(confidence.clip(MIN_CONFIDENCE / 2)) / math.log(CONFIDENCE_STEP)
    return np.exp(np.rint(cv2.blur(steps, (9, 9))) * math.log(CONFIDENCE_STEP))
