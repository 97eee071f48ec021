"""Which frames are worth matching, and against which others."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import Anchors
from clipset.cameras import pixel_centres

# Parallax is in short sides of the image, at the frame's median depth.
# Short baselines are rarely occluded or ambiguous; long ones are precise.
SOURCE_PARALLAX = (0.025, 0.06, 0.12)
# Below this, the error of the cameras alone would move depth by tens of percent.
MIN_PARALLAX = 0.008
MIN_OVERLAP = 0.4
# A new keyframe is due after this much parallax, this share of new view, or this many frames.
KEYFRAME_PARALLAX = 0.06
KEYFRAME_NOVELTY = 0.2
KEYFRAME_GAP = 12
# A frame with fewer anchors borrows those of its neighbours.
MIN_ANCHORS = 30


@dataclass(frozen=True)
class Keyframe:
    """A frame to match, its sources, and the inverse depths to search."""

    frame: int
    source_groups: list[list[int]]
    """Earlier and later frames: what is hidden from one group is usually visible to the other."""
    typical: float
    nearest: float
    parallax: float
    """Pixels that the widest source moves per unit of inverse depth."""


def plan_keyframes(
    pixel_from_world: Float[np.ndarray, "frame 4 4"], anchors: Anchors, height: int, width: int
) -> list[Keyframe]:
    """Keyframes in order, leaving out those without parallax to any frame."""
    if not len(anchors.depth):
        return []
    keyframes, frame, last = [], 0, len(pixel_from_world) - 1
    while True:
        typical, nearest = _inverse_depth_range(anchors, frame)
        others_from_own = pixel_from_world @ np.linalg.inv(pixel_from_world[frame])
        parallax, overlap = _compare_views(others_from_own, typical, height, width)
        if groups := _choose_sources(frame, parallax, overlap):
            widest = max(parallax[group].max() for group in groups) * min(height, width)
            keyframes.append(Keyframe(frame, groups, typical, nearest, widest / typical))
        if frame == last:
            return keyframes
        changed = (parallax > KEYFRAME_PARALLAX) | (overlap < 1 - KEYFRAME_NOVELTY)
        ahead = range(frame + 1, min(frame + KEYFRAME_GAP, last) + 1)
        frame = next((later for later in ahead if changed[later]), ahead[-1])


def _inverse_depth_range(anchors: Anchors, frame: int) -> tuple[float, float]:
    """The median, and a bound beyond the nearest anchors: plain things may be nearer still."""
    gaps = np.abs(anchors.frame - frame)
    enough = min(MIN_ANCHORS, len(gaps)) - 1
    inverse_depth = 1 / anchors.depth[gaps <= max(3, np.partition(gaps, enough)[enough])]
    typical, near = np.percentile(inverse_depth, [50, 99])
    return float(typical), float(max(1.4 * near, 2.5 * typical))


def _compare_views(
    others_from_own: Float[np.ndarray, "frame 4 4"], inverse_depth: float, height: int, width: int
) -> tuple[Float[np.ndarray, "frame"], Float[np.ndarray, "frame"]]:
    """Each frame's parallax on a wall at `inverse_depth`, and how much of that wall it sees."""
    grid = pixel_centres(12, 12).reshape(-1, 2) * (width, height)
    points = np.column_stack([grid, np.ones(len(grid)), np.full(len(grid), inverse_depth)])
    landed = others_from_own[:, :3] @ points.T
    scale = np.maximum(landed[:, 2:], 1e-6)
    pixels = landed[:, :2] / scale
    seen = ((pixels > 0) & (pixels < [[width], [height]])).all(axis=1)
    epipole = others_from_own[:, :3, 3:]
    shift = np.linalg.norm((epipole[:, :2] - pixels * epipole[:, 2:]) / scale, axis=1)
    mean_shift = (shift * seen).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    return mean_shift * inverse_depth / min(height, width), seen.mean(axis=1)


def _choose_sources(frame: int, parallax: np.ndarray, overlap: np.ndarray) -> list[list[int]]:
    usable = np.flatnonzero((parallax >= MIN_PARALLAX) & (overlap >= MIN_OVERLAP))
    groups = []
    for side in (usable[usable < frame], usable[usable > frame]):
        penalty = 1.5 * (1 - overlap[side]) + 0.003 * np.abs(side - frame)
        chosen = []
        for target in SOURCE_PARALLAX[: len(side)]:
            best = np.argmin(np.abs(np.log(parallax[side] / target)) + penalty)
            chosen.append(int(side[best]))
            penalty[best] = np.inf
        if chosen:
            groups.append(chosen)
    return groups
