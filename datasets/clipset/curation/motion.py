"""How a camera moves, in figures and in a film maker's words."""

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from clipset.cameras import arc_length, centres, invert

Cameras = Float[np.ndarray, "frame 4 4"]
Steps = Float[np.ndarray, "step 3"]

# Jitter would add up to a long path if every frame counted.
_SAMPLING_US = 200_000
# Shifts are in median depths, so that a shift and a turn of one size move the image alike.
_MIN_SHIFT = 0.05
_MIN_TURN = np.radians(5)
_MIN_ZOOM = 1.1
# A camera that looks a little downwards while it advances is not also rising.
_MIN_SHARE_OF_MAIN_AXIS = 0.5
_MIN_ORBIT = np.radians(10)
_PIVOT_DEPTHS = (0.25, 2.0)
_JUMP_FACTOR, _MIN_JUMP, _JUMP_WINDOW = 4, np.radians(2), 7


def motion_scores(
    camera_from_world: Cameras, timestamps_us: Int[np.ndarray, "frame"], median_depth: float
) -> dict[str, float]:
    """`median_depth` is 0 where there is no depth, and so no parallax."""
    _, firsts = np.unique((timestamps_us - timestamps_us[0]) // _SAMPLING_US, return_index=True)
    sampled = camera_from_world[[*firsts, -1]]
    path_length = arc_length(centres(sampled))
    _, turns = _steps(sampled, median_depth)
    return {
        "path_length": path_length,
        "travel": path_length / median_depth if median_depth else 0.0,
        "rotation_degrees": float(np.degrees(np.linalg.norm(turns, axis=1).sum())),
        "jumps": _count_jumps(*_steps(camera_from_world, median_depth), np.diff(timestamps_us)),
    }


def motion_labels(
    camera_from_world: Cameras, intrinsics: Float[np.ndarray, "frame 3 3"], median_depth: float
) -> list[str]:
    """Every motion that stands out, or else "still"."""
    shifts, turns = _steps(camera_from_world, median_depth)
    truck, pedestal, dolly = _main_axes(shifts, _MIN_SHIFT)
    tilt, pan, roll = _main_axes(turns, _MIN_TURN)
    focal = intrinsics[:, 0, 0]
    applies = {
        "dolly": dolly,
        "truck": truck,
        "pedestal": pedestal,
        "pan": pan,
        "tilt": tilt,
        "roll": roll,
        "orbit": truck and pan and _circles_the_scene(shifts[:, 0], turns[:, 1]),
        "zoom": focal.max() > _MIN_ZOOM * focal.min(),
    }
    return [label for label, is_set in applies.items() if is_set] or ["still"]


def _steps(camera_from_world: Cameras, median_depth: float) -> tuple[Steps, Steps]:
    """Each step's shift and rotation vector, along the axes of the camera that takes it."""
    if len(camera_from_world) < 2:
        return np.zeros((0, 3)), np.zeros((0, 3))
    own_from_next = camera_from_world[:-1] @ invert(camera_from_world[1:])
    turns = Rotation.from_matrix(own_from_next[:, :3, :3]).as_rotvec()
    return own_from_next[:, :3, 3] / (median_depth or np.inf), turns


def _main_axes(steps: Steps, least: float) -> np.ndarray:
    """By the range that is covered: there and back counts, and shaking does not."""
    reach = np.ptp(np.cumsum(np.vstack([np.zeros(3), steps]), axis=0), axis=0)
    return reach >= max(least, _MIN_SHARE_OF_MAIN_AXIS * reach.max())


def _circles_the_scene(rightwards: np.ndarray, turns_right: np.ndarray) -> bool:
    """Moving one way while turning the other keeps a point ahead in view: is it in the scene?"""
    turn = turns_right.sum()
    nearest, farthest = _PIVOT_DEPTHS
    return abs(turn) >= _MIN_ORBIT and nearest <= -rightwards.sum() / turn <= farthest


def _count_jumps(shifts: Steps, turns: Steps, intervals_us: Int[np.ndarray, "step"]) -> int:
    sizes = np.linalg.norm(np.hstack([shifts, turns]), axis=1)
    intervals_us = intervals_us.clip(min=1)
    usual = median_filter(sizes / intervals_us, _JUMP_WINDOW, mode="mirror") * intervals_us
    return int((sizes > _JUMP_FACTOR * usual + _MIN_JUMP).sum())
