"""Scores of a clip's cameras that need no reference, and the limits that they must keep."""

from collections.abc import Mapping

import numpy as np

from annotate.geometry.bundle.errors import frame_errors, median_by_track
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.interface import GeometryError
from annotate.geometry.mapping.blanks import is_bridged
from annotate.geometry.mapping.links import check_links, link_scores

# Errors are in pixels of the tracked image.
MAX_REPROJECTION_ERROR = 1.5
MAX_FRAME_ERROR = 5.0
MIN_TRACKS = 12
MIN_LINK = 25
"""A link has to carry a whole pose and the scale, unless the camera only rotates."""
_NO_PARALLAX_DEGREES = 1e-3


def camera_scores(scene: Reconstruction, views: CameraSet) -> dict[str, float]:
    """How well `views` agree with the tracks.

    - `reprojection_error`: the median over frames of a frame's median error.
    - `worst_frame_error`: the greatest of those.
    - `fewest_tracks`: the inliers in the frame that has fewest.
    - `interpolated_frames`: how many frames, such as flashes, lie between cameras but show nothing.
    - `weakest_link`: the fewest inliers that tie the frames before some keyframe to the rest.
    - `track_inliers`: the share of observations in keyframes that are on inliers.
    - `parallax_degrees`: the median angle under which a track was seen.
    """
    errors, counts = np.zeros((2, len(views)))
    for frames in scene.batches():
        fit = scene.seen_from(views, frames)
        errors[frames], counts[frames] = frame_errors(fit), np.diff(fit.tracks.frame_starts)
    errors[counts < MIN_TRACKS] = np.nan  # So few prove nothing.
    if np.isnan(errors).all():
        return {"fewest_tracks": float(counts.min()), "weakest_link": 0.0}
    is_judged = ~is_bridged(views, scene.is_blank)
    return {
        "reprojection_error": float(np.nanmedian(errors)),
        "worst_frame_error": float(np.nanmax(errors)),
        "fewest_tracks": float(counts[is_judged].min()),
        "interpolated_frames": float((~is_judged).sum()),
        "weakest_link": _weakest_link(scene),
        **link_scores(scene),
        "track_inliers": float(scene.is_inlier[scene.fit.tracks.track].mean()),
        "parallax_degrees": float(np.degrees(median_by_track(scene.fit, scene.parallax))),
    }


def _weakest_link(scene: Reconstruction) -> float:
    tracks = scene.fit.tracks
    begun, ended = (np.bincount(at, scene.is_inlier, tracks.frame_count) for at in tracks.spans)
    links = np.cumsum(begun - ended)[:-1]
    # A link at an end holds a single frame, of which no more is asked than of any other.
    return float((links[1:-1] if len(links) > 2 else links).min())


def check_support(scores: Mapping[str, float]) -> None:
    """Raise `GeometryError` unless the tracks alone fit and carry every step of the path."""
    check_counts(scores)
    check_links(scores)
    check_fit(scores)


def check_counts(scores: Mapping[str, float]) -> None:
    """Raise `GeometryError` if the tracks are too few to carry cameras that rest on them alone."""
    if (count := scores.get("fewest_tracks", 0)) < MIN_TRACKS:
        raise GeometryError(f"a frame has only {count:.0f} features that agree with its camera")
    translates = scores["parallax_degrees"] > _NO_PARALLAX_DEGREES
    if (count := scores["weakest_link"]) < (MIN_LINK if translates else MIN_TRACKS):
        raise GeometryError(f"only {count:.0f} features join two parts of the clip, as at a cut")


def check_fit(scores: Mapping[str, float]) -> None:
    """Raise `GeometryError` if the tracks speak against the cameras."""
    if (error := scores.get("reprojection_error", 0)) > MAX_REPROJECTION_ERROR:
        raise GeometryError(f"the cameras miss the tracked features by {error:.1f} pixels")
    if (error := scores.get("worst_frame_error", 0)) > MAX_FRAME_ERROR:
        raise GeometryError(f"one camera misses the tracked features by {error:.1f} pixels")
