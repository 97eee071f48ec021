"""The classical back end: feature tracks, bundle adjustment and stereo, on the CPU."""

from contextlib import suppress

from annotate.geometry.chunk_cameras import KnownIntrinsics, estimate_cameras
from annotate.geometry.depth_checks import check_depth, depth_scores
from annotate.geometry.interface import Frames, Geometry, GeometryError
from annotate.geometry.solve import solve_clip
from annotate.geometry.stereo import dense_depth
from annotate.geometry.tracks import ATTEMPTS, track_frames

__all__ = ["ATTEMPTS", "MIN_OVERLAP", "SfmBackend", "estimate_cameras"]

MIN_OVERLAP = 8
"""Chunks share this many frames, so that tracks born in the overlap can be joined."""


class SfmBackend:
    """Every stage on one chunk in one process, with the retries of the annotation job."""

    def __call__(self, frames: Frames, intrinsics: KnownIntrinsics = None) -> Geometry:
        """The result describes the frames without their lens distortion, if they have any."""
        for attempt in range(ATTEMPTS - 1):
            with suppress(GeometryError):
                return self._attempt(frames, intrinsics, attempt)
        return self._attempt(frames, intrinsics, ATTEMPTS - 1)

    def _attempt(self, frames: Frames, intrinsics: KnownIntrinsics, attempt: int) -> Geometry:
        tracks, everything = track_frames(frames, attempt), range(len(frames))
        geometry = estimate_cameras(tracks, intrinsics, attempt)
        chunk = solve_clip([everything], [geometry], [tracks], None, refine=False).for_chunk(0)
        assert chunk.anchors is not None
        cameras = chunk.camera_from_world, chunk.intrinsics
        depth, confidence = dense_depth(
            chunk.undistort(frames), *cameras, chunk.anchors, everything
        )
        if chunk.has_parallax:
            check_depth(depth_scores(depth, confidence, *cameras))
        return Geometry(*cameras, depth, confidence, chunk.has_parallax)
