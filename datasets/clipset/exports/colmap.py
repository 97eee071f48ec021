"""COLMAP's text model, in the folders that Gaussian splatting trainers expect."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from clipset.cameras import in_pixels
from clipset.exports.scene import Scene, numbers_line, write_lines
from clipset.points import Cloud


def export_colmap(scene: Scene, folder: Path) -> None:
    names = scene.write_images(folder / scene.name / "images")
    model = folder / scene.name / "sparse" / "0"
    model.mkdir(parents=True)
    width, height = scene.clip.width, scene.clip.height
    intrinsics = in_pixels(scene.trajectory.intrinsics, height, width)
    parameters = intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    lenses, lens_of_view = np.unique(parameters, axis=0, return_inverse=True)
    cloud = scene.cloud()
    views = np.searchsorted(scene.numbers, cloud.frame)
    first_points = np.searchsorted(views, range(len(names) + 1))

    cameras = [
        f"{camera_id} PINHOLE {numbers_line(width, height, *lens)}"
        for camera_id, lens in enumerate(lenses, 1)
    ]
    images, pixels = [], (cloud.image_points * (width, height)).tolist()
    for view, camera_from_world in enumerate(scene.trajectory.camera_from_world):
        x, y, z, w = Rotation.from_matrix(camera_from_world[:3, :3]).as_quat()
        pose = numbers_line(w, x, y, z, *camera_from_world[:3, 3])
        images.append(f"{view + 1} {pose} {lens_of_view[view] + 1} {names[view]}")
        own = range(first_points[view], first_points[view + 1])
        images.append(" ".join(f"{pixels[i][0]:.3f} {pixels[i][1]:.3f} {i + 1}" for i in own))
    write_lines(model / "cameras.txt", cameras)
    write_lines(model / "images.txt", images)
    write_lines(model / "points3D.txt", _point_lines(cloud, views, first_points))


def _point_lines(cloud: Cloud, views: np.ndarray, first_points: np.ndarray) -> list[str]:
    """Id, position, colour, error, and a track of one: the image and the place among its points."""
    numbers = np.arange(len(views))
    errors, places = np.zeros_like(numbers), numbers - first_points[views]
    columns = numbers + 1, cloud.points, cloud.colours, errors, views + 1, places
    return [numbers_line(*row) for row in np.column_stack(columns).tolist()]
