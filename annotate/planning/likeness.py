"""Whether a stored or removed clip shows the frames of an input whose bytes are not the same."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import cv2
import numpy as np
from scipy.optimize import minimize

from annotate.geometry.interface import Frames
from annotate.geometry.lens import Lens
from annotate.planning.clips import ClipPlan
from clipset.curation.frames import measure_frames
from clipset.store.clip import Clip
from clipset.store.removals import Removal

FRAMES_COMPARED = 16
THUMBNAIL_SIDE = 16
# Of 255, in any cell of any thumbnail. Coding errors average out in a cell; a change does not.
MAX_DIFFERENCE = 12
_DISTORTIONS = np.arange(-1.1, 0.3, 0.02)
_FIRST_STEPS = np.array([[0, 0], [0.02, 0], [0.02, -0.05]])
_SEARCH_SIDE = 128


def showing_the_same(clips: Sequence[Clip | Removal], plans: Sequence[ClipPlan]) -> list[bool]:
    """For each clip, whether a plan has frames in common with it, and they look the same."""
    wanted = [frame for each in clips if isinstance(each, Removal) for frame, _ in each.hashes]
    frames = dict(_frames(plans, wanted))
    hashes = cache(partial(_hashes, frames))

    def is_shown(clip: Clip | Removal) -> bool:
        if isinstance(clip, Clip):
            return any(_is_alike(clip, plan) for plan in plans)
        distortions = (0.0, *(_DISTORTIONS[::2] if clip.is_undistorted else ()))
        return any(clip.looks_like(hashes(each)) for each in distortions)

    return list(map(is_shown, clips))


def _frames(plans: Sequence[ClipPlan], wanted: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Those of the `wanted` frames of their video that the plans have, with their numbers."""
    for plan in plans:
        if len(places := np.flatnonzero(np.isin(plan.source_frames, wanted))):
            yield from zip(plan.source_frames[places].tolist(), plan.decode(places), strict=True)


def _hashes(frames: dict[int, np.ndarray], distortion: float) -> dict[int, int]:
    """By frame, as they would be in a clip that was undistorted by this much."""
    if not frames:
        return {}
    images = np.stack(list(frames.values()))
    if distortion:
        size = images.shape[2], images.shape[1]
        images = Lens(size, np.divide(size, 2), distortion).undistort(_shrunk(images, _SEARCH_SIDE))
    measures = measure_frames(images, np.ones((len(images), 1, 1)))
    return dict(zip(frames, measures["hash"].tolist(), strict=True))


def _is_alike(clip: Clip, plan: ClipPlan) -> bool:
    common, in_clip, in_plan = np.intersect1d(
        clip.source_frames, plan.source_frames, return_indices=True
    )
    if not len(common):
        return False
    chosen = np.unique(np.linspace(0, len(common) - 1, FRAMES_COMPARED).astype(int))
    stored, given = _shrunk(clip.frames(in_clip[chosen])), plan.decode(in_plan[chosen])
    if "undistorted" in clip.flags:
        given = _undistorted_like(stored, given, clip.intrinsics[0, :2, 2])
    return _difference(stored, given) <= MAX_DIFFERENCE


def _undistorted_like(stored: Frames, given: Frames, principal: np.ndarray) -> Frames:
    """A row does not say by how much, so take what fits its first frame best."""
    size, small = (given.shape[2], given.shape[1]), _shrunk(given, _SEARCH_SIDE)

    def rectified(frames: Frames, terms: np.ndarray) -> Frames:
        lens = Lens(size, principal * size, float(terms[0]), outer_distortion=float(terms[1]))
        return lens.undistort(frames)

    def misfit(terms: np.ndarray) -> float:
        return float(np.square(stored[:1].astype(int) - _shrunk(rectified(small[:1], terms))).sum())

    start = min((np.array([k, 0]) for k in _DISTORTIONS), key=misfit)
    options = {"initial_simplex": start + _FIRST_STEPS, "xatol": 0.001, "fatol": np.inf}
    return rectified(small, minimize(misfit, start, method="Nelder-Mead", options=options).x)


def _difference(stored: Frames, given: Frames) -> int:
    return int(np.abs(stored.astype(int) - _shrunk(given)).max())


def _shrunk(frames: Frames, side: int = THUMBNAIL_SIDE) -> Frames:
    return np.stack(
        [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in frames]
    )
