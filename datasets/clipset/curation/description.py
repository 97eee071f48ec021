"""What a clip's row carries for curation. docs/reference/scores.md describes each score."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from clipset.curation.frames import FrameMeasures
from clipset.curation.motion import motion_scores
from clipset.curation.signatures import make_signature
from clipset.moves import motion_labels


@dataclass(frozen=True)
class Description:
    scores: dict[str, float]
    motion: list[str]
    """The motions, and then their directions."""
    signature: bytes
    """What near-duplicates are found by."""


def describe(
    measures: FrameMeasures,
    camera_from_world: Float[np.ndarray, "frame 4 4"],
    intrinsics: Float[np.ndarray, "frame 3 3"],
    timestamps_us: Int[np.ndarray, "frame"],
) -> Description:
    """`measures` are those of `measure_frames`, for the whole clip."""
    depths = measures["median_depth"][measures["median_depth"] > 0]
    median_depth = float(np.median(depths)) if len(depths) else 0.0
    means = ("blur", "brightness", "underexposed", "overexposed")
    scores = {
        **{name: float(measures[name].mean()) for name in means},
        "worst_blur": float(measures["blur"].max()),
        "seconds": float(timestamps_us[-1] - timestamps_us[0]) / 1e6,
        "fov_degrees": float(np.degrees(2 * np.arctan(0.5 / np.median(intrinsics[:, 0, 0])))),
        "median_depth": median_depth,
        **motion_scores(camera_from_world, timestamps_us, median_depth),
    }
    labels = motion_labels(camera_from_world, intrinsics, median_depth)
    return Description(scores, labels, make_signature(measures))
