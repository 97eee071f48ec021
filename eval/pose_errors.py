"""How far estimated cameras are from reference ones: RRA, RTA, AUC and ATE."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from clipset.cameras import FLOAT64_ROUNDING, centres, position_rounding
from clipset.sim3 import fit_sim3

Cameras = Float[np.ndarray, "frame 4 4"]
"""`camera_from_world` of each frame."""
Angles = Float[np.ndarray, "pair"]
Alignment = Literal["se3", "sim3"]

THRESHOLDS_DEGREES = (5, 15, 30)
AUC_DEGREES = 30
AUC_FRAMES = 10
POSE_LABELS = {
    f"{name}_{limit}": f"{name.upper()}@{limit} (%)"
    for name in ("rra", "rta")
    for limit in THRESHOLDS_DEGREES
} | {"auc_30": "AUC@30 (%)"}
# Enough to outweigh the cost of a call to numpy, and few enough to stay in the processor's cache.
PAIRS_AT_ONCE = 4096


def stands_still(camera_from_world: Cameras) -> bool:
    """Whether the camera stays in one place, up to rounding. It may turn."""
    positions = centres(camera_from_world)
    return bool(np.ptp(positions, axis=0).max() <= position_rounding(positions))


def pair_errors(estimate: Cameras, reference: Cameras) -> Iterator[tuple[Angles, Angles]]:
    """Rotation and translation-direction errors in degrees, over all pairs.

    Each item compares a few frames with all earlier ones, so memory is linear in the frames.
    A pair that stands still in both paths is 0 degrees off; in only one of them, 90.
    """
    if len(estimate) != len(reference) or len(reference) < 2:
        raise ValueError(
            f"need two paths of one length, at least 2: got {len(estimate)} and {len(reference)}"
        )
    # A pair's rotation error is the angle between its two frames' disagreements about the world.
    disagreements = np.swapaxes(reference[:, :3, :3], 1, 2) @ estimate[:, :3, :3]
    disagreements = disagreements.reshape(-1, 9).astype(np.float64)
    paths, count = (_Baselines(estimate), _Baselines(reference)), len(reference)
    step = max(1, PAIRS_AT_ONCE // count)
    for first in range(1, count, step):
        later = slice(first, min(first + step, count))
        rotation_cosines = (disagreements[later] @ disagreements[: later.stop].T - 1.0) / 2.0
        (estimated, is_still), (true, is_truly_still) = (path.directions(later) for path in paths)
        direction_cosines = np.einsum("lxe,lxe->le", estimated, true)
        direction_cosines[is_still & is_truly_still] = 1.0
        is_earlier = np.arange(later.stop) < np.arange(first, later.stop)[:, None]
        yield _degrees(rotation_cosines[is_earlier]), _degrees(direction_cosines[is_earlier])


def pair_accuracy(estimate: Cameras, reference: Cameras) -> dict[str, float]:
    """`rra_5` to `rta_30`: the percentage of all pairs within each threshold."""
    hits = np.zeros((2, len(THRESHOLDS_DEGREES)))
    for errors in pair_errors(estimate, reference):
        hits += [
            [np.count_nonzero(kind <= limit) for limit in THRESHOLDS_DEGREES] for kind in errors
        ]
    pair_count = len(reference) * (len(reference) - 1) / 2
    return {
        f"{name}_{limit}": float(100 * count / pair_count)
        for name, counts in zip(("rra", "rta"), hits, strict=True)
        for limit, count in zip(THRESHOLDS_DEGREES, counts, strict=True)
    }


def pose_auc(estimate: Cameras, reference: Cameras, *, seed: int = 0) -> float:
    """AUC@30 in percent on ten random frames, as VGGT's evaluation computes it.

    A pair's error is the greater of its two angles, and a direction's sign is ignored.
    """
    chosen = np.sort(np.random.default_rng(seed).permutation(len(reference))[:AUC_FRAMES])
    errors = np.concatenate(
        [
            np.maximum(rotation, np.minimum(direction, 180.0 - direction))
            for rotation, direction in pair_errors(estimate[chosen], reference[chosen])
        ]
    )
    return float(100 * np.mean(errors[:, None] < np.arange(1, AUC_DEGREES + 1)))


def position_errors(
    estimate: Cameras, reference: Cameras, align: Alignment = "se3"
) -> Float[np.ndarray, "frame"]:
    """Each camera centre's distance from its reference after alignment."""
    estimated, true = centres(estimate), centres(reference)
    alignment = fit_sim3(estimated, true, with_scale=align == "sim3")
    return np.linalg.norm(alignment.move_points(estimated) - true, axis=1)


def ate_rmse(estimate: Cameras, reference: Cameras, align: Alignment = "se3") -> float:
    """The absolute trajectory error in the reference's units."""
    return float(np.sqrt(np.mean(position_errors(estimate, reference, align) ** 2)))


def pose_scores(
    estimate: Cameras, reference: Cameras, align: Alignment = "se3"
) -> dict[str, float]:
    """`rra_5`, `rra_15`, `rra_30`, `rta_5`, `rta_15`, `rta_30`, `auc_30` and `ate_rmse`."""
    return {
        **pair_accuracy(estimate, reference),
        "auc_30": pose_auc(estimate, reference),
        "ate_rmse": ate_rmse(estimate, reference, align),
    }


class _Baselines:
    def __init__(self, camera_from_world: Cameras) -> None:
        self._rotations = camera_from_world[:, :3, :3].astype(np.float64)
        # Frames come last, so that numpy's inner loops run over them and not over x, y and z.
        self._positions = np.ascontiguousarray(centres(camera_from_world).T)
        rounding = FLOAT64_ROUNDING * abs(self._positions).max()
        self._least_step = np.inf if stands_still(camera_from_world) else rounding

    def directions(
        self, later: slice
    ) -> tuple[
        Float[np.ndarray, "later 3 earlier"],  # unit vectors in the later frame's axes, or zero
        Bool[np.ndarray, "later earlier"],  # where they are zero
    ]:
        """From each of these cameras to every one up to the last of them."""
        offsets = self._positions[:, : later.stop] - self._positions.T[later, :, None]
        baselines = self._rotations[later] @ offsets
        lengths = np.sqrt(np.einsum("lxe,lxe->le", baselines, baselines))
        is_still = lengths <= self._least_step
        lengths[is_still] = np.inf
        baselines /= lengths[:, None]
        return baselines, is_still


def _degrees(cosines: Angles) -> Angles:
    return np.degrees(np.arccos(np.clip(cosines, -1.0, 1.0)))
