"""The reference's scale, by the ratio of arc lengths (thesis eq. 4.1-4.2)."""

import numpy as np
from jaxtyping import Bool, Float, Int

from clipset.cameras import Transforms, arc_length, centres, rigid
from clipset.sim3 import fit_sim3

Path = Float[np.ndarray, "frame 3"]

# Jitter lengthens a step by the square of its share in it, so steps are made long.
_STEPS_PER_SPREAD = 1.5
_MIN_EXPLAINED = 0.5


def arc_length_ratio(estimate: Path, reference: Path) -> float | None:
    """What brings camera centres to the reference's scale; None if either does not move."""
    if not (_moves(estimate) and _moves(reference)):
        return None
    # A camera at rest has jitter for a path, which looks nothing like the other path.
    misfit = fit_sim3(estimate, reference).move_points(estimate) - reference
    if _spread(misfit) ** 2 > (1 - _MIN_EXPLAINED) * _spread(reference) ** 2:
        return None
    # Both paths are averaged over the same frames, so both have their corners cut alike.
    starts = _step_starts(reference)
    counts = np.diff([*starts, len(reference)])[:, None]
    own, wanted = (np.add.reduceat(path, starts) / counts for path in (estimate, reference))
    return arc_length(wanted) / arc_length(own)


def run_ratios(
    estimate: Path,
    reference: Path,
    has_parallax: Bool[np.ndarray, "chunk"],
    owner: Int[np.ndarray, "frame"],
) -> Float[np.ndarray, "chunk"] | None:
    """Each chunk's ratio. Scale does not carry across a standstill, so it is fitted per run."""
    runs = np.cumsum(~has_parallax)
    found = {
        run: arc_length_ratio(estimate[frames], reference[frames])
        for run in np.unique(runs[has_parallax])
        for frames in [(has_parallax & (runs == run))[owner]]
    }
    ratios = [ratio for ratio in found.values() if ratio]
    if not ratios:
        return None
    return np.array([found.get(run) or np.median(ratios) for run in runs])


def rescale_path(camera_from_world: Transforms, factors: Float[np.ndarray, "frame"]) -> Transforms:
    """The cameras, with the step that leads to each multiplied by its factor."""
    steps = np.diff(centres(camera_from_world), axis=0, prepend=np.zeros((1, 3)))
    moved, rotation = np.cumsum(steps * factors[:, None], axis=0), camera_from_world[:, :3, :3]
    return rigid(rotation, -(rotation @ moved[..., None])[..., 0])


def _step_starts(path: Path) -> list[int]:
    step, starts = _spread(path) / _STEPS_PER_SPREAD, [0]
    for frame, position in enumerate(path):
        if np.linalg.norm(position - path[starts[-1]]) > step:
            starts.append(frame)
    return starts


def _moves(path: Path) -> bool:
    """Whether it is more than the rounding of a pose file's digits."""
    return _spread(path) > 1e-5 * np.abs(path).max() + 1e-8


def _spread(path: Path) -> float:
    return float(np.sqrt(path.var(axis=0).sum()))
