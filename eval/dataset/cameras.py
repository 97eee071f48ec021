"""A clip's estimated cameras against its reference, and its size."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from clipset.cameras import arc_length, centres, invert, rotation_angle
from clipset.store.clip import Clip
from eval.pose_errors import Cameras, pose_scores


def camera_errors(clip: Clip) -> dict[str, float]:
    """Empty without a reference, and where the clip's cameras are the reference itself."""
    reference, intrinsics = clip.reference_camera_from_world, clip.reference_intrinsics
    if (
        reference is None
        or intrinsics is None
        or clip.depth_cameras == "reference"
        or len(clip) < 2
    ):
        return {}
    # The annotation has fitted the scale already, and ATE is to show how well.
    scores = pose_scores(
        clip.camera_from_world, reference, "se3" if clip.scale_source == "reference" else "sim3"
    )
    focal_ratios = clip.intrinsics[:, [0, 1], [0, 1]] / intrinsics[:, [0, 1], [0, 1]]
    return scores | {"focal_error": float(100 * np.abs(focal_ratios - 1).mean())}


def motion_statistics(clip: Clip) -> dict[str, float]:
    timestamps = clip.timestamps_us
    statistics = {"length_s": float(timestamps[-1] - timestamps[0]) / 1e6}
    statistics |= _motion(clip.camera_from_world)
    if (reference := clip.reference_camera_from_world) is not None:
        statistics |= {f"reference_{key}": value for key, value in _motion(reference).items()}
    return statistics


def statistics_by_split(rows: Iterable[tuple[str | None, dict[str, float]]]) -> dict[str, Any]:
    """Each figure's mean and standard deviation, for "all" clips and for each split."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for split, statistics in rows:
        for group in filter(None, ("all", split)):
            for key, value in statistics.items():
                values[group][key].append(value)
    return {
        group: {
            "clips": len(figures["length_s"]),
            **{
                key: {"mean": float(np.mean(each)), "std": float(np.std(each))}
                for key, each in figures.items()
            },
        }
        for group, figures in values.items()
    }


def _motion(camera_from_world: Cameras) -> dict[str, float]:
    steps = camera_from_world[1:] @ invert(camera_from_world[:-1])
    return {
        "displacement": arc_length(centres(camera_from_world)),
        "rotation_degrees": float(np.degrees(rotation_angle(steps[:, :3, :3]).sum())),
    }
