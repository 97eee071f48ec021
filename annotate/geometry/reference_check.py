"""Whether a video is the one that its pose file describes."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.interface import GeometryError
from annotate.geometry.tracking.table import Tracks, evenly_spaced
from clipset.cameras import centres, invert, pinhole, ray_directions
from clipset.formats.pose_file import Trajectory

_MAX_PAIRS = 40
_MAX_MATCHES = 100
_MAX_PAIR_FRAMES = 30
_MIN_PAIR_SHARE = 0.4
_MIN_MATCHES = 12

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


class MatchedPairs:
    """Pairs of frames up to a second apart, spread over the clip, with their shared tracks."""

    def __init__(self, tracks: Tracks) -> None:
        pairs, matches = [], []
        for first in evenly_spaced(tracks.frame_count - 1, _MAX_PAIRS):
            second = _partner(tracks, first)
            before, after = tracks.matches(first, second)
            if len(before) >= _MIN_MATCHES:
                some = np.linspace(0, len(before) - 1, _MAX_MATCHES, dtype=int)
                pairs.append((first, second))
                matches.append((before[some], after[some]))
        self.frames = np.array(pairs, int).reshape(-1, 2)
        self.pixels = np.array(matches).reshape(-1, 2, _MAX_MATCHES, 2)

    @classmethod
    def of(cls, tracks: Tracks) -> "MatchedPairs | None":
        """None where no two frames share enough."""
        return pairs if tracks.frame_count > 1 and len((pairs := cls(tracks)).frames) else None

    def motion(self) -> np.ndarray:
        return np.median(np.linalg.norm(self.pixels[:, 1] - self.pixels[:, 0], axis=-1), axis=1)

    def errors(self, views: CameraSet, shift: int = 0) -> np.ndarray:
        """Each pair's median epipolar error in pixels, under the cameras `shift` frames later.

        It is NaN where there are none. A match is measured against the part of its epipolar line
        that lies in front of both cameras, which is one point if the camera has only turned.
        """
        frames = self.frames + shift
        exists = ((frames >= 0) & (frames < len(views))).all(axis=1)
        frames, lens = frames.clip(0, len(views) - 1), views.lens
        intrinsics = pinhole(views.focal[frames, 0], views.focal[frames, 1], *lens.principal)
        pixels = lens.undistort_offsets(self.pixels - lens.principal) + lens.principal
        rays = ray_directions(pixels, intrinsics, views.camera_from_world[frames])
        far, seen = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).transpose(1, 0, 2, 3)
        epipole = (views.centre[frames[:, 0]] - views.centre[frames[:, 1]])[:, None]
        nearer = epipole - far * (far * epipole).sum(-1, keepdims=True)
        nearer /= np.maximum(np.linalg.norm(nearer, axis=-1, keepdims=True), 1e-12)
        along = np.maximum((nearer * seen).sum(-1, keepdims=True), 0)
        closest = far * (far * seen).sum(-1, keepdims=True) + nearer * along
        errors = np.median(np.linalg.norm(seen - closest, axis=-1), axis=1) * views.focal.mean()
        return np.where(exists, errors, np.nan)

    def median_error(self, views: CameraSet) -> float:
        return float(np.median(self.errors(views)))

    def mean_log_error(self, views: CameraSet) -> float:
        """It is smooth enough to minimise."""
        return float(np.log(self.errors(views) + 1e-3).mean())


def _partner(tracks: Tracks, first: int) -> int:
    """A late frame that still sees much of what `first` sees."""
    enough = _MIN_PAIR_SHARE * np.diff(tracks.frame_starts[first : first + 2])[0]
    gap = min(_MAX_PAIR_FRAMES, tracks.frame_count // 4 + 1, tracks.frame_count - 1 - first)
    while gap > 1 and len(tracks.shared_rows(first, first + gap)[0]) < enough:
        gap = gap * 2 // 3
    return first + gap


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
    if enforce and error > _GOOD_PIXELS and (other := _better_convention(pairs, views, error)):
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


def _better_convention(pairs: MatchedPairs, views: CameraSet, error: float) -> str | None:
    """Another reading of the same matrices under which they fit far better."""
    given = views.camera_from_world
    readings = [
        ("the poses are inverted", invert(given)),
        (_IN_OPENGL, _FLIP @ given),
        (f"the poses are inverted and {_IN_OPENGL}", _FLIP @ invert(given)),
        (f"{_IN_OPENGL} and the poses are inverted", invert(_FLIP @ given)),
    ]
    errors = [
        pairs.median_error(replace(views, rotation=poses[:, :3, :3], centre=centres(poses)))
        for _, poses in readings
    ]
    return readings[np.argmin(errors)][0] if min(errors) * _CONVENTION_GAIN < error else None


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
