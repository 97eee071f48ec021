"""The second opinion: the camera steps of `c2v annotate --geometry sfm`, without dense depth."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from annotate.geometry.interface import Frames, GeometryError
from annotate.geometry.sfm import ATTEMPTS, estimate_cameras
from annotate.geometry.solve import solve_clip
from annotate.geometry.tracks import TRACKING_SIZE, track_frames
from clipset.cameras import Intrinsics
from clipset.display import Image
from clipset.images import fit_size, resize
from eval.camera.trial import Trial

OPTIONS: dict[str, Any] = {"attempts": ATTEMPTS, "tracking_size": TRACKING_SIZE}
SOURCES = ("annotate.geometry", "clipset.images")


def prepare(
    frames: Iterable[Image], intrinsics: Intrinsics, threads: int = 1
) -> tuple[Frames, Intrinsics]:
    small = [
        resize(frame, *fit_size(frame.shape[0], frame.shape[1], TRACKING_SIZE)) for frame in frames
    ]
    return np.stack(small), np.tile(intrinsics, (len(small), 1, 1))


def solve(prepared: tuple[Frames, Intrinsics], seed: int) -> Trial:
    """Every seed gives the same cameras."""
    frames, intrinsics = prepared
    for attempt in range(ATTEMPTS):
        try:
            tracks = track_frames(frames, attempt)
            geometry = estimate_cameras(tracks, intrinsics, attempt)
            solution = solve_clip([range(len(frames))], [geometry], [tracks], None, refine=False)
        except GeometryError as error:
            problem = str(error)
        else:
            doubt = "" if solution.has_parallax else "no parallax: only turns were measured"
            return Trial(solution.camera_from_world, len(frames), doubt)
    return Trial(problem=problem)
