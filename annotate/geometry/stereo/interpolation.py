"""Carrying the depth of keyframes into the frames between them."""

from collections.abc import Sequence

import cv2
import numpy as np

from annotate.geometry.interface import DepthMaps, Frames
from clipset.cameras import Intrinsics, Transforms
from clipset.stereo.fusion import Surface, vote
from clipset.stereo.reprojection import PosedImages, reciprocal
from clipset.stereo.tidy import smoothed, without_gaps

# Gaps that no keyframe sees are closed from this many pixels away.
GAP_RADIUS = 12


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
    if nearest[0].frame == frame and nearest[0].inverse_depth.all():
        return nearest[0]
    weights = [1 / (abs(keyframe.frame - frame) + 0.1) for keyframe in nearest]
    fused = vote([keyframe.seen_from(frame, views) for keyframe in nearest], weights)
    inverse_depth = cv2.medianBlur(without_gaps(fused.inverse_depth, GAP_RADIUS), 3)
    return Surface(frame, smoothed(inverse_depth), fused.confidence)
