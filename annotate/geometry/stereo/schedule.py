"""Which frames are worth matching, and against which others."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import Anchors
from clipset.stereo.keyframe import MIN_PARALLAX, Keyframe, compare_views
from clipset.stereo.reprojection import PosedImages

# Parallax is in short sides of the image, at the frame's median depth.
# Short baselines are rarely occluded or ambiguous; long ones are precise.
SOURCE_PARALLAX = (0.04, 0.11)
MIN_OVERLAP = 0.4
# A new keyframe is due after this much parallax, this share of new view, or this many frames.
KEYFRAME_PARALLAX = 0.03
KEYFRAME_NEW_VIEW = 0.12
KEYFRAME_GAP = 10
# Keyframes take nearly all the time, so a fast camera spaces them wider until they are this few.
STRIDES = (1, 1.5, 2, 3, 4, 6, 8)
FRAMES_PER_KEYFRAME = 10
EXTRA_KEYFRAMES = 6
# A frame with fewer anchors borrows those of its neighbours.
MIN_ANCHORS = 30
# Plain things close by, such as a door frame, have no anchors: search this much nearer than usual.
NEAR_FACTOR = 10


Outlook = tuple[Keyframe | None, Float[np.ndarray, "frame"], Float[np.ndarray, "frame"]]
"""A frame as a keyframe, if it can be one, and its parallax and overlap with every frame."""


def plan_keyframes(views: PosedImages, anchors: Anchors) -> list[Keyframe]:
    """Keyframes in order, leaving out those without parallax to any frame."""
    if not len(anchors.depth):
        return []
    count, outlook = len(views.images), cache(partial(_outlook, views, anchors))
    for stride in STRIDES:
        keyframes = _keyframes_at(outlook, count - 1, stride)
        if len(keyframes) <= EXTRA_KEYFRAMES + count / FRAMES_PER_KEYFRAME:
            break
    return keyframes


def _outlook(views: PosedImages, anchors: Anchors, frame: int) -> Outlook:
    typical, nearest = _inverse_depth_range(anchors, frame)
    parallax, overlap = compare_views(views, frame, typical)
    if not (sources := _choose_sources(frame, parallax, overlap)):
        return None, parallax, overlap
    widest = max(parallax[side].max() for side in sources) * min(views.height, views.width)
    return Keyframe(frame, sources, typical, nearest, widest / typical), parallax, overlap


def _keyframes_at(outlook: Callable[[int], Outlook], last: int, stride: float) -> list[Keyframe]:
    keyframes, frame = [], 0
    while True:
        keyframe, parallax, overlap = outlook(frame)
        if keyframe:
            keyframes.append(keyframe)
        if frame == last:
            return keyframes
        changed = parallax > stride * KEYFRAME_PARALLAX
        changed |= 1 - overlap > np.sqrt(stride) * KEYFRAME_NEW_VIEW
        ahead = range(frame + 1, min(frame + KEYFRAME_GAP, last) + 1)
        frame = next((later for later in ahead if changed[later]), ahead[-1])


def _inverse_depth_range(anchors: Anchors, frame: int) -> tuple[float, float]:
    """The median, and a bound beyond the nearest anchors."""
    gaps = np.abs(anchors.frame - frame)
    enough = min(MIN_ANCHORS, len(gaps)) - 1
    inverse_depth = 1 / anchors.depth[gaps <= max(3, np.partition(gaps, enough)[enough])]
    typical, near = np.percentile(inverse_depth, [50, 99])
    return float(typical), float(max(1.5 * near, NEAR_FACTOR * typical))


def _choose_sources(frame: int, parallax: np.ndarray, overlap: np.ndarray) -> list[list[int]]:
    usable = np.flatnonzero((parallax >= MIN_PARALLAX) & (overlap >= MIN_OVERLAP))
    sides = []
    for side in (usable[usable < frame], usable[usable > frame]):
        # Of frames with like parallax, those that see more and are nearer in time are better.
        penalty = 1.5 * (1 - overlap[side]) + 0.003 * np.abs(side - frame)
        chosen = []
        for target in SOURCE_PARALLAX[: len(side)]:
            best = np.argmin(np.abs(np.log(parallax[side] / target)) + penalty)
            chosen.append(int(side[best]))
            penalty[best] = np.inf
        if chosen:
            sides.append(sorted(chosen, key=lambda source: parallax[source]))
    return sides
