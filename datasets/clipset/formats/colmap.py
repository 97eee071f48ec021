"""COLMAP projects: read wherever the model lies, written as splatting trainers expect."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from clipset.cameras import in_pixels
from clipset.formats.colmap_model import MARKERS, read_model
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.collection import photographs
from clipset.formats.reading.scene_files import DOWNSCALED, companions
from clipset.formats.reading.views import ImageFolder, ImageScene, SceneImages, Views
from clipset.formats.writing.scene import Scene, decimals, format_rows, write_lines
from clipset.store.storage import Location

_IMAGE_FOLDERS = (
    *(f"images{end}" for end in DOWNSCALED),
    *("input", "rgb", "color", "frames", "image", "imgs"),
)
# The folders that may lie between a project's and its model's.
_MODEL_FOLDER = re.compile(r"\d+|.*(sparse|colmap|distorted|sfm|model|te?xt).*", re.IGNORECASE)
_MAX_DEPTH = 3


class ColmapScene(ImageScene):
    __slots__ = ()
    layout = "COLMAP"


def find_projects(found: Found) -> Iterator[Source]:
    """A source for each model. A project has several where COLMAP could not join its images."""
    if not (models := _models(found)):
        return
    within: dict[Location, list[Location]] = defaultdict(list)
    for folder in found.image_folders:
        for place in _upwards(folder, found):
            within[place].append(folder)
    projects: dict[Location, list[tuple[Location, Location]]] = defaultdict(list)
    for model in models:
        if pair := _project_and_images(model, within, found):
            projects[pair[0]].append((model, pair[1]))
        else:
            found.pass_over(model, "a COLMAP model with no folder of images in its project")
    claimed = [file for files in models.values() for file in files]
    for project, parts in projects.items():
        if any(
            place.name == "dense" and place.parent in projects for place in _upwards(project, found)
        ):
            continue  # The same images, undistorted.
        (first, images), clip_id = parts[0], found.id_of(project)
        folders = tuple(
            ImageFolder(each, "/".join(each.parts[len(images.parts) :]), found.image_folders[each])
            for each in ([images] if images == project else within[images])
        )
        claimed += [*companions(project), *([] if images == project else [images])]
        for model, _ in parts:
            is_further = first.name.isdecimal() and model.name.isdecimal() and model != first
            if model == first or (is_further and model.parent == first.parent):
                cameras, poses = models[model]
                media = SceneImages(project, poses, folders, _read_views)
                name = f"{clip_id}/{model.name}" if is_further else clip_id
                yield ColmapScene(name, found.top, media, poses, side_files=(cameras,))
    found.claim(claimed)


def _models(found: Found) -> dict[Location, tuple[Location, Location]]:
    """By folder, the files of cameras and images. COLMAP prefers the binary ones too."""
    files: dict[Location, dict[str, Location]] = defaultdict(dict)
    for file in found.marked(MARKERS):
        files[file.parent][file.name.lower()] = file
    return {
        folder: (named[f"cameras.{kind}"], named[f"images.{kind}"])
        for folder, named in files.items()
        for kind in ("txt", "bin")
        if {f"cameras.{kind}", f"images.{kind}"} <= named.keys()
    }


def _upwards(folder: Location, found: Found) -> Iterator[Location]:
    for _ in range(min(_MAX_DEPTH, len(folder.parts) - len(found.top.parts)) + 1):
        yield folder
        folder = folder.parent


def _project_and_images(
    model: Location, within: dict[Location, list[Location]], found: Found
) -> tuple[Location, Location] | None:
    for project in _upwards(model, found):
        # Splatting trainers keep the model of the images as they came in distorted/.
        is_raw = "distorted" in model.parts[len(project.parts) :]
        for name in ("input",) if is_raw else _IMAGE_FOLDERS:
            if project / name in within:
                return project, project / name
        if project != model and not _MODEL_FOLDER.fullmatch(project.name):
            break
    others = {f for f in within.get(project, ()) if f.parent == project} - {*companions(project)}
    if len(others) == 1:
        return project, others.pop()
    return (project, project) if project in found.image_folders else None


def _read_views(scene: SceneImages) -> Views:
    return photographs(scene, read_model(scene.index), has_all=True)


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


FORMAT = Format(find=find_projects, markers=MARKERS, write_clip=export_colmap, has_depth=True)
