"""Carrying the depth of keyframes into the frames between them."""

from collections.abc import Sequence

import cv2
import numpy as np

from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.reprojection import FloatMap, PosedImages, reciprocal
from annotate.geometry.stereo.fusion import Surface, vote
from clipset.cameras import Intrinsics, Transforms

# Gaps that no keyframe sees are closed from this many pixels away.
GAP_RADIUS = 12
# Bumps of a few pixels and under this share of the depth are beyond what matching resolves.
RIPPLE = 0.02


def interpolate_depth(
    frames: Frames,
    camera_from_world: Transforms,
    intrinsics: Intrinsics,
    keyframes: Sequence[int] | np.ndarray,
    key_depth: DepthMaps,
    key_confidence: DepthMaps,
    wanted: range,
) -> tuple[DepthMaps, DepthMaps]:
    """The depth and confidence of the `wanted` frames, from those of the rising `keyframes`.

    The maps keep their size, and those of the keyframes stay as they are.
    """
    views = PosedImages(frames, camera_from_world, intrinsics, key_depth.shape[1:])
    given = {int(frame): index for index, frame in enumerate(keyframes)}
    surfaces = [
        Surface(frame, reciprocal(key_depth[index]), key_confidence[index].astype(np.float32))
        for frame, index in given.items()
    ]
    depth, confidence = np.zeros((2, len(wanted), views.height, views.width), np.float32)
    for index, frame in enumerate(wanted):
        if frame in given:
            depth[index], confidence[index] = key_depth[given[frame]], key_confidence[given[frame]]
            continue
        surface = interpolate(surfaces, frame, views)
        depth[index] = reciprocal(surface.inverse_depth)
        # A gap that was closed is as doubtful as the most doubtful depth that was given.
        least = surface.confidence.min(where=surface.confidence > 0, initial=1)
        confidence[index] = np.maximum(surface.confidence, least) * (depth[index] > 0)
    return depth, confidence


def interpolate(keyframes: list[Surface], frame: int, views: PosedImages) -> Surface:
    """Any frame's surface, from the keyframes on either side of it."""
    earlier = [keyframe for keyframe in keyframes if keyframe.frame <= frame]
    nearest = earlier[-1:] + keyframes[len(earlier) :][:1]
    weights = [1 / (abs(keyframe.frame - frame) + 0.1) for keyframe in nearest]
    fused = vote([keyframe.seen_from(frame, views) for keyframe in nearest], weights)
    # A gap is background that has come into view, so it takes the farthest depth beside it.
    inverse_depth = np.where(fused.inverse_depth > 0, fused.inverse_depth, np.float32(np.inf))
    window = np.ones((5, 5), np.uint8)
    for _ in range(GAP_RADIUS // 2):
        farthest = cv2.erode(inverse_depth, window, borderType=cv2.BORDER_REPLICATE)
        np.copyto(inverse_depth, farthest, where=np.isinf(inverse_depth))
    inverse_depth[np.isinf(inverse_depth)] = 0
    return Surface(frame, _smoothed(cv2.medianBlur(inverse_depth, 3)), fused.confidence)


def _smoothed(inverse_depth: FloatMap) -> FloatMap:
    """Without the ripple of matching and resampling, which is noise and costs bytes; edges stay."""
    blurred = cv2.GaussianBlur(inverse_depth, (7, 7), 0)
    limit = RIPPLE * inverse_depth
    return inverse_depth + (blurred - inverse_depth) * (np.abs(blurred - inverse_depth) < limit)
