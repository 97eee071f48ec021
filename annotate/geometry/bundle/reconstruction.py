"""The landmarks of adjusted keyframes, and what they say about every frame."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.bundle.adjust import resect, triangulate
from annotate.geometry.bundle.errors import is_inlier, parallax_angles, track_errors
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.interface import Anchors
from annotate.geometry.mapping.blanks import interpolated
from annotate.geometry.tracking.keyframes import blank_frames
from annotate.geometry.tracking.table import Tracks

_BATCH_FRAMES = 50
# An anchor's parallax is at least this many times its error, which bounds its error in depth.
_PARALLAX_OVER_ERROR = 15.0
_MIN_ERROR_PIXELS = 0.1


class Reconstruction:
    def __init__(self, key_views: CameraSet, keyframes: np.ndarray, tracks: Tracks) -> None:
        self.keyframes, self.tracks = keyframes, tracks
        self.is_blank = blank_frames(tracks)
        self.fit = triangulate(key_views, tracks.in_frames(keyframes))
        self.is_inlier = is_inlier(self.fit)
        self.parallax = parallax_angles(self.fit)
        errors = np.maximum(track_errors(self.fit), _MIN_ERROR_PIXELS)
        has_depth = self.parallax * key_views.focal.mean() > _PARALLAX_OVER_ERROR * errors
        self.is_anchor = self.is_inlier & has_depth

    def batches(self) -> list[range]:
        """All frames, in runs short enough to hold their projections in memory."""
        frames = range(self.tracks.frame_count)
        return [frames[start : start + _BATCH_FRAMES] for start in frames[::_BATCH_FRAMES]]

    def seen_from(self, views: CameraSet, frames: range) -> Projection:
        """The inliers as `frames` of the clip's `views` see them."""
        seen = self.tracks.in_frames(frames)
        seen = seen.where(self.is_inlier[seen.track] & ~self.is_blank[frames][seen.frame])
        return Projection(views[frames], self.fit.landmarks, seen)

    def register_all_frames(
        self,
        focal: Float[np.ndarray, "frame 2"],
        translates: Bool[np.ndarray, "frame"],
        can_zoom: bool,
    ) -> CameraSet:
        """Every frame's camera, fitted to the landmarks from the nearest keyframe's.

        Between keyframes the focal length changes as `focal` does.
        """
        between = (self.keyframes[1:] + self.keyframes[:-1]) / 2
        nearest = np.searchsorted(between, np.arange(self.tracks.frame_count))
        views = self.fit.views[nearest]
        views = replace(views, focal=views.focal * (focal / focal[self.keyframes[nearest]]))
        for frames in self.batches():
            placed = resect(self.seen_from(views, frames), translates[frames], can_zoom)
            views = views.with_frames(frames, placed.views)
        return interpolated(views, self.is_blank)

    def anchors(self, views: CameraSet, frames: range) -> Anchors:
        """In the undistorted frames, which are counted from the first of `frames`."""
        fit = self.seen_from(views, frames)
        limit = 9 * np.median(fit.squared_errors) if len(fit.tracks) else 0
        rows = self.is_anchor[fit.tracks.track] & (fit.squared_errors <= limit)
        image_points = views.lens.undistort_points(fit.tracks.pixels[rows])
        return Anchors(
            fit.tracks.frame[rows].astype(np.int32),
            image_points.astype(np.float32),
            (1 / fit.inverse_depth[rows]).astype(np.float32),
        )
