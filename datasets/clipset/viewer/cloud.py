"""A clip's coloured points, in the axes of its first camera and with a median depth of 1."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Int, UInt8

from clipset.cameras import depth_to_world, relative_to_first, scale_world
from clipset.clip import Clip
from clipset.images import resize


@dataclass(frozen=True)
class Cloud:
    points: Float32[np.ndarray, "point 3"]
    colours: UInt8[np.ndarray, "point 3"]
    confidence: Float32[np.ndarray, "point"]
    frame: Int[np.ndarray, "point"]


def viewing_scale(clip: Clip) -> float:
    """Units differ from clip to clip, and one size of point and camera must suit them all."""
    return 1 / (clip.scores.get("median_depth") or 1.0)


def lift(clip: Clip, frames: list[int], max_points: int) -> Cloud:
    """The pixels of these frames that have depth, thinned to about `max_points` or fewer."""
    scale = viewing_scale(clip)
    cameras = scale_world(relative_to_first(clip.camera_from_world), scale)
    depths, confidences = clip.depth(frames), clip.confidence(frames)
    rng, parts = np.random.default_rng(0), []
    for frame, image, depth, confidence in zip(
        frames, clip.frames(frames), depths, confidences, strict=True
    ):
        # Thinned at random: a regular grid from each frame would add up to moiré.
        is_kept = (depth > 0) & (rng.random(depth.shape) < max_points / depths.size)
        points = depth_to_world(depth * scale, clip.intrinsics[frame], cameras[frame])[is_kept]
        colours = resize(image, *depth.shape)[is_kept]
        numbers = np.full(len(points), frame)
        parts.append((points.astype(np.float32), colours, confidence[is_kept], numbers))
    return Cloud(*map(np.concatenate, zip(*parts, strict=True)))
