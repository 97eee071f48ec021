"""The second opinion: the camera steps of `c2v annotate --geometry sfm`, without dense depth."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from annotate.geometry.bundle.adjust import DEFAULT_FOCAL
from annotate.geometry.camera_checks import check_counts, check_fit
from annotate.geometry.interface import Frames, GeometryError
from annotate.geometry.mapping.links import check_links
from annotate.geometry.sfm import ATTEMPTS, estimate_cameras
from annotate.geometry.solve import Solution, solve_clip
from annotate.geometry.tracks import TRACKING_SIZE, Tracks, track_frames
from clipset.cameras import Intrinsics, pinhole
from clipset.errors import VideoError
from clipset.images import fit_size, resize
from clipset.video.display import Image
from eval.camera.path_errors import paths_agree
from eval.camera.trial import Trial
from eval.pose_errors import Cameras
from eval.videos import Video

OPTIONS: dict[str, Any] = {"attempts": ATTEMPTS, "tracking_size": TRACKING_SIZE}
SOURCES = ("annotate.geometry", "annotate.planning.chunking", "clipset.images", "clipset.sim3")


def prepare(
    frames: Iterable[Image], intrinsics: Intrinsics, threads: int = 1
) -> tuple[Frames, Intrinsics]:
    small = _shrunk(frames)
    return small, np.tile(intrinsics, (len(small), 1, 1))


def solve(prepared: tuple[Frames, Intrinsics], seed: int) -> Trial:
    """The first attempt that another confirms. Every seed gives the same cameras.

    A wrong path can fit its own tracks well, but attempts follow different ones.
    """
    solutions: list[Solution] = []
    for attempt in range(ATTEMPTS):
        try:
            latest = _attempt(track_frames(prepared[0], attempt), prepared[1], attempt)
        except GeometryError as error:
            problem = str(error)
            continue
        for earlier in solutions:
            if paths_agree(earlier.camera_from_world, latest.camera_from_world):
                return _trial(earlier, "" if earlier.has_parallax else "no parallax")
        solutions.append(latest)
    return _trial(solutions[0], "no two attempts agree") if solutions else Trial(problem=problem)


def solve_under_each(
    video: Video, lenses: Sequence[Intrinsics]
) -> list[tuple[float, Cameras] | None]:
    """The reprojection error and the path that each gives, if it gives them."""
    found: list[tuple[float, Cameras] | None] = [None] * len(lenses)
    with suppress(GeometryError, VideoError):
        tracks = track_frames(_shrunk(video.frames()), 0)
        for index, lens in enumerate(lenses):
            with suppress(GeometryError):
                solution = _attempt(tracks, np.tile(lens, (tracks.frame_count, 1, 1)), 0)
                found[index] = solution.scores["reprojection_error"], solution.camera_from_world
    return found


def estimate_intrinsics(video: Video) -> Intrinsics:
    """For a reference that has none. Where no motion shows the focal length, it is a usual one."""
    frames = _shrunk(video.frames())
    for attempt in range(ATTEMPTS):
        with suppress(GeometryError):
            tracks = track_frames(frames, attempt)
            return estimate_cameras(tracks, None, attempt, fit_lens=False).intrinsics[0]
    return pinhole(*DEFAULT_FOCAL * max(frames.shape[1:3]) / np.array(frames.shape[2:0:-1]))


def _shrunk(frames: Iterable[Image]) -> Frames:
    return np.stack([resize(f, *fit_size(f.shape[0], f.shape[1], TRACKING_SIZE)) for f in frames])


def _attempt(tracks: Tracks, intrinsics: Intrinsics, attempt: int) -> Solution:
    # A free lens could pass a step forward off as a zoom.
    geometry = estimate_cameras(tracks, intrinsics, attempt, fit_lens=False)
    chunks = [range(tracks.frame_count)]
    solution = solve_clip(chunks, [geometry], [tracks], None, refine=False, check=False)
    check_counts(solution.scores)
    check_fit(solution.scores)
    return solution


def _trial(solution: Solution, doubt: str) -> Trial:
    """A weak step is only a doubt: as a failure, it would score the video as motionless."""
    try:
        check_links(solution.scores)
    except GeometryError as error:
        doubt = doubt or str(error)
    return Trial(solution.camera_from_world, len(solution.camera_from_world), doubt)
