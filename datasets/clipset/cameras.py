"""Pose arithmetic and pinhole projection, in float64 and OpenCV axes.

A transform is named `a_from_b`. Intrinsics are divided by the image's width and height, so image
points lie in [0, 1] with (0, 0) at the outer corner of the top-left pixel.
"""

import numpy as np
from jaxtyping import Float

Transforms = Float[np.ndarray, "*batch 4 4"]
Rotations = Float[np.ndarray, "*batch 3 3"]
Intrinsics = Float[np.ndarray, "*batch 3 3"]
Points = Float[np.ndarray, "*batch point 3"]
ImagePoints = Float[np.ndarray, "*batch point 2"]

# Shares of a coordinate. Pose files keep about seven digits.
FILE_ROUNDING = 1e-6
FLOAT64_ROUNDING = 1e-14
# Coordinates beyond this are on a map, such as UTM, and are written with more digits.
_LOCAL_REACH = 1e3


def rigid(rotation: Rotations, translation: Float[np.ndarray, "*batch 3"]) -> Transforms:
    """The transform x -> rotation @ x + translation."""
    transform = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    transform[..., :3, :3] = rotation
    transform[..., :3, 3] = translation
    transform[..., 3, 3] = 1.0
    return transform


def invert(a_from_b: Transforms) -> Transforms:
    """`b_from_a` of a rigid transform."""
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2).astype(np.float64)
    return rigid(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def centres(camera_from_world: Transforms) -> Float[np.ndarray, "*batch 3"]:
    """Where the cameras stand in the world, which is not their translation column."""
    return invert(camera_from_world)[..., :3, 3]


def position_rounding(positions: Float[np.ndarray, "*batch 3"]) -> float:
    """How far apart rounding alone may put camera centres that are in one place."""
    reach = float(np.abs(positions).max())
    # Subtracting the first camera leaves a tripod at the origin with its former rounding.
    return FILE_ROUNDING * min(reach, _LOCAL_REACH) + FLOAT64_ROUNDING * max(reach, _LOCAL_REACH)


def relative_to_first(
    camera_from_world: Float[np.ndarray, "frame 4 4"],
) -> Float[np.ndarray, "frame 4 4"]:
    """The same path in a world whose origin and axes are the first camera's."""
    return camera_from_world @ invert(camera_from_world[0])


def scale_world(camera_from_world: Transforms, factor: float) -> Transforms:
    """The same cameras in a world where every length is `factor` times as great."""
    return rigid(camera_from_world[..., :3, :3], camera_from_world[..., :3, 3] * factor)


def arc_length(positions: Float[np.ndarray, "frame 3"]) -> float:
    """The length of the polyline through `positions`."""
    return float(np.linalg.norm(np.diff(positions, axis=0), axis=-1).sum())


def rotation_angle(rotation: Rotations) -> Float[np.ndarray, "*batch"]:
    """The angle in radians. Unlike the arccosine of the trace, it is accurate near zero."""
    skew = rotation - np.swapaxes(rotation, -1, -2)
    sine = np.linalg.norm(skew, axis=(-2, -1)) / np.sqrt(8.0)
    return np.arctan2(sine, (np.trace(rotation, axis1=-2, axis2=-1) - 1.0) / 2.0)


def nearest_rotation(matrix: Float[np.ndarray, "*batch 3 3"]) -> Rotations:
    """The rotation closest to `matrix` in the Frobenius norm."""
    left, _, right = np.linalg.svd(np.asarray(matrix, np.float64))
    left[..., :, 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def transform_points(a_from_b: Transforms, points_in_b: Points) -> Points:
    """The points in frame `a`."""
    return points_in_b @ np.swapaxes(a_from_b[..., :3, :3], -1, -2) + a_from_b[..., None, :3, 3]


def pinhole(
    fx: float | np.ndarray,
    fy: float | np.ndarray,
    cx: float | np.ndarray = 0.5,
    cy: float | np.ndarray = 0.5,
) -> Intrinsics:
    """Intrinsic matrices from their four entries, which broadcast."""
    intrinsics = np.zeros((*np.broadcast(fx, fy, cx, cy).shape, 3, 3))
    intrinsics[..., 0, 0], intrinsics[..., 1, 1] = fx, fy
    intrinsics[..., 0, 2], intrinsics[..., 1, 2] = cx, cy
    intrinsics[..., 2, 2] = 1.0
    return intrinsics


def in_pixels(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """Intrinsics in pixels, as COLMAP has them: the first pixel's centre is (0.5, 0.5)."""
    return intrinsics * np.array([[width], [height], [1.0]])


def pixel_centres(height: int, width: int) -> Float[np.ndarray, "height width 2"]:
    """The image point (x, y) of every pixel."""
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return np.stack([x, y], axis=-1)


def project(points_in_camera: Points, intrinsics: Intrinsics) -> ImagePoints:
    """Image points. Those of points with z <= 0 mean nothing."""
    homogeneous = points_in_camera @ np.swapaxes(intrinsics, -1, -2)
    with np.errstate(divide="ignore", invalid="ignore"):
        return homogeneous[..., :2] / homogeneous[..., 2:]


def unproject(
    image_points: ImagePoints, depth: Float[np.ndarray, "*batch point"], intrinsics: Intrinsics
) -> Points:
    """Points in the camera's frame, `depth` along its optical axis."""
    focal = np.diagonal(intrinsics, axis1=-2, axis2=-1)[..., None, :2]
    slopes = (image_points - intrinsics[..., None, :2, 2]) / focal
    return np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1) * depth[..., None]


def depth_to_world(
    depth: Float[np.ndarray, "height width"],
    intrinsics: Float[np.ndarray, "3 3"],
    camera_from_world: Float[np.ndarray, "4 4"],
) -> Float[np.ndarray, "height width 3"]:
    """The world point of every pixel. Unknown depth gives the camera's centre."""
    points = unproject(pixel_centres(*depth.shape), depth, intrinsics)
    return transform_points(invert(camera_from_world), points)
