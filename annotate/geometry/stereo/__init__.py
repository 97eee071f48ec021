"""Dense depth from frames whose cameras are known."""

import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import Anchors, DepthMaps, Frames
from annotate.geometry.reprojection import reciprocal
from annotate.geometry.stereo.fusion import Surface, fuse
from annotate.geometry.stereo.matching import Matcher
from annotate.geometry.stereo.schedule import plan_keyframes
from annotate.geometry.stereo.sweep import sweep
from annotate.geometry.stereo.views import Views


def dense_depth(
    frames: Frames,
    camera_from_world: Float[np.ndarray, "frame 4 4"],
    intrinsics: Float[np.ndarray, "frame 3 3"],
    anchors: Anchors,
    wanted: range,
) -> tuple[DepthMaps, DepthMaps]:
    """Depth and confidence of the `wanted` frames, with a short side of at most 256 pixels."""
    views = Views(frames, camera_from_world, intrinsics)
    depth, confidence = np.zeros((2, len(wanted), views.height, views.width), np.float32)
    surfaces = []
    for keyframe in plan_keyframes(views.pixel_from_world, anchors, views.height, views.width):
        inverse_depth, sharpness = sweep(
            Matcher(views, keyframe), keyframe, views.images[keyframe.frame]
        )
        surfaces.append(Surface(keyframe.frame, inverse_depth, (sharpness / 10).clip(0.02, 1)))
    for index, frame in enumerate(wanted if surfaces else ()):
        near = sorted(surfaces, key=lambda surface: abs(surface.frame - frame))[:4]
        fused = fuse([surface.seen_from(frame, views) for surface in near], [1.0] * len(near))
        depth[index], confidence[index] = reciprocal(fused.inverse_depth), fused.confidence
    return depth, confidence
