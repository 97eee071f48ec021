"""Anchors from known depth, so that dense depth is tested apart from the camera solver."""

import numpy as np

from annotate.geometry.interface import Anchors


def true_anchors(depth, per_frame=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = np.repeat(np.arange(len(depth)), per_frame)
    rows, columns = (rng.integers(side, size=len(frame)) for side in depth.shape[1:])
    points = (np.column_stack([columns, rows]) + 0.5) / depth.shape[:0:-1]
    values = depth[frame, rows, columns]
    return Anchors(frame[values > 0], points[values > 0], values[values > 0])
