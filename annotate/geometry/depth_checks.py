"""Scores of dense depth that need no reference, and the limits beyond which it is rejected."""

from collections.abc import Mapping

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import DepthMaps, GeometryError
from clipset.cameras import centres
from clipset.images import resize
from clipset.stereo.reprojection import FloatMap, pixel_from_world, reciprocal, reproject

# Maps are compared at about this short side: medians need no more pixels.
SHORT_SIDE = 64
# Neighbours show a sudden jump; frames this far apart show depth that does not fit the cameras.
WIDE_GAP = 10
# Two frames are compared only if they share this much of the image.
MIN_SHARED = 0.1
# And only if they stand closer than this share of the depth: further apart, they see other sides.
MAX_BASELINE = 0.5
# A jump in scale moves nearly every pixel; a door frame sweeping past may move half of them.
JUMP_FACTOR = 1.25
JUMP_SHARE = 0.85
# Confidence that varies by less than this share of its mean ranks nothing.
FLAT_SPREAD = 0.01

MIN_COVERAGE = 0.1
MAX_DISAGREEMENT = 0.05


def depth_scores(
    depth: DepthMaps,
    confidence: DepthMaps,
    camera_from_world: Float[np.ndarray, "frame 4 4"],
    intrinsics: Float[np.ndarray, "frame 3 3"],
) -> dict[str, float]:
    """Means over frames, so that the scores of chunks can be averaged.

    - `depth_coverage`: the share of pixels with depth.
    - `depth_disagreement`: the median |log ratio| of a frame's depth to a later frame's.
    - `depth_jumps`: the share of frames whose scale differs from the next frame's.
    - `flat_confidence`: the share of frames whose confidence is the same everywhere.
    """
    shrink = min(1.0, SHORT_SIDE / min(depth.shape[1:]))
    height, width = (round(shrink * side) for side in depth.shape[1:])

    def small(full: FloatMap) -> FloatMap:
        return resize(np.asarray(full, np.float32), height, width, nearest=True)

    maps = [reciprocal(small(frame)) for frame in depth]
    cameras = pixel_from_world(camera_from_world, intrinsics, height, width)
    positions = centres(camera_from_world)
    inverse_depths = np.array([np.median(own[own > 0]) if own.any() else 0.0 for own in maps])

    def log_ratios(gap: int) -> list[np.ndarray]:
        transfers = cameras[gap:] @ np.linalg.inv(cameras[: len(cameras) - gap])
        baselines = np.linalg.norm(positions[gap:] - positions[: len(positions) - gap], axis=1)
        near = np.flatnonzero(baselines * inverse_depths[: len(baselines)] <= MAX_BASELINE)
        pairs = (_log_ratio(maps[index], maps[index + gap], transfers[index]) for index in near)
        return [ratio for ratio in pairs if len(ratio) >= MIN_SHARED * height * width]

    adjacent = log_ratios(1)
    wide = log_ratios(max(1, min(WIDE_GAP, len(maps) // 4))) or adjacent
    known = [small(values)[own > 0] for values, own in zip(confidence, maps, strict=True)]
    return {
        "depth_coverage": _mean([np.mean(frame > 0) for frame in depth]),
        "depth_disagreement": _mean([np.median(np.abs(ratio)) for ratio in wide]),
        "depth_jumps": _mean([_is_jump(ratio) for ratio in adjacent]),
        "flat_confidence": _mean([v.std() <= FLAT_SPREAD * v.mean() for v in known if len(v)]),
    }


def check_depth(scores: Mapping[str, float]) -> None:
    """Raise `GeometryError` if the depth of a clip with parallax cannot be trusted."""
    if (coverage := scores["depth_coverage"]) < MIN_COVERAGE:
        raise GeometryError(f"only {coverage:.0%} of the pixels have depth")
    if (jumps := scores["depth_jumps"]) > 0:
        raise GeometryError(f"the scale of depth jumps after {jumps:.1%} of the frames")
    if (disagreement := scores["depth_disagreement"]) > MAX_DISAGREEMENT:
        raise GeometryError(f"depth disagrees between frames by {disagreement:.0%}")


def depth_flags(scores: Mapping[str, float]) -> tuple[str, ...]:
    """What a user should know of depth that passes."""
    return ("flat_confidence",) if scores["flat_confidence"] > 0.5 else ()


def _log_ratio(own: FloatMap, other: FloatMap, other_from_own: np.ndarray) -> np.ndarray:
    reprojected = reproject(own, other_from_own)
    theirs = reprojected.sample(other, cv2.INTER_NEAREST)
    shared = (own > 0) & (theirs > 0)
    return np.log(reprojected.inverse_depth[shared] / theirs[shared])


def _is_jump(log_ratio: Float[np.ndarray, "shared"]) -> bool:
    return bool(np.mean(np.abs(log_ratio) > np.log(JUMP_FACTOR)) > JUMP_SHARE)


def _mean(values: list) -> float:
    return float(np.mean(values)) if values else 0.0
