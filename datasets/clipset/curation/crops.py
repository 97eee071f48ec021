"""Whether one clip is another with its edges cut off, from their landmarks."""

from itertools import product

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from clipset.curation.hashing import are_alike, mirrored
from clipset.curation.landmarks import PLACE_STEPS

Landmarks = Shaped[np.ndarray, "*clip frame landmark"]
Positions = Float[np.ndarray, "match 2"]

# The most that is cut from the width, and from the height, in both edges together.
_MAX_CUT = 0.25
_CUT_STEPS = 20
# Between a landmark's place and where a crop puts it, as a share of the side.
_TOLERANCE = 0.01
# More than whole frames may, since the positions of landmarks have to agree too.
_MAX_DIFFERING_BITS = 14
# A frame counts with two inliers. Under four in the best frame fit some crop by chance.
_MIN_INLIERS, _MIN_BEST_INLIERS = 2, 4
# Of all that match. Under a moving camera, near and far ones do not fit the same crop.
_MIN_INLIER_RATIO = 0.7
_CUTS = np.array(
    [each for each in product(range(_CUT_STEPS + 1), repeat=2) if sum(each) <= _CUT_STEPS]
) * (_MAX_CUT / _CUT_STEPS)


def are_crops(first: Landmarks, second: Landmarks, min_share: float) -> Bool[np.ndarray, "clip"]:
    """True where one and the same crop, of either clip, gives this share of the other's frames."""
    verdicts = np.zeros(len(first), bool)
    needed = min_share * first.shape[1]
    for other in (second, _mirrored(second)):
        matches = _matches(first, other)
        is_possible = (matches.any(axis=3).sum(axis=2) >= _MIN_INLIERS).sum(axis=1) >= needed
        for clip in np.flatnonzero(is_possible):
            frames, own, others = np.nonzero(matches[clip])
            matched = _positions(first[clip, frames, own]), _positions(other[clip, frames, others])
            verdicts[clip] |= any(
                _frames_that_fit(whole, cropped, frames) >= needed
                for whole, cropped in (matched, matched[::-1])
            )
    return verdicts


def _mirrored(landmarks: Landmarks) -> Landmarks:
    flipped = landmarks.copy()
    flipped["hash"], flipped["x"] = mirrored(landmarks["hash"]), PLACE_STEPS - 1 - landmarks["x"]
    return flipped


def _matches(first: Landmarks, second: Landmarks) -> Bool[np.ndarray, "clip frame first second"]:
    first, second = first[..., :, None], second[..., None, :]
    # What stays in its place is no sign of a crop: unrelated clips share watermarks.
    moved_x, moved_y = (np.abs(first[axis].astype(np.int16) - second[axis]) > 1 for axis in "xy")
    return are_alike(first["hash"], second["hash"], _MAX_DIFFERING_BITS) & (moved_x | moved_y)


def _positions(landmarks: Shaped[np.ndarray, "match"]) -> Positions:
    return (np.column_stack([landmarks["x"], landmarks["y"]]) + 0.5) / PLACE_STEPS


def _frames_that_fit(whole: Positions, cropped: Positions, frames: Int[np.ndarray, "match"]) -> int:
    """Under the crop that the most landmarks vote for."""
    start, end = _CUTS.T[..., None]
    fits_x, fits_y = (
        np.abs(start + (1 - start - end) * cropped.T[:, None] - whole.T[:, None]) < _TOLERANCE
    )
    votes = fits_x.astype(np.float32) @ fits_y.T.astype(np.float32)
    best_x, best_y = np.unravel_index(votes.argmax(), votes.shape)
    fits = fits_x[best_x] & fits_y[best_y]
    counts = np.bincount(frames[fits], minlength=1)
    is_sure = counts.max() >= _MIN_BEST_INLIERS and fits.mean() >= _MIN_INLIER_RATIO
    return int((counts >= _MIN_INLIERS).sum()) if is_sure else 0
