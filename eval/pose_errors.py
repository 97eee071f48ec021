"""How far estimated cameras are from reference ones: RRA, RTA, AUC and ATE (thesis section 4.3)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from jaxtyping import Float

from clipset.cameras import centres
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
# Pose files keep about seven digits, so a tripod away from the origin trembles by this share of
# its distance from there.
FILE_ROUNDING = 1e-6
FLOAT64_ROUNDING = 1e-13


def stands_still(camera_from_world: Cameras) -> bool:
    """Whether the camera stays in one place, up to rounding. It may turn."""
    positions = centres(camera_from_world)
    return bool(np.ptp(positions, axis=0).max() <= FILE_ROUNDING * np.abs(positions).max())


def pair_errors(estimate: Cameras, reference: Cameras) -> Iterator[tuple[Angles, Angles]]:
    """Rotation and translation-direction errors in degrees (equation 4.3), over all pairs.

    Each item compares one frame with all earlier ones, so memory is linear in the frames.
    A pair that stands still in both paths is 0 degrees off; in only one of them, 90.
    """
    if len(estimate) != len(reference) or len(reference) < 2:
        raise ValueError(
            f"need two paths of one length, at least 2: got {len(estimate)} and {len(reference)}"
        )
    # A pair's rotation error is the angle between its two frames' disagreements about the world.
    disagreements = np.swapaxes(reference[:, :3, :3], 1, 2) @ estimate[:, :3, :3]
    disagreements = disagreements.reshape(-1, 9).astype(np.float64)
    for later, (estimated, true) in enumerate(
        zip(_directions_back(estimate), _directions_back(reference), strict=True), start=1
    ):
        rotation_cosines = (disagreements[:later] @ disagreements[later] - 1.0) / 2.0
        direction_cosines = np.einsum("ij,ij->i", estimated, true)
        direction_cosines[~estimated.any(axis=1) & ~true.any(axis=1)] = 1.0
        yield _degrees(rotation_cosines), _degrees(direction_cosines)


def pair_accuracy(estimate: Cameras, reference: Cameras) -> dict[str, float]:
    """`rra_5` to `rta_30`: the percentage of all pairs within each threshold (equation 4.4)."""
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
    """Each camera centre's distance from its reference after alignment (equation 4.5)."""
    estimated, true = centres(estimate), centres(reference)
    alignment = fit_sim3(estimated, true, with_scale=align == "sim3")
    return np.linalg.norm(alignment.move_points(estimated) - true, axis=1)


def ate_rmse(estimate: Cameras, reference: Cameras, align: Alignment = "se3") -> float:
    """The absolute trajectory error in the reference's units (equation 4.6)."""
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


def _directions_back(camera_from_world: Cameras) -> Iterator[Float[np.ndarray, "earlier 3"]]:
    """For frames 1, 2, ...: unit vectors to all earlier cameras, in that frame's axes, or zero."""
    positions = centres(camera_from_world)
    least = np.inf if stands_still(camera_from_world) else FLOAT64_ROUNDING * abs(positions).max()
    for later in range(1, len(positions)):
        baselines = (positions[:later] - positions[later]) @ camera_from_world[later, :3, :3].T
        lengths = np.sqrt(np.einsum("ij,ij->i", baselines, baselines))
        yield baselines / np.where(lengths > least, lengths, np.inf)[:, None]


def _degrees(cosines: Angles) -> Angles:
    return np.degrees(np.arccos(np.clip(cosines, -1.0, 1.0)))
