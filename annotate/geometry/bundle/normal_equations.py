"""The linear algebra of one Gauss-Newton step, with the landmarks eliminated (Schur complement)."""

import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.bundle.elimination import Columns, eliminate, sum_blocks, sum_pushes, whiten
from annotate.geometry.bundle.model import Projection
from annotate.geometry.bundle.prior import RangePrior, range_terms
from annotate.geometry.bundle.skyline import Skyline
from annotate.geometry.tracking.table import PerObservation, Tracks

Blocks = tuple[Float[np.ndarray, "owner parameter parameter"], Float[np.ndarray, "owner parameter"]]
"""The lower halves of Hessians, and gradients."""
CameraStep = Float[np.ndarray, "frame parameter"]

_NO_PARAMETERS = np.zeros(0, int)


class Linearisation:
    """A fit's weighted residuals, with their derivatives by landmarks and camera `parameters`."""

    def __init__(
        self,
        fit: Projection,
        weights: PerObservation,
        parameters: Int[np.ndarray, "parameter"] = _NO_PARAMETERS,
    ) -> None:
        self.fit, self.residuals = fit, fit.residuals * weights
        self.by_camera, self.by_landmark = fit.jacobians(weights, parameters)

    def camera_blocks(self) -> Blocks:
        return self._summed(self.by_camera, self.fit.scene.frame, self.fit.tracks.frame_count)

    def landmark_blocks(
        self, damping: float, ranges: RangePrior | None = None, variance: float = 0.0
    ) -> Blocks:
        """Each landmark's inverse Cholesky factor, and its gradient whitened by that."""
        scene = self.fit.scene
        blocks = self._summed(self.by_landmark, scene.track, self.fit.tracks.track_count)
        if ranges:
            _, curvature, slope = range_terms(ranges, scene.inverse_range, variance)
            blocks[0][:, 2, 2] += curvature
            blocks[1][:, 2] += slope
        whiten(*blocks, scene.inverse_range, damping)
        return blocks

    def landmark_step(
        self, blocks: Blocks, camera_step: CameraStep | None = None
    ) -> Float[np.ndarray, "3 track"]:
        (whitener, gradient), scene = blocks, self.fit.scene
        if camera_step is not None:
            push = np.zeros_like(gradient)
            sum_pushes(
                self.by_camera, self.by_landmark, camera_step, scene.frame, scene.track, push
            )
            gradient = gradient + np.einsum("tij,tj->ti", whitener, push)
        return -np.einsum("tji,tj->it", whitener, gradient)

    def _summed(self, jacobian: np.ndarray, owners: np.ndarray, count: int) -> Blocks:
        size = jacobian.shape[2]
        blocks = np.zeros((count, size, size)), np.zeros((count, size))
        sum_blocks(jacobian, self.residuals, owners, *blocks)
        return blocks


class ReducedSystem:
    """The equations of the cameras alone. Their cost is linear in the frames."""

    def __init__(self, tracks: Tracks, columns: Columns) -> None:
        self.columns = np.ascontiguousarray(columns)
        self._rows_by_track = np.argsort(tracks.track, kind="stable")
        self._track_starts = np.r_[0, np.cumsum(tracks.lengths)]
        self.skyline = Skyline(_first_neighbours(tracks, columns))
        lower = np.tri(columns.shape[1], dtype=bool)
        self._is_summed = (columns[:, :, None] >= 0) & (columns[:, None] >= 0) & lower
        frame, i, j = np.nonzero(self._is_summed)
        one, other = columns[frame, i], columns[frame, j]
        self._cells = self.skyline.row_offsets[np.maximum(one, other)] + np.minimum(one, other)

    def factorised(
        self, linear: Linearisation, cameras: Blocks, landmarks: Blocks
    ) -> tuple[Float[np.ndarray, "cell"], Float[np.ndarray, "unknown"]]:
        """The Cholesky factor of the reduced Hessian, and the reduced gradient."""
        matrix = np.bincount(self._cells, cameras[0][self._is_summed], self.skyline.cell_count)
        matrix, gradient = matrix.astype(float, copy=False), self.by_unknown(cameras[1])
        order = linear.fit.scene.frame, self._rows_by_track, self._track_starts
        layout = self.columns, self.skyline.row_offsets
        eliminate(
            linear.by_camera, linear.by_landmark, *landmarks, *order, *layout, matrix, gradient
        )
        self.skyline.factorise(matrix)
        return matrix, gradient

    def by_camera(self, values: Float[np.ndarray, "unknown"]) -> CameraStep:
        return np.append(values, 0.0)[self.columns]

    def by_unknown(self, values: CameraStep) -> Float[np.ndarray, "unknown"]:
        count = len(self.skyline.firsts)
        return np.bincount(self.columns.ravel() + 1, values.ravel(), count + 1)[1:]


def damped(hessians: np.ndarray, damping: float) -> np.ndarray:
    # The constant keeps a camera that sees nothing where it is.
    return hessians + np.eye(hessians.shape[-1]) * (hessians * damping + 1e-3)


def _first_neighbours(tracks: Tracks, columns: Columns) -> Int[np.ndarray, "unknown"]:
    """For each unknown, the first that shares a camera or a track with it."""
    count = int(columns.max()) + 1
    of_frame = np.where(columns < 0, count, columns).min(axis=1)
    of_track, firsts = np.full(tracks.track_count, count), np.arange(count + 1)
    np.minimum.at(of_track, tracks.track, of_frame[tracks.frame])
    np.minimum.at(of_frame, tracks.frame, of_track[tracks.track])
    np.minimum.at(firsts, columns.ravel(), np.repeat(of_frame, columns.shape[1]))
    return firsts[:count]
