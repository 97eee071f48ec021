"""The second opinion: the camera steps of `c2v annotate --geometry sfm`, without dense depth."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from annotate.geometry.camera_checks import check_counts, check_fit
from annotate.geometry.interface import Frames, GeometryError
from annotate.geometry.mapping.links import check_links
from annotate.geometry.sfm import ATTEMPTS, estimate_cameras
from annotate.geometry.solve import Solution, solve_clip
from annotate.geometry.tracks import TRACKING_SIZE, track_frames
from clipset.cameras import Intrinsics
from clipset.images import fit_size, resize
from clipset.video.display import Image
from eval.camera.path_errors import paths_agree
from eval.camera.trial import Trial

OPTIONS: dict[str, Any] = {"attempts": ATTEMPTS, "tracking_size": TRACKING_SIZE}
SOURCES = ("annotate.geometry", "annotate.planning.chunking", "clipset.images", "clipset.sim3")


def prepare(
    frames: Iterable[Image], intrinsics: Intrinsics, threads: int = 1
) -> tuple[Frames, Intrinsics]:
    small = [
        resize(frame, *fit_size(frame.shape[0], frame.shape[1], TRACKING_SIZE)) for frame in frames
    ]
    return np.stack(small), np.tile(intrinsics, (len(small), 1, 1))


def solve(prepared: tuple[Frames, Intrinsics], seed: int) -> Trial:
    """The first attempt that another confirms. Every seed gives the same cameras.

    A wrong path can fit its own tracks well, but attempts follow different ones.
    """
    solutions: list[Solution] = []
    for attempt in range(ATTEMPTS):
        try:
            latest = _attempt(*prepared, attempt)
        except GeometryError as error:
            problem = str(error)
            continue
        for earlier in solutions:
            if paths_agree(earlier.camera_from_world, latest.camera_from_world):
                return _trial(earlier, "" if earlier.has_parallax else "no parallax")
        solutions.append(latest)
    return _trial(solutions[0], "no two attempts agree") if solutions else Trial(problem=problem)


def _attempt(frames: Frames, intrinsics: Intrinsics, attempt: int) -> Solution:
    tracks = track_frames(frames, attempt)
    # A free lens could pass a step forward off as a zoom.
    geometry = estimate_cameras(tracks, intrinsics, attempt, fit_lens=False)
    chunks = [range(len(frames))]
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
