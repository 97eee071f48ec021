"""The tracks that lie on moving things, by the final cameras.

A thing that glides along the camera's path matches from frame to frame at a false depth. A track
follows it to a tenth of a pixel for many frames, and over those no one depth fits.
"""

import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from annotate.geometry.bundle.adjust import triangulate
from annotate.geometry.bundle.errors import track_errors
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.interface import Sightings
from annotate.geometry.tracking.table import Tracks

_MIN_LENGTH = 4
# What is usual is read from the better tracks, since most of all may be on a mover.
_USUAL_QUANTILE, _FAR_OFF_PIXELS = 0.3, 3.0
_OFF_FACTOR, _MIN_OFF_PIXELS = 5.0, 0.5
# A few tracks that are off have slipped, as on gloss or at an occluding edge.
_NEIGHBOURS, _MIN_COMPANY = 20, 0.8
# On one body they are off the same way, and on a pattern that flickers each goes its own.
_MIN_ACCORD = 0.5


def judge_tracks(views: CameraSet, tracks: Tracks) -> Sightings:
    """A track moves if no still point explains it, nor most of the tracks around it."""
    tracks = tracks.only(tracks.lengths >= _MIN_LENGTH).compact()
    if not len(tracks):
        return Sightings.none()
    fit = triangulate(views, tracks)
    errors = track_errors(fit)
    fitting = errors[tracks.track][errors[tracks.track] < _FAR_OFF_PIXELS]
    usual = np.quantile(fitting, _USUAL_QUANTILE) if len(fitting) else np.inf
    is_off = errors > max(_OFF_FACTOR * usual, _MIN_OFF_PIXELS)
    is_moving = _in_company(is_off, fit)
    rows = is_moving | ~is_off[tracks.track]
    points = views.lens.undistort_points(tracks.pixels[rows]).astype(np.float32)
    return Sightings(tracks.frame[rows].astype(np.int32), points, is_moving[rows])


def _in_company(is_off: Bool[np.ndarray, "track"], fit: Projection) -> Bool[np.ndarray, "row"]:
    """The observations of the tracks that are off, as are nearly all around one beside them."""
    tracks, found = fit.tracks, np.zeros(len(fit.tracks), bool)
    ways = (fit.residuals / np.sqrt(fit.squared_errors + 1e-12)).T
    for rows in map(tracks.rows_of, range(tracks.frame_count)):
        own, pixels = is_off[tracks.track[rows]], tracks.pixels[rows]
        if own.sum() > _NEIGHBOURS:
            groups = KDTree(pixels).query(pixels[own], _NEIGHBOURS + 1)[1]
            groups = groups[own[groups].mean(axis=1) > _MIN_COMPANY]
            accord = np.linalg.norm(ways[rows][groups].mean(axis=1), axis=1)
            found[rows][groups[accord > _MIN_ACCORD]] = True
    return found & is_off[tracks.track]
