"""A network's depth for every frame of a chunk, under the clip's final cameras."""

import numpy as np

from annotate.geometry.align_depth import align_depth, anchor_scale
from annotate.geometry.depth_checks import depth_scores
from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.prediction.model import Prediction
from annotate.geometry.prediction.movers import follow_movers
from annotate.geometry.prediction.overlap import without_flicker
from annotate.geometry.solution import ChunkSolution
from annotate.geometry.stereo import DenseMaps, find_masks, interpolate_depth
from clipset.stereo.reprojection import PosedImages

# Anchors have errors of their own, so they bend the depth only if its frames then agree this much
# better with each other.
_MIN_ALIGNMENT_GAIN = 0.2


def predicted_depth(
    frames: Frames, prediction: Prediction, cameras: ChunkSolution, wanted: range
) -> DenseMaps:
    """`frames` are the whole chunk's, undistorted. What moves keeps its depth."""
    depth = cameras.undistort(prediction.depth, nearest=True) * np.float32(cameras.depth_scale)
    confidence = cameras.undistort(prediction.confidence, nearest=True) * (depth > 0)
    if cameras.anchors is not None:
        depth = _refined(depth, prediction, cameras)
    views = cameras.camera_from_world, cameras.intrinsics
    keyframes, key_depth = prediction.keyframes, depth
    depth, confidence = interpolate_depth(frames, *views, keyframes, key_depth, confidence, wanted)
    if len(between := np.setdiff1d(wanted, keyframes)):
        posed = PosedImages(frames, *views, depth.shape[1:])
        for frame, index in zip(between.tolist(), between - wanted.start, strict=True):
            depth[index] = follow_movers(depth[index], frame, posed, keyframes, key_depth)
    own = slice(wanted.start, wanted.stop)
    masks = find_masks(frames[own], views[0][own], views[1][own], depth)
    return DenseMaps(depth, confidence, masks)


def _refined(depth: DepthMaps, prediction: Prediction, cameras: ChunkSolution) -> DepthMaps:
    assert cameras.anchors is not None
    keyframes = prediction.keyframes
    views = cameras.camera_from_world[keyframes], cameras.intrinsics[keyframes]
    anchors = cameras.anchors.in_frames(keyframes)
    steady = without_flicker(depth * np.float32(anchor_scale(depth, anchors)), *views)
    if not len(anchors.depth):
        return steady
    aligned = align_depth(steady, anchors)
    before, after = (depth_scores(d, d, *views)["depth_disagreement"] for d in (steady, aligned))
    return aligned if after < (1 - _MIN_ALIGNMENT_GAIN) * before else steady
