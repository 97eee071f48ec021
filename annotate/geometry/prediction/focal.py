"""Telling a zoom from the jitter of a network, which gives each frame a focal length of its own."""

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import median_filter

from clipset.cameras import Intrinsics

# A network's guess wanders by up to this much with what is in view. Tracks can find a lesser zoom.
_WANDER = np.log(1.08)
_DEVIATIONS = 3.0
# Focal lengths are compared as medians over a sixth of the keyframes, or at most this many.
_PARTS, _MAX_PART = 6, 15
_FOCAL = slice(None), (0, 1), (0, 1)


def with_steady_focal(intrinsics: Intrinsics, keyframes: Int[np.ndarray, "keyframe"]) -> Intrinsics:
    """The same for all frames, or smoothed if those of the `keyframes` show a zoom."""
    steady = np.full_like(intrinsics, np.median(intrinsics[keyframes], axis=0))
    if (count := len(keyframes)) < 2:
        return steady
    log_zoom = np.log(intrinsics[_FOCAL] / steady[_FOCAL]).mean(axis=1)
    noise = _DEVIATIONS * _jitter(log_zoom[keyframes])
    length = min(-(-count // _PARTS), _MAX_PART)
    medians = [np.median(part) for part in np.array_split(log_zoom[keyframes], count // length)]
    is_slow_zoom = np.ptp(medians) > _WANDER + noise / np.sqrt(length)
    is_brief_zoom = (
        np.ptp(median_filter(log_zoom[keyframes], 3, mode="mirror")) > _WANDER + 2 * noise
    )
    if is_slow_zoom or is_brief_zoom:
        from scipy.signal import savgol_filter  # Slow to import, and seldom needed.

        window = 2 * (length * (len(log_zoom) - 1) // count) + 1  # Odd, or it would lag.
        smooth = savgol_filter(log_zoom, window, 1) if window > 1 else log_zoom
        # Where a zoom starts or stops, smoothing would move it by more than jitter explains.
        steady[_FOCAL] *= np.exp(smooth.clip(log_zoom - noise, log_zoom + noise))[:, None]
    return steady


def _jitter(values: Float[np.ndarray, "keyframe"]) -> float:
    """The deviation of the values from a smooth course."""
    bends = np.abs(np.diff(values, 2))
    return float(np.median(bends)) / 1.65 if len(bends) else 0.0  # Their median for unit normals.
