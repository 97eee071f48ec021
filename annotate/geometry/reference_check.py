"""Whether a video is the one that its pose file describes."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.interface import GeometryError
from annotate.geometry.matched_pairs import MatchedPairs
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import centres, invert
from clipset.formats.pose_file import Trajectory

_EXACT_PIXELS, _GOOD_PIXELS = 0.3, 0.7
# Motion capture and depth sensors give references that are a pixel or two off, a few hundredths
# of the image's motion. A mismatch exceeds both.
_ROUGH_PIXELS, _ROUGH_SHARE = 2.0, 0.1
_MAX_DELAY_SECONDS = 2.0
_DELAY_GAIN = 3.0
_MIN_SHIFTED_SHARE = 0.25
# A pose file cannot state a distortion. One is assumed only if it explains most of the error.
_DISTORTIONS = np.arange(-0.8, 0.21, 0.02)
_DISTORTION_GAIN = 1.5
# A pinhole's focal length is a compromise, so it may change too, where the tracks clearly ask.
_LENS_STEP, _LENS_PRIOR = 0.05, 1.0
# Under the known poses, the true shape of the pixels fits best by a wide margin.
_SLIGHT_STRETCH, _SHAPE_GAIN = 0.05, 1.2
_CONVENTION_GAIN = 3.0
_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])
_IN_OPENGL = "the cameras' y and z axes are reversed, as between OpenGL and OpenCV"


class ReferenceMismatchError(GeometryError):
    """The video does not show what its pose file says. Other settings would not help."""


def check_reference(
    reference: Trajectory, tracks: Tracks, *, enforce: bool, may_distort: bool = False
) -> dict[str, float]:
    """The tracks' median epipolar error under the reference cameras, as a score.

    `may_distort` says that the frames need not be a pinhole's, since they will be rectified.
    """
    if not (pairs := MatchedPairs.of(tracks)):
        return {}
    views = CameraSet.of(reference.camera_from_world, reference.intrinsics, tracks.size)
    if may_distort:
        views = with_likely_distortion(pairs, views)
    errors = pairs.errors(views)
    error = float(np.median(errors))
    mismatch = f"the video does not match its pose file: its tracks are {error:.1f} pixels off"
    if enforce and error > _GOOD_PIXELS and (other := _better_convention(pairs, views)):
        raise ReferenceMismatchError(f"{mismatch}, and fit if {other}")
    if enforce and _needs_square_pixels(pairs, views):
        raise ReferenceMismatchError(
            "the pose file's intrinsics do not fit the picture's shape: they make a pixel "
            f"{np.exp(views.log_aspect):.2f} times as wide as high, but square pixels fit better"
        )
    if enforce and error > _GOOD_PIXELS:
        if seconds := _better_delay(pairs, views, reference.timestamps_us / 1e6):
            raise ReferenceMismatchError(f"{mismatch}, and fit cameras {seconds:+.1f} s away")
        if error > _ROUGH_PIXELS and np.median(errors - _ROUGH_SHARE * pairs.motion()) > 0:
            raise ReferenceMismatchError(mismatch)
    return {"reference_epipolar_error": error}


def with_likely_distortion(pairs: MatchedPairs, views: CameraSet) -> CameraSet:
    """The same `views`, unless a distorting lens explains the tracks far better."""
    if (error := pairs.median_error(views)) <= _EXACT_PIXELS:
        return views

    def through(terms: np.ndarray) -> CameraSet:
        lens = replace(views.lens, distortion=float(terms[0]), outer_distortion=float(terms[1]))
        return replace(views, lens=lens, focal=views.focal * np.exp(terms[2]))

    def cost(terms: np.ndarray) -> float:
        trial, prior = through(terms), _LENS_PRIOR * np.square(terms[1:]).sum()
        return pairs.mean_log_error(trial) + prior if trial.lens.is_invertible else np.inf

    start = min(_DISTORTIONS[:, None] * [1, 0, 0], key=cost)
    if pairs.median_error(through(start)) * _DISTORTION_GAIN > error:
        return views
    options = {"initial_simplex": start + _LENS_STEP * np.eye(4, 3), "xatol": 1e-3, "fatol": 1e-3}
    return through(minimize(cost, start, method="Nelder-Mead", options=options).x)


def _better_convention(pairs: MatchedPairs, views: CameraSet) -> str | None:
    """Another reading of the same matrices under which they fit far better."""
    given = views.camera_from_world
    readings = [
        ("the poses are inverted", invert(given)),
        (_IN_OPENGL, _FLIP @ given),
        (f"the poses are inverted and {_IN_OPENGL}", _FLIP @ invert(given)),
        (f"{_IN_OPENGL} and the poses are inverted", invert(_FLIP @ given)),
    ]
    others = (
        replace(views, rotation=each[:, :3, :3], centre=centres(each)) for _, each in readings
    )
    # Poses without a calibration have the focal length that best hides the mistake, so each
    # reading gets its own. So does the given one, since a short one shrinks any error.
    own, *errors = (pairs.median_error(pairs.with_best_focal(each)) for each in (views, *others))
    return readings[np.argmin(errors)][0] if min(errors) * _CONVENTION_GAIN < own else None


def _needs_square_pixels(pairs: MatchedPairs, views: CameraSet) -> bool:
    """As when the picture was padded or cropped later, or fy was divided by the width."""
    if abs(views.log_aspect) < _SLIGHT_STRETCH:
        return False
    squares = (replace(views, focal=views.focal[:, [axis, axis]]) for axis in (0, 1))
    return min(map(pairs.median_error, squares)) * _SHAPE_GAIN < pairs.median_error(views)


def _better_delay(pairs: MatchedPairs, views: CameraSet, seconds: np.ndarray) -> float | None:
    """A shift in time under which the reference fits far better.

    A steady glide fits almost as well a second late as a rough reference does on time, so no
    limit on the error tells them apart.
    """
    period = np.median(np.diff(seconds))
    reach = min(int(_MAX_DELAY_SECONDS / period) + 1, len(views) // 2)
    on_time, gains = pairs.errors(views), {}
    for shift in range(-reach, reach + 1):
        errors = pairs.errors(views, shift)
        exists = np.isfinite(errors)
        if exists.mean() >= _MIN_SHIFTED_SHARE:
            gains[shift] = np.median(on_time[exists]) / (np.median(errors[exists]) + 1e-9)
    best = max(gains, key=gains.__getitem__)
    return float(best * period) if gains[best] > _DELAY_GAIN else None
