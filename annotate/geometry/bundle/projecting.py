"""Compiled loops that project landmarks into cameras, and differentiate that projection."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from clipset.support.compiling import compiled

# The layout of a camera's step. Focal length and aspect, which stretches y alone, are logarithmic.
ROTATION, CENTRE, FOCAL = slice(0, 3), slice(3, 6), 6
ASPECT, DISTORTION, OUTER_DISTORTION, READOUT, PRINCIPAL = 7, 8, 9, slice(10, 12), slice(12, 14)
POSE_PARAMETERS, CAMERA_PARAMETERS = 6, 14

_MIN_DEPTH = 1e-3  # A point behind the camera lands far outside.
_MIN_SLOPE = 0.1  # So does one beyond the circle at which a pincushion lens folds back.
_NEWTON_STEPS = 4

Vector = tuple[float, float, float]


class Scene(NamedTuple):
    """The arrays of cameras, landmarks and tracks, each always of the same type."""

    rotation: Float[np.ndarray, "frame 3 3"]
    centre: Float[np.ndarray, "frame 3"]
    focal: Float[np.ndarray, "frame 2"]
    origin: Float[np.ndarray, "3 track"]
    direction: Float[np.ndarray, "3 track"]
    inverse_range: Float[np.ndarray, "track"]
    frame: Int[np.ndarray, "observation"]
    track: Int[np.ndarray, "observation"]
    distortion: float
    outer_distortion: float
    half_diagonal: float


@compiled
def project(
    scene: Scene,
    offsets: Float[np.ndarray, "2 observation"],
    out: Float[np.ndarray, "4 observation"],
) -> None:
    """Writes the two residuals against `offsets`, their squared length, and the inverse depth."""
    rotation, centre, focal, origin, direction, inverse_range, frames, tracks = scene[:8]
    k1, k2, unit = scene.distortion, scene.outer_distortion, 1 / scene.half_diagonal**2
    for row in range(len(frames)):
        frame, track = frames[row], tracks[row]
        baseline = _baseline(origin, track, centre, frame)
        ray = _sum(1.0, _column(direction, track), inverse_range[track], baseline)
        x, y, nearness = _on_image_plane(rotation, frame, ray)
        u, v = x * focal[frame, 0], y * focal[frame, 1]
        factor = _distortion(k1, k2, (u * u + v * v) * unit)[0]
        across, down = u * factor - offsets[0, row], v * factor - offsets[1, row]
        out[0, row], out[1, row], out[2, row] = across, down, across * across + down * down
        out[3, row] = inverse_range[track] * nearness


@compiled
def differentiate(
    scene: Scene,
    tangents: Float[np.ndarray, "6 track"],
    weights: Float[np.ndarray, "observation"],
    parameters: Int[np.ndarray, "parameter"],
    by_camera: Float[np.ndarray, "observation 2 parameter"],
    by_landmark: Float[np.ndarray, "observation 2 3"],
) -> None:
    """Writes the weighted residuals' derivatives, but for those by readout and principal point.

    `parameters` are none, or begin with the six of the pose.
    """
    rotation, centre, focal, origin, direction, inverse_range, frames, tracks = scene[:8]
    k1, k2, unit = scene.distortion, scene.outer_distortion, 1 / scene.half_diagonal**2
    first, second = tangents[:3], tangents[3:]
    for row in range(len(frames)):
        frame, track, weight = frames[row], tracks[row], weights[row]
        baseline = _baseline(origin, track, centre, frame)
        ray = _sum(1.0, _column(direction, track), inverse_range[track], baseline)
        x, y, nearness = _on_image_plane(rotation, frame, ray)
        u, v, forward = x * focal[frame, 0], y * focal[frame, 1], _axis(rotation, frame, 2)
        scale_u, scale_v = focal[frame, 0] * nearness, focal[frame, 1] * nearness
        u_by_ray = _sum(scale_u, _axis(rotation, frame, 0), -u * nearness, forward)
        v_by_ray = _sum(scale_v, _axis(rotation, frame, 1), -v * nearness, forward)
        square = (u * u + v * v) * unit
        factor, slope = _distortion(k1, k2, square)
        seen_square = square * factor * factor
        outward = 2 * unit * slope * factor * factor * (k1 + 2 * k2 * seen_square)
        for axis in range(2):
            offset = weight * (v if axis else u)
            by_u = offset * outward * u + (0.0 if axis else weight * factor)
            by_v = offset * outward * v + (weight * factor if axis else 0.0)
            by_ray = _sum(by_u, u_by_ray, by_v, v_by_ray)
            by_landmark[row, axis, 0] = _dot(by_ray, _column(first, track))
            by_landmark[row, axis, 1] = _dot(by_ray, _column(second, track))
            by_landmark[row, axis, 2] = _dot(by_ray, baseline)
            if len(parameters):
                by_camera[row, axis, 0] = ray[1] * by_ray[2] - ray[2] * by_ray[1]
                by_camera[row, axis, 1] = ray[2] * by_ray[0] - ray[0] * by_ray[2]
                by_camera[row, axis, 2] = ray[0] * by_ray[1] - ray[1] * by_ray[0]
                by_camera[row, axis, 3] = -inverse_range[track] * by_ray[0]
                by_camera[row, axis, 4] = -inverse_range[track] * by_ray[1]
                by_camera[row, axis, 5] = -inverse_range[track] * by_ray[2]
            for column in range(POSE_PARAMETERS, len(parameters)):
                if parameters[column] == FOCAL:
                    by_camera[row, axis, column] = by_u * u + by_v * v
                elif parameters[column] == ASPECT:
                    by_camera[row, axis, column] = by_v * v
                elif parameters[column] == DISTORTION:
                    by_camera[row, axis, column] = offset * slope * seen_square
                elif parameters[column] == OUTER_DISTORTION:
                    by_camera[row, axis, column] = offset * slope * seen_square * seen_square


@compiled
def _distortion(k1: float, k2: float, square: float) -> tuple[float, float]:
    """The factor that distorts an offset of this squared length, and its slope by k1 r^2.

    It solves factor = 1 + k1 r^2 + k2 r^4, where r^2 = square * factor^2.
    """
    if k1 == 0 and k2 == 0:
        return 1.0, 1.0
    root = sqrt(max(1 - 4 * k1 * square, _MIN_SLOPE**2))
    factor = start = 2 / (1 + root)
    for _ in range(_NEWTON_STEPS if k2 else 0):
        seen = square * factor * factor
        root = max(1 - 2 * square * factor * (k1 + 2 * k2 * seen), _MIN_SLOPE)
        factor += (1 + seen * (k1 + k2 * seen) - factor) / root
        factor = min(max(factor, start / 2), 2 * start)
    return factor, 1 / root


@compiled
def _on_image_plane(rotation: np.ndarray, frame: int, ray: Vector) -> Vector:
    """x / z, y / z and 1 / z in the camera."""
    nearness = 1 / max(_dot(_axis(rotation, frame, 2), ray), _MIN_DEPTH)
    x, y = _dot(_axis(rotation, frame, 0), ray), _dot(_axis(rotation, frame, 1), ray)
    return x * nearness, y * nearness, nearness


@compiled
def _baseline(origin: np.ndarray, track: int, centre: np.ndarray, frame: int) -> Vector:
    camera = centre[frame, 0], centre[frame, 1], centre[frame, 2]
    return _sum(1.0, _column(origin, track), -1.0, camera)


@compiled
def _axis(rotation: np.ndarray, frame: int, axis: int) -> Vector:
    return rotation[frame, axis, 0], rotation[frame, axis, 1], rotation[frame, axis, 2]


@compiled
def _column(vectors: np.ndarray, index: int) -> Vector:
    return vectors[0, index], vectors[1, index], vectors[2, index]


@compiled
def _sum(a: float, one: Vector, b: float, other: Vector) -> Vector:
    return a * one[0] + b * other[0], a * one[1] + b * other[1], a * one[2] + b * other[2]


@compiled
def _dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]
