"""Seeded Gaussians, and their projection and compositing for every pixel, without tiles."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from clipset.cameras import centres, pinhole, rigid, transform_points
from models.cache3d.camera import Camera
from models.cache3d.gaussians import Gaussians


def random_gaussians(seed, count, degree):
    """From specks to blots wider than the frame, some behind the cameras or beside their view."""
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(count, 3, 3)) * 10 ** rng.uniform(-2.5, -0.3, (count, 1, 1))
    arrays = (
        rng.normal((0, 0, 2), 1.5, (count, 3)),
        axes @ axes.swapaxes(1, 2),
        rng.uniform(-0.1, 1.2, count).clip(0, 1),
        rng.normal(0, 0.5, (count, 3, (degree + 1) ** 2)),
    )
    return Gaussians(*(torch.tensor(each, dtype=torch.float32) for each in arrays))


def random_camera(seed, height, width):
    rng = np.random.default_rng([seed, 1])
    pose = rigid(Rotation.from_rotvec(rng.normal(0, 0.3, 3)).as_matrix(), rng.normal(0, 0.3, 3))
    return Camera(
        pose, pinhole(*rng.uniform((0.6, 0.6, 0.4, 0.4), (1.2, 1.2, 0.6, 0.6))), height, width
    )


def harmonics(directions, degree):
    """The real basis, from SciPy's complex one."""
    x, y, z = directions.T
    columns = []
    for level in range(degree + 1):
        for order in range(-level, level + 1):
            value = sph_harm_y(level, abs(order), np.arccos(z), np.arctan2(y, x))
            columns.append((value.imag if order < 0 else value.real) * (2**0.5 if order else 1))
    return np.stack(columns, axis=-1)


def plain_splat(gaussians, camera_from_world, pixel_intrinsics, height, width, blur):
    """(height, width, 5): red, green, blue, depth and opacity."""
    means, covariances, opacities, coefficients = (
        each.double().numpy() for each in vars(gaussians).values()
    )
    rays = means - centres(camera_from_world)
    basis = harmonics(rays / np.linalg.norm(rays, axis=1, keepdims=True), gaussians.degree)
    colours = (0.5 + np.einsum("gck,gk->gc", coefficients, basis)).clip(0)
    focal, principal = pixel_intrinsics[[0, 1], [0, 1]], pixel_intrinsics[:2, 2]
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5
    size, in_camera = np.array([width, height]), transform_points(camera_from_world, means)
    image, transmittance = np.zeros((height, width, 5)), np.ones((height, width))
    for index in np.argsort(in_camera[:, 2]):
        if (depth := in_camera[index, 2]) < 0.01:
            continue
        centre = focal * in_camera[index, :2] / depth + principal
        near_frame = centre.clip(-0.15 * size, 1.15 * size)
        jacobian = np.column_stack([np.diag(focal), principal - near_frame]) / depth
        to_image = jacobian @ camera_from_world[:3, :3]
        conic = np.linalg.inv(to_image @ covariances[index] @ to_image.T + blur * np.eye(2))
        offsets = pixels - centre
        alpha = opacities[index] * np.exp(-0.5 * ((offsets @ conic) * offsets).sum(-1))
        alpha = alpha.clip(max=0.999) * (alpha >= 1 / 255)
        image += (transmittance * alpha)[..., None] * [*colours[index], depth, 1]
        transmittance *= 1 - alpha
    return image
