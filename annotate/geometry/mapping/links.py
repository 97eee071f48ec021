"""Whether each step of a path is borne out by the tracks that cross it.

A wrong step hides from the errors of the inliers, since the tracks that it contradicts are counted
as outliers. So every step is also held against all of its matches.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from annotate.geometry.bundle.adjust import triangulate
from annotate.geometry.bundle.errors import track_errors
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.interface import GeometryError
from annotate.geometry.tracking.table import PerObservation, Tracks

_AGREEING_PIXELS, _AGREEING_FACTOR = 2.0, 8.0
_DEPTH_PIXELS = 1.5
"""The parallax that gives a track a rough depth."""
_ESTABLISHED_TRACKS = 20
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
        scores["scale_link"] = float(scale_links(scene).min())
    return scores


def scale_links(scene: Reconstruction) -> Int[np.ndarray, "keyframe"]:
    """How many inliers carry the scale to each keyframe and past it, whichever are fewer."""
    tracks = scene.fit.tracks.only(scene.is_inlier & (scene.fit.tracks.lengths > 2))
    counts = np.diff(tracks.frame_starts)
    before, after = _parallax(scene.fit.views, tracks)
    # A track carries the scale between where it has got a depth and where it could still get one.
    begun, ended = np.full((2, tracks.track_count), tracks.frame_count)
    has_depth = before > _DEPTH_PIXELS
    np.minimum.at(begun, tracks.track[has_depth], tracks.frame[has_depth])
    np.minimum.at(ended, tracks.track[after <= _DEPTH_PIXELS], tracks.frame[after <= _DEPTH_PIXELS])
    starts, stops = (np.bincount(at[begun < ended], minlength=len(counts)) for at in (begun, ended))
    carrying = np.cumsum(starts - stops)

    # There is no scale to lose before the camera has travelled, nor after. A standstill that was
    # recognised as one parts the path into runs with scales of their own.
    has_come, will_go = (
        np.bincount(tracks.frame, side > 2 * _DEPTH_PIXELS, len(counts)) >= _ESTABLISHED_TRACKS
        for side in (before, after)
    )
    standstills = np.flatnonzero(~np.diff(scene.fit.views.centre, axis=0).any(axis=1)) + 1
    for run in np.split(np.arange(len(counts)), standstills):
        is_between = (has_come[run].cumsum() > 0) & (will_go[run][::-1].cumsum()[::-1] > 0)
        counts[run[is_between]] = np.minimum(counts, carrying)[run[is_between]]
    return counts


def _parallax(views: CameraSet, tracks: Tracks) -> tuple[PerObservation, PerObservation]:
    """In pixels, between each observation and the first of its track, and the last."""
    rays, last_rows = views.rays(tracks), np.zeros(tracks.track_count, int)
    np.maximum.at(last_rows, tracks.track, np.arange(len(tracks)))
    before, after = (
        np.linalg.norm(rays - rays[:, rows[tracks.track]], axis=0) * views.focal.mean()
        for rows in (tracks.first_rows, last_rows)
    )
    return before, after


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
    errors = track_errors(triangulate(fit.views, pairs))
    # A hand-held pan that is taken for a pure turn misses every match by a little.
    agrees = errors < max(_AGREEING_PIXELS, _AGREEING_FACTOR * float(np.median(errors)))
    step, weight = tracks.frame[before], tracks.weight[before]
    is_judged = np.bincount(step) >= _MIN_MATCHES
    shares = np.bincount(step, weight * agrees)[is_judged] / np.bincount(step, weight)[is_judged]
    return float(shares.min(initial=1))
