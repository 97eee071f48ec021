"""Pose arithmetic, projection and rays, in float64 and OpenCV axes: x right, y down, z forward.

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
    """Builds the 4x4 transforms x -> rotation @ x + translation."""
    transform = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    transform[..., :3, :3] = rotation
    transform[..., :3, 3] = translation
    transform[..., 3, 3] = 1.0
    return transform


def invert(a_from_b: Transforms) -> Transforms:
    """Returns `b_from_a`, for transforms that are rigid."""
    rotation = np.swapaxes(a_from_b[..., :3, :3], -1, -2).astype(np.float64)
    return rigid(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def centres(camera_from_world: Transforms) -> Float[np.ndarray, "*batch 3"]:
    """Returns where the cameras stand in the world, which is not their translation column."""
    return invert(camera_from_world)[..., :3, 3]


def position_rounding(positions: Float[np.ndarray, "*batch 3"]) -> float:
    """Returns how far apart rounding alone may put camera centres that are in one place."""
    reach = float(np.abs(positions).max())
    # Subtracting the first camera leaves a tripod at the origin with its former rounding.
    return FILE_ROUNDING * min(reach, _LOCAL_REACH) + FLOAT64_ROUNDING * max(reach, _LOCAL_REACH)


def relative_to_first(
    camera_from_world: Float[np.ndarray, "frame 4 4"],
) -> Float[np.ndarray, "frame 4 4"]:
    """Returns the same path in a world whose origin and axes are the first camera's."""
    return camera_from_world @ invert(camera_from_world[0])


def scale_world(camera_from_world: Transforms, factor: float) -> Transforms:
    """Returns the same cameras in a world where every length is `factor` times as great."""
    return rigid(camera_from_world[..., :3, :3], camera_from_world[..., :3, 3] * factor)


def arc_length(positions: Float[np.ndarray, "frame 3"]) -> float:
    """Returns the length of the polyline through `positions`, in their unit."""
    return float(np.linalg.norm(np.diff(positions, axis=0), axis=-1).sum())


def rotation_angle(rotation: Rotations) -> Float[np.ndarray, "*batch"]:
    """Returns the angle in radians. Unlike the arccosine of the trace, it is accurate near zero."""
    skew = rotation - np.swapaxes(rotation, -1, -2)
    sine = np.linalg.norm(skew, axis=(-2, -1)) / np.sqrt(8.0)
    return np.arctan2(sine, (np.trace(rotation, axis1=-2, axis2=-1) - 1.0) / 2.0)


def rotation_vector(rotation: Rotations) -> Float[np.ndarray, "*batch 3"]:
    """Returns the axis times the angle. Of a half turn, only the vector's length can be trusted."""
    axis = rotation[..., [2, 0, 1], [1, 2, 0]] - rotation[..., [1, 2, 0], [2, 0, 1]]
    is_symmetric = ~axis.any(axis=-1, keepdims=True)
    axis = np.where(is_symmetric, np.diagonal(rotation, axis1=-2, axis2=-1) + 1, axis)
    return axis * (rotation_angle(rotation) / np.linalg.norm(axis, axis=-1))[..., None]


def nearest_rotation(matrix: Float[np.ndarray, "*batch 3 3"]) -> Rotations:
    """Returns the rotation closest to `matrix` in the Frobenius norm."""
    left, _, right = np.linalg.svd(np.asarray(matrix, np.float64))
    left[..., :, 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def transform_points(a_from_b: Transforms, points_in_b: Points) -> Points:
    """Returns the points in frame `a`."""
    return points_in_b @ np.swapaxes(a_from_b[..., :3, :3], -1, -2) + a_from_b[..., None, :3, 3]


def pinhole(
    fx: float | np.ndarray,
    fy: float | np.ndarray,
    cx: float | np.ndarray = 0.5,
    cy: float | np.ndarray = 0.5,
) -> Intrinsics:
    """Builds intrinsics from `fx` and `cx` in image widths, and `fy` and `cy` in image heights."""
    intrinsics = np.zeros((*np.broadcast(fx, fy, cx, cy).shape, 3, 3))
    intrinsics[..., 0, 0], intrinsics[..., 1, 1] = fx, fy
    intrinsics[..., 0, 2], intrinsics[..., 1, 2] = cx, cy
    intrinsics[..., 2, 2] = 1.0
    return intrinsics


def in_pixels(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """Returns intrinsics in pixels, as COLMAP has them: the first pixel's centre is (0.5, 0.5)."""
    return intrinsics * np.array([[width], [height], [1.0]])


def pixel_centres(height: int, width: int) -> Float[np.ndarray, "height width 2"]:
    """Returns the image point of every pixel: x runs right and y down, each from 0 to 1."""
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return np.stack([x, y], axis=-1)


def projection_matrix(
    camera_from_world: Transforms, intrinsics: Intrinsics
) -> Float[np.ndarray, "*batch 3 4"]:
    """Returns K [R | t], which takes a homogeneous world point to (x, y, 1) times its depth."""
    return intrinsics @ camera_from_world[..., :3, :]


def ray_matrix(camera_from_world: Transforms, intrinsics: Intrinsics) -> np.ndarray:
    """Returns the 3x3 matrix that takes (x, y, 1) to its `ray_directions`, for use on a GPU."""
    return invert(camera_from_world)[..., :3, :3] @ np.linalg.inv(intrinsics)


def project(points_in_camera: Points, intrinsics: Intrinsics) -> ImagePoints:
    """Returns the image points (x, y). Those of points with z <= 0 mean nothing."""
    homogeneous = points_in_camera @ np.swapaxes(intrinsics, -1, -2)
    with np.errstate(divide="ignore", invalid="ignore"):
        return homogeneous[..., :2] / homogeneous[..., 2:]


def unproject(
    image_points: ImagePoints, depth: Float[np.ndarray, "*batch point"], intrinsics: Intrinsics
) -> Points:
    """Returns points in the camera's frame that lie `depth` along its optical axis."""
    focal = np.diagonal(intrinsics, axis1=-2, axis2=-1)[..., None, :2]
    slopes = (image_points - intrinsics[..., None, :2, 2]) / focal
    return np.concatenate([slopes, np.ones_like(slopes[..., :1])], axis=-1) * depth[..., None]


def ray_directions(
    image_points: ImagePoints, intrinsics: Intrinsics, camera_from_world: Transforms
) -> Points:
    """Returns the rays through the image points in the world's axes, each reaching depth 1."""
    in_camera = unproject(image_points, np.ones(image_points.shape[-2]), intrinsics)
    return in_camera @ camera_from_world[..., :3, :3]


def unproject_to_world(
    points: ImagePoints, depth: np.ndarray, intrinsics: Intrinsics, camera_from_world: Transforms
) -> Points:
    """Returns the world points that lie behind image `points`, `depth` along the optical axis."""
    return transform_points(invert(camera_from_world), unproject(points, depth, intrinsics))


def depth_to_world(
    depth: Float[np.ndarray, "height width"],
    intrinsics: Float[np.ndarray, "3 3"],
    camera_from_world: Float[np.ndarray, "4 4"],
) -> Float[np.ndarray, "height width 3"]:
    """Returns the world point of every pixel. Unknown depth, which is 0, gives the camera's centre.

    Example:
        points = depth_to_world(clip.depth(0), clip.intrinsics[0], clip.camera_from_world[0])
    """
    return unproject_to_world(pixel_centres(*depth.shape), depth, intrinsics, camera_from_world)
