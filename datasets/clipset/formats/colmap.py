"""COLMAP's text model, in the folders that Gaussian splatting trainers expect."""

from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from clipset.cameras import in_pixels
from clipset.formats.interface import Format
from clipset.formats.writing.scene import Scene, decimals, format_rows, write_lines


def export_colmap(scene: Scene, folder: Path) -> None:
    names = scene.write_images(folder / scene.name / "images")
    scene.write_masks(folder / scene.name / "masks", names)
    model = folder / scene.name / "sparse" / "0"
    model.mkdir(parents=True)
    width, height = scene.clip.width, scene.clip.height
    intrinsics = in_pixels(scene.trajectory.intrinsics, height, width)
    parameters = intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]]
    lenses, lens_of_view = np.unique(parameters, axis=0, return_inverse=True)
    lens_ids = np.arange(len(lenses)) + 1
    cameras = format_rows(f"%d PINHOLE {width} {height} {decimals(4)}", lens_ids, lenses)
    write_lines(model / "cameras.txt", cameras)

    cloud = scene.cloud()
    views = np.searchsorted(scene.numbers, cloud.frame)
    first_points = np.searchsorted(views, range(len(names) + 1))
    pixels, point_ids = cloud.image_points * (width, height), np.arange(len(views)) + 1
    observations = (
        " ".join(format_rows("%.3f %.3f %d", pixels[start:end], point_ids[start:end]))
        for start, end in pairwise(first_points)
    )
    images = _image_lines(scene.trajectory.camera_from_world, lens_ids[lens_of_view], names)
    write_lines(model / "images.txt", chain.from_iterable(zip(images, observations, strict=True)))

    # Id, position, colour, error, and a track of one: the image and the place among its points.
    places = point_ids - 1 - first_points[views]
    columns = point_ids, cloud.points, cloud.colours, views + 1, places
    write_lines(model / "points3D.txt", format_rows(f"%d {decimals(3)} %d %d %d 0 %d %d", *columns))


def _image_lines(
    camera_from_world: np.ndarray, lens_ids: np.ndarray, names: list[str]
) -> Iterator[str]:
    quaternions = Rotation.from_matrix(camera_from_world[:, :3, :3]).as_quat(scalar_first=True)
    columns = quaternions, camera_from_world[:, :3, 3], lens_ids, np.array(names)
    return format_rows(f"%d {decimals(7)} %d %s", np.arange(len(names)) + 1, *columns)


FORMAT = Format(write_clip=export_colmap, has_depth=True)
