"""Bringing a network's dense depth into agreement with refined anchors.

A network errs smoothly: in each frame's scale, in how it spaces near and far, and in slow bends
across the image. So each frame's log depth gets a correction of just that form, and its edges stay.
"""

import cv2
import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.interface import Anchors, DepthMaps
from clipset.cameras import pixel_centres
from clipset.stereo.reprojection import FloatMap

# Bends are bilinear between this many knots along each side.
KNOTS = 6
# How many anchors' worth of evidence it takes to bend the map, or to stretch its range.
BEND_STIFFNESS = 1.0
STRETCH_STIFFNESS = 0.3
# Frames with fewer anchors take the scale of their neighbours.
MIN_ANCHORS = 8
# Misfits below this are never taken for outliers, however well the other anchors fit.
MIN_OUTLIER_MISFIT = 0.01
REWEIGHTINGS = 5
_OUTLINE_RATIO = 1.15


def align_depth(depth: DepthMaps, anchors: Anchors) -> DepthMaps:
    """Corrected `depth`, in the anchors' scale. Unknown pixels stay unknown."""
    under, usable = _under(depth, anchors)
    counts = np.bincount(anchors.frame[usable], minlength=len(depth))
    fitted = np.flatnonzero(counts >= MIN_ANCHORS)
    aligned, log_scales = depth.astype(np.float32), []
    for frame in fitted:
        own = usable & (anchors.frame == frame)
        log_ratio = np.log(anchors.depth[own] / under[own])
        log_scales.append(np.median(log_ratio))
        points, log_under = anchors.image_points[own], np.log(under[own])
        aligned[frame] *= np.exp(_correction(depth[frame], points, log_under, log_ratio))
    if len(fitted):
        rest = np.flatnonzero(counts < MIN_ANCHORS)
        aligned[rest] *= np.exp(np.interp(rest, fitted, log_scales))[:, None, None]
    return aligned


def anchor_scale(depth: DepthMaps, anchors: Anchors) -> float:
    """The one factor that fits all of `depth` to the anchors; 1 if they are too few."""
    under, usable = _under(depth, anchors)
    if usable.sum() < MIN_ANCHORS * len(depth):
        return 1.0
    return float(np.median(anchors.depth[usable] / under[usable]))


def sample_depth(
    depth: Float[np.ndarray, "*frame height width"],
    image_points: Float[np.ndarray, "point 2"],
    *frames: Int[np.ndarray, "point"],
) -> Float[np.ndarray, "point"]:
    height, width = depth.shape[-2:]
    columns, rows = (image_points * (width, height)).astype(int).T
    return depth[*frames, rows.clip(0, height - 1), columns.clip(0, width - 1)]


def without_outlines(depth: FloatMap) -> FloatMap:
    """A corner often lies on an outline, where the depth under it may be of either side."""
    window = np.ones((3, 3), np.uint8)
    nearest = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), window)
    return depth * (cv2.dilate(depth, window) / _OUTLINE_RATIO < nearest)


def _under(depth: DepthMaps, anchors: Anchors) -> tuple[np.ndarray, np.ndarray]:
    """The depth under each anchor, and whether both are known."""
    under = sample_depth(depth, anchors.image_points, anchors.frame)
    return under, (under > 0) & np.isfinite(under) & (anchors.depth > 0)


def _correction(
    depth: Float[np.ndarray, "height width"],
    image_points: Float[np.ndarray, "anchor 2"],
    log_depth: Float[np.ndarray, "anchor"],
    log_ratio: Float[np.ndarray, "anchor"],
) -> Float[np.ndarray, "height width"]:
    """What to add to the map's log depth, given that it lacks `log_ratio` at `image_points`."""
    middle = np.median(log_depth)
    bends = (
        _knot_weights(image_points[:, 1])[:, :, None] * _knot_weights(image_points[:, 0])[:, None]
    )
    design = np.column_stack([log_depth - middle, bends.reshape(len(bends), -1)])
    solution = _fit_robustly(design, log_ratio)
    # The stretch is known only over the anchors' range, so the far distance is not run away with.
    bounded = np.log(np.fmin(np.fmax(depth, np.exp(log_depth.min())), np.exp(log_depth.max())))
    down = _knot_weights(pixel_centres(len(depth), 1)[:, 0, 1])
    across = _knot_weights(pixel_centres(1, depth.shape[1])[0, :, 0])
    return solution[0] * (bounded - middle) + down @ solution[1:].reshape(KNOTS, KNOTS) @ across.T


def _knot_weights(position: Float[np.ndarray, "point"]) -> Float[np.ndarray, "point knot"]:
    return np.maximum(0, 1 - np.abs(position.clip(0, 1)[:, None] * (KNOTS - 1) - np.arange(KNOTS)))


def _fit_robustly(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Cauchy-weighted least squares: anchors on an edge often read the other side's depth."""
    steps, identity = np.diff(np.eye(KNOTS), axis=0), np.eye(KNOTS)
    prior = np.zeros((design.shape[1], design.shape[1]))
    prior[0, 0] = STRETCH_STIFFNESS
    prior[1:, 1:] = np.kron(steps.T @ steps, identity) + np.kron(identity, steps.T @ steps)
    prior[1:, 1:] *= BEND_STIFFNESS
    misfit = target - np.median(target)
    for _ in range(REWEIGHTINGS):
        tolerance = max(3 * np.median(np.abs(misfit)), MIN_OUTLIER_MISFIT)
        weighted = design.T / (1 + (misfit / tolerance) ** 2)
        solution = np.linalg.solve(weighted @ design + prior, weighted @ target)
        misfit = target - design @ solution
    return solution
