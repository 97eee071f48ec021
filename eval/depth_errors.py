"""How far estimated depth is from a sensor's."""

import numpy as np
from jaxtyping import Float

DepthMaps = Float[np.ndarray, "*batch height width"]

CLOSE_RATIO = 1.25


def depth_errors(
    estimate: DepthMaps, sensor: DepthMaps, *, align_scale: bool = False
) -> dict[str, float]:
    """`coverage`, `median_relative_error` and `within_1_25`, as shares of 1.

    The maps show one field of view at any two sizes, and 0 is unknown. Coverage is over the
    sensor's known pixels; the other two are over the pixels known to both, and are absent when
    there are none. `align_scale` first multiplies the estimate by the median ratio.
    """
    estimate = _resize_nearest(estimate, *sensor.shape[-2:])
    measured = np.isfinite(sensor) & (sensor > 0)
    both = measured & np.isfinite(estimate) & (estimate > 0)
    if not both.any():
        return {"coverage": 0.0}
    ratios = estimate[both].astype(np.float32) / sensor[both].astype(np.float32)
    if align_scale:
        ratios /= np.median(ratios)
    return {
        "coverage": float(len(ratios) / np.count_nonzero(measured)),
        "median_relative_error": float(np.median(np.abs(ratios - 1.0))),
        "within_1_25": float(np.mean(np.maximum(ratios, 1.0 / ratios) < CLOSE_RATIO)),
    }


def _resize_nearest(depth: DepthMaps, height: int, width: int) -> DepthMaps:
    """Interpolating would blend holes and the two sides of an edge into depths that are nowhere."""
    rows = ((np.arange(height) + 0.5) * depth.shape[-2] / height).astype(int)
    columns = ((np.arange(width) + 0.5) * depth.shape[-1] / width).astype(int)
    return depth[..., rows[:, None], columns]
