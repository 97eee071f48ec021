"""Groups of tracks that may lie on a thing that moves."""

from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.tracking.table import Tracks, weighted_median

Group = Bool[np.ndarray, "track"]

_MIN_MATCHES = 16
_STANDS_OUT = 4.0  # Times the median misfit.
_FLAT_PIXELS = 0.3


def suspect_groups(tracks: Tracks) -> tuple[Group, Group]:
    """The tracks far off the motion of most of the picture, and those of its largest flat layer.

    The first are near or move fast. The second lie on a wall, or on something that keeps pace
    with the picture.
    """
    misfit, flat, steps = np.zeros((3, tracks.track_count))
    is_drawn = np.random.default_rng(0).random(len(tracks)) < tracks.weight
    for pair in pairwise(range(tracks.frame_count)):
        one, other = tracks.shared_rows(*pair)
        if is_drawn[one].sum() < _MIN_MATCHES:
            continue
        matches, seen = (tracks.pixels[one], tracks.pixels[other]), tracks.track[one]
        errors = _homography_errors(*matches, is_drawn[one], cv2.LMEDS)
        misfit[seen] += errors / max(weighted_median(errors, tracks.weight[one]), _FLAT_PIXELS)
        flat[seen] += _homography_errors(*matches, is_drawn[one], cv2.RANSAC) < 2 * _FLAT_PIXELS
        steps[seen] += 1
    return misfit > _STANDS_OUT * steps, flat > steps / 2


def _homography_errors(
    before: np.ndarray, after: np.ndarray, fitted: Bool[np.ndarray, "match"], method: int
) -> Float[np.ndarray, "match"]:
    homography, _ = cv2.findHomography(
        before[fitted], after[fitted], method, _FLAT_PIXELS, maxIters=300
    )
    carried = (
        before if homography is None else cv2.perspectiveTransform(before[None], homography)[0]
    )
    return np.linalg.norm(carried - after, axis=1)
