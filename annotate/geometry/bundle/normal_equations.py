"""The linear algebra of one Gauss-Newton step, with the landmarks eliminated (Schur complement)."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.linalg import spsolve

from annotate.geometry.bundle.model import Landmarks, Residuals
from annotate.geometry.tracking.table import Tracks

CameraJacobian = Float[np.ndarray, "2 parameter observation"]
LandmarkJacobian = Float[np.ndarray, "2 3 observation"]
Columns = Int[np.ndarray, "frame parameter"]
"""The unknown that each parameter of each camera is: shared where equal, fixed where -1."""

# Tracks born together are seen in the same few frames, so each batch is a small dense product.
_BATCH_TRACKS = 400
_MAX_DENSE_UNKNOWNS = 1000
# Holds a landmark at its distance until parallax of a tenth of a pixel says otherwise.
_INVERSE_RANGE_DAMPING = 0.01


class LandmarkBlocks:
    """Each landmark's own 3x3 system, whitened by its Cholesky factor."""

    def __init__(
        self,
        jacobian: LandmarkJacobian,
        residuals: Residuals,
        landmarks: Landmarks,
        tracks: Tracks,
        damping: float,
    ) -> None:
        def summed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return tracks.sum_by_track(one[0] * other[0] + one[1] * other[1])

        x, y, z = jacobian.transpose(1, 0, 2)
        gradient = np.array([summed(column, residuals) for column in (x, y, z)])
        xx, yy, zz = (summed(column, column) * (1 + damping) + 1e-9 for column in (x, y, z))
        is_pushed_past_infinity = (landmarks.inverse_range <= 0) & (gradient[2] > 0)
        zz += np.where(is_pushed_past_infinity, 1e12, _INVERSE_RANGE_DAMPING)
        a = np.sqrt(xx)
        b, d = summed(x, y) / a, summed(x, z) / a
        c = np.sqrt(np.maximum(yy - b * b, 1e-12 * yy))
        e = (summed(y, z) - b * d) / c
        f = np.sqrt(np.maximum(zz - d * d - e * e, 1e-12 * zz))
        zero = np.zeros_like(a)
        self.whitener = np.array(
            [
                [1 / a, zero, zero],
                [-b / (a * c), 1 / c, zero],
                [(b * e - c * d) / (a * c * f), -e / (c * f), 1 / f],
            ]
        )
        self.gradient = np.einsum("ijt,jt->it", self.whitener, gradient)

    def step(self, coupling: np.ndarray | float = 0.0) -> Float[np.ndarray, "3 track"]:
        return -np.einsum("jit,jt->it", self.whitener, self.gradient + coupling)


def camera_blocks(
    jacobian: CameraJacobian, residuals: Residuals, tracks: Tracks
) -> tuple[Float[np.ndarray, "frame parameter parameter"], Float[np.ndarray, "frame parameter"]]:
    """Each camera's own Hessian and gradient."""
    both = np.concatenate([jacobian, residuals[:, None]], axis=1)
    runs = (both[..., tracks.rows_of(frame)] for frame in range(tracks.frame_count))
    products = np.array([run @ run.transpose(0, 2, 1) for run in runs]).sum(axis=1)
    return products[:, :-1, :-1], products[:, :-1, -1]


class ReducedSystem:
    """Solves for the cameras alone, then for the landmarks. Its cost is linear in the frames."""

    def __init__(self, tracks: Tracks, columns: Columns) -> None:
        self.tracks, self.columns = tracks, columns
        self.unknowns = int(columns.max()) + 1
        batch = tracks.track // _BATCH_TRACKS
        ends = np.cumsum(np.bincount(batch))
        runs = np.split(np.argsort(batch, kind="stable"), ends[:-1])
        self.batches = [rows for rows in runs if len(rows)]

    def solve(
        self,
        by_camera: CameraJacobian,
        by_landmark: LandmarkJacobian,
        blocks: LandmarkBlocks,
        own: tuple[np.ndarray, np.ndarray],
    ) -> tuple[Float[np.ndarray, "frame parameter"], Float[np.ndarray, "3 track"]]:
        """The steps of cameras and landmarks, given the cameras' `own` Hessians and gradients."""
        tracks, (hessians, gradient) = self.tracks, own
        whitened = np.einsum("kjn,ijn->ikn", blocks.whitener.take(tracks.track, 2), by_landmark)
        coupling = np.einsum("ipn,ikn->pkn", by_camera, whitened)
        pull = np.einsum("pkn,kn->pn", coupling, blocks.gradient.take(tracks.track, 1))
        pulls = [np.bincount(tracks.frame, row, tracks.frame_count) for row in pull]
        gradient = gradient - np.stack(pulls, axis=1)

        pieces = [(self.columns, hessians)]
        pieces += [self._eliminated(coupling, rows) for rows in self.batches]
        camera_step = self._solve_cameras(pieces, gradient)

        push = np.einsum("pkn,pn->kn", coupling, camera_step.T.take(tracks.frame, 1))
        return camera_step, blocks.step(np.array([tracks.sum_by_track(row) for row in push]))

    def _eliminated(self, coupling: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frame, track = self.tracks.frame[rows], self.tracks.track[rows] % _BATCH_TRACKS
        columns = self.columns[frame[0] : frame[-1] + 1]
        dense = np.zeros((len(columns), *coupling.shape[:2], track.max() + 1))
        dense[frame - frame[0], :, :, track] = coupling.take(rows, 2).transpose(2, 0, 1)
        dense = dense.reshape(columns.size, -1)
        return columns.reshape(1, -1), -(dense @ dense.T)[None]

    def _solve_cameras(
        self, pieces: list[tuple[np.ndarray, np.ndarray]], gradient: np.ndarray
    ) -> np.ndarray:
        # Whatever is fixed is summed into unknown 0, which is then cut off.
        size = self.unknowns + 1
        cells = np.concatenate(
            [((at[:, :, None] + 1) * size + at[:, None] + 1).ravel() for at, _ in pieces]
        )
        values = np.concatenate([piece.ravel() for _, piece in pieces])
        right = -np.bincount(self.columns.ravel() + 1, gradient.ravel(), size)[1:]
        if size <= _MAX_DENSE_UNKNOWNS:
            matrix = np.bincount(cells, values, size * size).reshape(size, size)
            step = np.linalg.solve(matrix[1:, 1:], right)
        else:
            banded = sparse.csc_array((values, np.divmod(cells, size)), shape=(size, size))
            step = spsolve(banded[1:, 1:], right, permc_spec="NATURAL")
        return np.append(step, 0.0)[self.columns]
