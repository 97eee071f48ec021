"""Whether each step of a path is borne out by the tracks that cross it.

A wrong step hides from the errors of the inliers, since the tracks that it contradicts are counted
as outliers. So every step is also held against all of its matches.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import triangulate
from annotate.geometry.bundle.errors import track_errors
from annotate.geometry.bundle.model import Projection
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.interface import GeometryError

_AGREEING_PIXELS = 2.0
_MIN_MATCHES = 40
"""Fewer may all be on one thing that moves, or on one look-alike."""
MIN_STEP_AGREEMENT = 0.3
MIN_SCALE_LINK = 6


def link_scores(scene: Reconstruction) -> dict[str, float]:
    """`step_agreement`, and `scale_link` if a travelling camera has three keyframes.

    - `step_agreement`: the least share of two keyframes' matches that their cameras explain.
    - `scale_link`: the fewest inliers that carry the scale to a keyframe, or past it.
    """
    scores = {"step_agreement": _step_agreement(scene.fit)}
    if len(scene.keyframes) > 2 and scene.is_anchor.any():
        tracks = scene.fit.tracks.only(scene.is_inlier & (scene.fit.tracks.lengths > 2))
        counts = np.r_[np.diff(tracks.frame_starts), tracks.passing[1:-1]]
        scores["scale_link"] = float(counts.min())
    return scores


def check_links(scores: Mapping[str, float]) -> None:
    """Raise `GeometryError` if a step cannot be trusted."""
    if (share := scores["step_agreement"]) < MIN_STEP_AGREEMENT:
        raise GeometryError(f"the cameras explain only {share:.0%} of two frames' matches")
    if (count := scores.get("scale_link", np.inf)) < MIN_SCALE_LINK:
        raise GeometryError(f"only {count:.0f} features carry the scale from a step to the next")


def _step_agreement(fit: Projection) -> float:
    tracks = fit.tracks
    order = np.lexsort((tracks.frame, tracks.track))
    is_step = (np.diff(tracks.track[order]) == 0) & (np.diff(tracks.frame[order]) == 1)
    before, after = order[:-1][is_step], order[1:][is_step]
    if not len(before):
        return 1.0
    # Each match becomes a track of its own, so that no other step's fault is held against it.
    rows, match = np.r_[before, after], np.tile(np.arange(len(before)), 2)
    pairs = replace(tracks.where(rows), track=match, track_count=len(before))
    pairs = pairs.where(np.argsort(pairs.frame, kind="stable"))
    agrees = track_errors(triangulate(fit.views, pairs)) < _AGREEING_PIXELS
    step, weight = tracks.frame[before], tracks.weight[before]
    is_judged = np.bincount(step) >= _MIN_MATCHES
    shares = np.bincount(step, weight * agrees)[is_judged] / np.bincount(step, weight)[is_judged]
    return float(shares.min(initial=1))
