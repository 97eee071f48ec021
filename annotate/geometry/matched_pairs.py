"""How well given cameras explain the matches between a few pairs of frames."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from annotate.geometry.bundle.adjust import DEFAULT_FOCAL
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.tracking.table import Tracks, evenly_spaced
from clipset.cameras import pinhole, ray_directions

_MAX_PAIRS = 40
_MAX_MATCHES = 100
_MAX_PAIR_FRAMES = 30
_MIN_PAIR_SHARE = 0.4
_MIN_MATCHES = 12
# In lengths of the image's longer side.
_LOG_FOCALS = np.log(DEFAULT_FOCAL * np.geomspace(0.2, 8, 60))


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

    def with_best_focal(self, views: CameraSet) -> CameraSet:
        """All focal lengths change by one factor."""

        def through(log_focal: float) -> CameraSet:
            return zoomed(views, np.exp(log_focal) * max(views.lens.size) / views.focal.mean())

        def error(log_focal: float) -> float:
            return self.mean_log_error(through(log_focal))

        start, step = min(_LOG_FOCALS, key=error), _LOG_FOCALS[1] - _LOG_FOCALS[0]
        found = minimize_scalar(error, bounds=(start - step, start + step), options={"xatol": 1e-4})
        return through(found.x)


def zoomed(views: CameraSet, factor: float) -> CameraSet:
    return replace(views, focal=views.focal * factor)


def _partner(tracks: Tracks, first: int) -> int:
    """A late frame that still sees much of what `first` sees."""
    enough = _MIN_PAIR_SHARE * np.diff(tracks.frame_starts[first : first + 2])[0]
    gap = min(_MAX_PAIR_FRAMES, tracks.frame_count // 4 + 1, tracks.frame_count - 1 - first)
    while gap > 1 and len(tracks.shared_rows(first, first + gap)[0]) < enough:
        gap = gap * 2 // 3
    return first + gap
