"""The reference's scale, by the ratio of arc lengths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import Anchors
from annotate.geometry.solution import Solution
from annotate.planning.chunking import owned_frames
from clipset.cameras import Transforms, arc_length, centres, invert, rigid
from clipset.sim3 import fit_sim3

Path = Float[np.ndarray, "frame 3"]

_MIN_EXPLAINED = 0.5
_SIGMA_PER_DEVIATION = 1.4826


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


def to_reference_scale(solution: Solution, reference: Transforms) -> Solution:
    """Poses and depth in the reference's scale, if there is movement to measure it by."""
    owner = _owning_chunks(solution)
    path, wanted = centres(solution.camera_from_world), centres(reference)
    # Scale does not carry across a standstill, so each run of moving chunks has its own ratio.
    moves = solution.chunk_has_parallax
    runs, found = np.cumsum(~moves), {}
    for run in np.unique(runs[moves]):
        frames = (moves & (runs == run))[owner]
        if ratio := arc_length_ratio(path[frames], wanted[frames]):
            found[run] = ratio
    if not found:
        return solution
    ratios = np.array([found.get(run, np.median([*found.values()])) for run in runs])
    return replace(rescaled(solution, ratios), scale_source="reference")


def rescaled(solution: Solution, ratios: Float[np.ndarray, "chunk"]) -> Solution:
    """With each chunk's steps and depths multiplied by its ratio."""
    steps = np.diff(centres(solution.camera_from_world), axis=0, prepend=0)
    path = np.cumsum(steps * ratios[_owning_chunks(solution), None], axis=0)
    world_from_camera = rigid(solution.camera_from_world[:, :3, :3].transpose(0, 2, 1), path)
    scores = dict(solution.scores)
    if "metres_per_unit" in scores:
        scores["metres_per_unit"] /= float(np.median(ratios))
    return replace(
        solution,
        scores=scores,
        camera_from_world=invert(world_from_camera),
        depth_scales=solution.depth_scales * ratios,
        anchors=solution.anchors and list(map(Anchors.scaled, solution.anchors, ratios)),
    )


def median_and_spread(log_ratios: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """The median ratio, and a robust standard deviation as a share of it."""
    middle = np.median(log_ratios)
    deviation = np.median(np.abs(np.subtract(log_ratios, middle)))
    return float(np.exp(middle)), float(_SIGMA_PER_DEVIATION * deviation)


def _owning_chunks(solution: Solution) -> np.ndarray:
    owned = owned_frames(solution.chunks)
    return np.repeat(np.arange(len(owned)), [len(frames) for frames in owned])


def _step_starts(path: Path) -> list[int]:
    """Jitter lengthens a step by the square of its share in it, so the steps are long."""
    step, starts = _spread(path), [0]
    for frame, position in enumerate(path):
        if np.linalg.norm(position - path[starts[-1]]) > step:
            starts.append(frame)
    return starts


def _moves(path: Path) -> bool:
    """Whether it is more than the rounding of a pose file's digits."""
    return _spread(path) > 1e-5 * np.abs(path).max() + 1e-8


def _spread(path: Path) -> float:
    return float(np.sqrt(path.var(axis=0).sum()))
