"""Compiled loops that sum the normal equations and eliminate the landmarks from them."""

from math import sqrt

import numpy as np
from jaxtyping import Float, Int

from clipset.support.compiling import compiled

CameraJacobian = Float[np.ndarray, "observation 2 parameter"]
LandmarkJacobian = Float[np.ndarray, "observation 2 3"]
Columns = Int[np.ndarray, "frame parameter"]
"""The unknown that each parameter of each camera is: shared where equal, fixed where -1."""

# Holds a landmark at its distance until parallax of a tenth of a pixel says otherwise.
_INVERSE_RANGE_DAMPING = 0.01


@compiled
def sum_blocks(
    jacobian: Float[np.ndarray, "observation 2 parameter"],
    residuals: Float[np.ndarray, "2 observation"],
    owners: Int[np.ndarray, "observation"],
    hessians: Float[np.ndarray, "owner parameter parameter"],
    gradient: Float[np.ndarray, "owner parameter"],
) -> None:
    """Adds to the gradient, and the lower half of the Hessian, of each camera or each landmark."""
    for row in range(len(owners)):
        owner = np.uint64(owners[row])
        for i in range(np.uint64(jacobian.shape[2])):
            across, down = jacobian[row, 0, i], jacobian[row, 1, i]
            gradient[owner, i] += across * residuals[0, row] + down * residuals[1, row]
            for j in range(i + np.uint64(1)):
                hessians[owner, i, j] += across * jacobian[row, 0, j] + down * jacobian[row, 1, j]


@compiled
def whiten(
    blocks: Float[np.ndarray, "track 3 3"],
    gradient: Float[np.ndarray, "track 3"],
    inverse_range: Float[np.ndarray, "track"],
    damping: float,
) -> None:
    """Turns each damped Hessian into its inverse Cholesky factor, and whitens the gradient."""
    for t in range(len(blocks)):
        xx = blocks[t, 0, 0] * (1 + damping) + 1e-9
        yy = blocks[t, 1, 1] * (1 + damping) + 1e-9
        is_pushed_past_infinity = inverse_range[t] <= 0 and gradient[t, 2] > 0
        held = 1e12 if is_pushed_past_infinity else _INVERSE_RANGE_DAMPING
        zz = blocks[t, 2, 2] * (1 + damping) + held
        a = 1 / sqrt(xx)
        b, d = blocks[t, 1, 0] * a, blocks[t, 2, 0] * a
        c = 1 / sqrt(max(yy - b * b, 1e-12 * yy))
        e = (blocks[t, 2, 1] - b * d) * c
        f = 1 / sqrt(max(zz - d * d - e * e, 1e-12 * zz))
        blocks[t, 0, 0], blocks[t, 1, 0], blocks[t, 1, 1] = a, -b * a * c, c
        blocks[t, 2, 0], blocks[t, 2, 1], blocks[t, 2, 2] = (b * e * c - d) * a * f, -e * c * f, f
        gradient[t, 0] *= a
        gradient[t, 1] = (gradient[t, 1] - b * gradient[t, 0]) * c
        gradient[t, 2] = (gradient[t, 2] - d * gradient[t, 0] - e * gradient[t, 1]) * f


@compiled
def eliminate(
    by_camera: CameraJacobian,
    by_landmark: LandmarkJacobian,
    whitener: Float[np.ndarray, "track 3 3"],
    landmark_gradient: Float[np.ndarray, "track 3"],
    frames: Int[np.ndarray, "observation"],
    rows_by_track: Int[np.ndarray, "observation"],
    track_starts: Int[np.ndarray, "track+1"],
    columns: Columns,
    row_offsets: Int[np.ndarray, "unknown"],
    matrix: Float[np.ndarray, "cell"],
    gradient: Float[np.ndarray, "unknown"],
) -> None:
    """Subtracts each landmark's share from the cameras' skyline `matrix` and their `gradient`."""
    count = len(gradient)
    coupling, last_track = np.zeros((3, count)), np.full(count, -1)
    touched, run_ends = np.full(count + 1, -1), np.full(count, -1)
    for t in range(len(whitener)):
        size = 0
        for at in range(track_starts[t], track_starts[t + 1]):
            row = rows_by_track[at]
            x0, y0, z0 = _whitened(whitener, t, by_landmark, row, 0)
            x1, y1, z1 = _whitened(whitener, t, by_landmark, row, 1)
            for parameter in range(columns.shape[1]):
                unknown = columns[frames[row], parameter]
                if unknown < 0:
                    continue
                if last_track[unknown] != t:
                    last_track[unknown], place = t, size
                    coupling[0, unknown] = coupling[1, unknown] = coupling[2, unknown] = 0.0
                    while place and touched[place - 1] > unknown:
                        touched[place] = touched[place - 1]
                        place -= 1
                    touched[place] = unknown
                    size += 1
                across, down = by_camera[row, 0, parameter], by_camera[row, 1, parameter]
                coupling[0, unknown] += across * x0 + down * x1
                coupling[1, unknown] += across * y0 + down * y1
                coupling[2, unknown] += across * z0 + down * z1

        # A track's unknowns form a few unbroken runs, over which the processor works in vectors.
        for place in range(size - 1, -1, -1):
            goes_on = place + 1 < size and touched[place + 1] == touched[place] + 1
            run_ends[place] = run_ends[place + 1] if goes_on else place
        pull_x, pull_y = landmark_gradient[t, 0], landmark_gradient[t, 1]
        for place in range(size):
            i = touched[place]
            x, y, z = coupling[0, i], coupling[1, i], coupling[2, i]
            gradient[i] -= x * pull_x + y * pull_y + z * landmark_gradient[t, 2]
            offset, start = np.uint64(row_offsets[i]), 0
            while start <= place:
                end = min(run_ends[start], place)
                for j in range(np.uint64(touched[start]), np.uint64(touched[end] + 1)):
                    share = x * coupling[0, j] + y * coupling[1, j] + z * coupling[2, j]
                    matrix[offset + j] -= share
                start = end + 1


@compiled
def sum_pushes(
    by_camera: CameraJacobian,
    by_landmark: LandmarkJacobian,
    camera_step: Float[np.ndarray, "frame parameter"],
    frames: Int[np.ndarray, "observation"],
    tracks: Int[np.ndarray, "observation"],
    pushes: Float[np.ndarray, "track 3"],
) -> None:
    """Adds to `pushes` what the cameras' step does to the landmarks' gradient."""
    for row in range(len(frames)):
        frame, track, across, down = frames[row], tracks[row], 0.0, 0.0
        for parameter in range(by_camera.shape[2]):
            across += by_camera[row, 0, parameter] * camera_step[frame, parameter]
            down += by_camera[row, 1, parameter] * camera_step[frame, parameter]
        for axis in range(3):
            pushes[track, axis] += across * by_landmark[row, 0, axis]
            pushes[track, axis] += down * by_landmark[row, 1, axis]


@compiled
def _whitened(
    whitener: np.ndarray, t: int, by_landmark: LandmarkJacobian, row: int, axis: int
) -> tuple[float, float, float]:
    x, y, z = by_landmark[row, axis, 0], by_landmark[row, axis, 1], by_landmark[row, axis, 2]
    last = whitener[t, 2, 0] * x + whitener[t, 2, 1] * y + whitener[t, 2, 2] * z
    return whitener[t, 0, 0] * x, whitener[t, 1, 0] * x + whitener[t, 1, 1] * y, last
