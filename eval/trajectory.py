"""`python -m eval.trajectory`: ATE, RRA, RTA and AUC of one trajectory file against another."""

from pathlib import Path
from typing import get_args

import numpy as np

from clipset.cameras import scale_world
from clipset.errors import InputError
from clipset.support.command import run_command
from eval.pose_errors import POSE_LABELS, Alignment, pose_scores, position_errors
from eval.report import Report, print_line, print_table, write_json

# The default of evo, with which most published figures are made.
MAX_TIME_GAP_S = 0.01


def evaluate_trajectory(
    estimate: str | Path,
    reference: str | Path,
    *,
    align: Alignment = "se3",
    max_time_gap: float = MAX_TIME_GAP_S,
    time_offset: float = 0.0,
) -> Report:
    """Score a trajectory against a reference. The arguments are the command's options."""
    from clipset.formats.trajectories import read_poses
    from eval.trajectory_pairs import pair_poses

    if align not in get_args(Alignment):
        raise InputError(f"--align must be se3 or sim3, not {align}")
    if not np.isfinite([max_time_gap, time_offset]).all():
        raise InputError("--max-time-gap and --time-offset must be finite")
    ours, theirs = read_poses(Path(estimate)), read_poses(Path(reference))
    our_indices, their_indices = pair_poses(ours, theirs, max_time_gap, time_offset)
    if len(our_indices) < 2 and (ours.seconds is None or theirs.seconds is None):
        raise InputError(f"{estimate}: fewer than two of its frames are in {reference}")
    if len(our_indices) < 2:
        raise InputError(
            f"{estimate}: {len(our_indices)} of its {len(ours.camera_from_world)} poses pair with "
            f"{reference} within {max_time_gap:g} s, and two are needed; times are in "
            "seconds unless a header states their unit, and --time-offset and --max-time-gap "
            "allow for another clock"
        )
    paths = ours.camera_from_world[our_indices], theirs.camera_from_world[their_indices]
    if ours.metres_per_unit and theirs.metres_per_unit:
        paths = scale_world(paths[0], ours.metres_per_unit / theirs.metres_per_unit), paths[1]
    errors = position_errors(*paths, align)
    return {
        **pose_scores(*paths, align),
        "ate_mean": float(errors.mean()),
        "ate_median": float(np.median(errors)),
        "ate_std": float(errors.std()),
        "ate_min": float(errors.min()),
        "ate_max": float(errors.max()),
        "ate_sse": float(errors @ errors),
        "paired_poses": len(errors),
        "estimate_poses": len(ours.camera_from_world),
        "reference_poses": len(theirs.camera_from_world),
        "settings": {
            "estimate": str(estimate),
            "estimate_format": ours.format,
            "reference": str(reference),
            "reference_format": theirs.format,
            "align": align,
            "max_time_gap": max_time_gap,
            "time_offset": time_offset,
        },
    }


def main(
    estimate: Path,
    reference: Path,
    /,
    align: Alignment = "se3",
    max_time_gap: float = MAX_TIME_GAP_S,
    time_offset: float = 0.0,
    json: Path | None = None,
) -> None:
    """Score an estimated trajectory against a reference: ATE, RRA, RTA and AUC@30.

    Args:
        estimate: A TUM, KITTI or RealEstate10K pose file, or a table with a header.
        reference: The true trajectory, in any of these formats.
        align: Before ATE, fit a rigid motion (se3), or a scale too (sim3, for monocular estimates).
        max_time_gap: Poses further apart than this many seconds do not pair.
        time_offset: Seconds to add to the estimate's times.
        json: Where to save the figures and settings.
    """
    report = evaluate_trajectory(
        estimate, reference, align=align, max_time_gap=max_time_gap, time_offset=time_offset
    )
    settings = report["settings"]
    print_line(
        f"{report['paired_poses']} poses paired, of {report['estimate_poses']} estimated "
        f"({settings['estimate_format']}) and {report['reference_poses']} in the reference "
        f"({settings['reference_format']}). ATE is in the reference's units, aligned by {align}."
    )
    kinds = ("rmse", "mean", "median", "std", "min", "max")
    print_table([f"ATE {kind}" for kind in kinds], [[report[f"ate_{kind}"] for kind in kinds]], 6)
    print_table(list(POSE_LABELS.values()), [[report[key] for key in POSE_LABELS]], digits=2)
    write_json(json, report)


if __name__ == "__main__":
    run_command(main, "python -m eval.trajectory")
