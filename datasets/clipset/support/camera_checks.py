"""Refusing matrices in another convention, which would otherwise give a wrong picture silently."""

import numpy as np
from jaxtyping import Float

from clipset.errors import InputError

# Loose enough for matrices that were written with three decimals.
_TOLERANCE = 1e-2
# A crop can move the principal point out of the frame, but not by several frames.
_MAX_PRINCIPAL_POINT = 4


def check_cameras(
    camera_from_world: Float[np.ndarray, "camera 4 4"], intrinsics: Float[np.ndarray, "camera 3 3"]
) -> None:
    poses, lenses = camera_from_world, intrinsics
    if poses.shape[1:] != (4, 4) or lenses.shape != (len(poses), 3, 3):
        raise InputError(
            "camera_from_world and intrinsics must have shapes (N, 4, 4) and (N, 3, 3), "
            f"not {poses.shape} and {lenses.shape}"
        )
    if not (np.isfinite(poses).all() and np.isfinite(lenses).all()):
        raise InputError("camera_from_world or intrinsics holds a number that is not finite")
    rotations = poses[:, :3, :3]
    if _differs(rotations @ rotations.swapaxes(1, 2), np.eye(3)):
        raise InputError("camera_from_world must be a rotation and a translation, with no scale")
    if (np.linalg.det(rotations) < 0).any():
        raise InputError("camera_from_world is mirrored: x must point right, y down and z ahead")
    focal_lengths, principal_points = lenses[:, [0, 1], [0, 1]], lenses[:, :2, 2]
    if (focal_lengths <= 0).any() or (np.abs(principal_points) > _MAX_PRINCIPAL_POINT).any():
        raise InputError(
            "intrinsics must have positive focal lengths and be divided by width and height"
        )
    for name, matrices in {"camera_from_world": poses, "intrinsics": lenses}.items():
        if _differs(matrices[:, -1], np.eye(matrices.shape[-1])[-1]):
            raise InputError(f"{name} must end in a row of zeros and a 1; is it transposed?")


def _differs(found: np.ndarray, expected: np.ndarray) -> bool:
    return bool((np.abs(found - expected) > _TOLERANCE).any())
