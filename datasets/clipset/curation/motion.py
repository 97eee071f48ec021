"""How a camera moves, in figures."""

import numpy as np
from jaxtyping import Int
from scipy.ndimage import median_filter

from clipset.cameras import arc_length, centres
from clipset.moves import Cameras, Steps, steps

# Jitter would add up to a long path if every frame counted.
_SAMPLING_US = 200_000
_JUMP_FACTOR, _MIN_JUMP, _JUMP_WINDOW = 4, np.radians(2), 7


def motion_scores(
    camera_from_world: Cameras, timestamps_us: Int[np.ndarray, "frame"], median_depth: float
) -> dict[str, float]:
    """`median_depth` is 0 where there is no depth, and so no parallax."""
    _, firsts = np.unique((timestamps_us - timestamps_us[0]) // _SAMPLING_US, return_index=True)
    sampled = camera_from_world[[*firsts, -1]]
    path_length = arc_length(centres(sampled))
    _, turns = steps(sampled, median_depth)
    return {
        "path_length": path_length,
        "travel": path_length / median_depth if median_depth else 0.0,
        "rotation_degrees": float(np.degrees(np.linalg.norm(turns, axis=1).sum())),
        "jumps": _count_jumps(*steps(camera_from_world, median_depth), np.diff(timestamps_us)),
    }


def _count_jumps(shifts: Steps, turns: Steps, intervals_us: Int[np.ndarray, "step"]) -> int:
    sizes = np.linalg.norm(np.hstack([shifts, turns]), axis=1)
    intervals_us = intervals_us.clip(min=1)
    usual = median_filter(sizes / intervals_us, _JUMP_WINDOW, mode="mirror") * intervals_us
    return int((sizes > _JUMP_FACTOR * usual + _MIN_JUMP).sum())
