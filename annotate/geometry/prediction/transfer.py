"""Carrying tracks from one keyframe to another by a network's depth and cameras."""

import cv2
import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.align_depth import sample_depth
from annotate.geometry.prediction.model import Prediction
from annotate.geometry.prediction.overlap import SmallMaps, picture_errors
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import invert, project, transform_points, unproject

PerMatch = Float[np.ndarray, "match"]

MIN_MATCHES = 8
STRONG_TRACKS = 60
# Fewer frames of a clip measure neither its lens nor how far the network errs.
_MIN_STRONG_FRAMES = 12
# A slow thing shows against a network's noise only over time.
_MAX_SPAN_FRAMES = 30
# A wrong focal length or depth adds errors of about these shares of the shift and the parallax.
_SHIFT_ERROR, _PARALLAX_ERROR = 0.02, 0.1
# Still things miss by at most this many times the lower quartile, which lies on them unless three
# quarters of the tracks move.
_QUARTILES = 4.0
_MIN_MOVER_PIXELS = 1.5
# Then following the tracks makes the pictures more unlike, by this factor.
_MISLED = 1.15


class Transfer:
    """The tracks that two keyframes share, and that have depth in the first. All is in pixels."""

    def __init__(self, prediction: Prediction, tracks: Tracks, source: int, target: int) -> None:
        """`source` and `target` count keyframes."""
        self._prediction, self._pair, self._size = prediction, [source, target], tracks.size
        first, second = prediction.keyframes[self._pair]
        rows, later_rows = tracks.shared_rows(first, second)
        depth = sample_depth(prediction.depth[source], tracks.pixels[rows] / tracks.size)
        rows, later_rows, depth = (each[depth > 0] for each in (rows, later_rows, depth))
        cameras, intrinsics = prediction.key_cameras
        points = unproject(tracks.pixels[rows] / tracks.size, depth, intrinsics[source])
        second_from_first = cameras[target] @ invert(cameras[source])

        def pixels_of(points: np.ndarray) -> np.ndarray:
            in_front = np.maximum(points, [-np.inf, -np.inf, 1e-9])  # Behind it is far outside.
            return project(in_front, intrinsics[target]) * tracks.size

        def distance(pixels: np.ndarray) -> PerMatch:
            return np.linalg.norm(self._predicted - pixels, axis=1).clip(0, max(tracks.size))

        self._predicted = pixels_of(transform_points(second_from_first, points))
        self._seen, self._weight = tracks.pixels[later_rows], tracks.weight[rows]
        self.track = tracks.track[rows]
        self.error = distance(self._seen)
        self.shift = distance(tracks.pixels[rows])
        """How far the network says that each goes."""
        self.parallax = distance(pixels_of(points @ second_from_first[:3, :3].T))
        """The part of that which the camera's travel causes."""

    def lower_quartile(self, values: PerMatch) -> float:
        return float(np.quantile(values, 0.25, weights=self._weight, method="inverted_cdf"))

    def is_misleading(self) -> bool:
        """Whether the pictures side with the network against most tracks, which then move."""
        prediction, pair = self._prediction, self._pair
        if prediction.pictures is None or self.lower_quartile(self.error) < _MIN_MOVER_PIXELS:
            return False
        matches = self._predicted, self._seen.astype(np.float64)
        correction, _ = cv2.estimateAffine2D(*matches, method=cv2.LMEDS)
        if correction is None:
            return False
        maps = SmallMaps(prediction.depth[pair], *(each[pair] for each in prediction.key_cameras))
        way = maps.way(0, 1)
        corrected = ((way * self._size) @ correction[:, :2].T + correction[:, 2]) / self._size
        own, followed = picture_errors(prediction.pictures[pair], way, corrected)
        return followed > _MISLED * own


def static_tracks(prediction: Prediction, tracks: Tracks) -> Bool[np.ndarray, "track"]:
    """False for tracks that the network's still scene does not explain, as it does the others."""
    tests, failures = np.zeros((2, tracks.track_count))
    for source in range(len(prediction.keyframes) - 1):
        for target in {source + 1, _farthest_partner(prediction, tracks, source)}:
            carried = Transfer(prediction, tracks, source, target)
            if len(carried.track) < MIN_MATCHES:
                continue
            quartile = carried.lower_quartile(carried.error)
            if carried.is_misleading():
                failures[carried.track[carried.error > quartile / 2]] = np.inf
            allowance = _SHIFT_ERROR * carried.shift + _PARALLAX_ERROR * carried.parallax
            usual = max(_QUARTILES * quartile, _MIN_MOVER_PIXELS)
            tests[carried.track] += 1
            failures[carried.track] += carried.error > usual + allowance
    return 2 * failures < np.maximum(tests, 1)


def where_strong(tracks: Tracks) -> Tracks:
    """Only the frames whose tracks are a match for a network. Few tracks are often false ones."""
    lasting = tracks.only(tracks.lengths >= min(3, tracks.frame_count))
    is_strong = np.diff(lasting.frame_starts) >= STRONG_TRACKS
    is_strong &= is_strong.sum() >= min(_MIN_STRONG_FRAMES, tracks.frame_count / 2)
    return tracks.where(is_strong[tracks.frame])


def _farthest_partner(prediction: Prediction, tracks: Tracks, source: int) -> int:
    """The last keyframe that is near in time and still sees half of the source's tracks."""
    frames = prediction.keyframes
    rows = tracks.rows_of(frames[source])
    ends = np.zeros(tracks.track_count, int)
    span = slice(rows.start, tracks.frame_starts[frames[source] + 1 :][:_MAX_SPAN_FRAMES][-1])
    ends[tracks.track[span]] = tracks.frame[span]
    typical_end = np.median(ends[tracks.track[rows]]) if rows.stop > rows.start else 0
    return max(source + 1, int(np.searchsorted(frames, typical_end, "right")) - 1)
