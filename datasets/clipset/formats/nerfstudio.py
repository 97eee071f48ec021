"""transforms.json, as nerfstudio, DL3DV, instant-ngp and the Blender scenes have it."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from clipset.cameras import in_pixels, invert
from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.nerfstudio_cameras import OPENCV_FROM_OPENGL, camera_of, pose_of
from clipset.formats.ply import write_ply
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import Size
from clipset.formats.reading.collection import photographs
from clipset.formats.reading.scene_files import (
    DOWNSCALED,
    ArrayOrImageDepth,
    companions,
    files_of,
    image_size,
    images_in,
)
from clipset.formats.reading.views import ImageFolder, ImageScene, SceneImages, View, Views
from clipset.formats.writing.scene import Scene, write_json
from clipset.store.storage import Location
from clipset.support.text import read_json

# nerfstudio multiplies depth by 0.001. The maps are floats, as 16 bits would end at 65 units.
DEPTH_STEPS_PER_UNIT = 1000
WHOLE = "transforms.json"
PARTS = {f"transforms_{split}.json": split for split in ("train", "val", "test")}
_DEPTH_KEYS = ("depth_file_path", "depth_path")


class TransformsScene(ImageScene):
    __slots__ = ()
    layout = "transforms.json"


def find_transforms(found: Found) -> Iterator[Source]:
    files = found.marked({WHOLE, *PARTS})
    wholes = {file.parent for file in files if file.name.lower() == WHOLE}
    claimed = list(files)
    files = [file for file in files if file.name.lower() == WHOLE or file.parent not in wholes]
    answers = found.cache.read_each(named_folders, [(file,) for file in files])
    for file, answer in zip(files, answers, strict=True):
        scene, split = file.parent, PARTS.get(file.name.lower())
        clip_id = found.id_of(scene) + (f"/{split}" if split else "")
        if isinstance(answer, InputError | OSError):
            yield TransformsScene(clip_id, found.top, None, file, answer)
            claimed += companions(scene)
        elif not answer["images"]:
            found.pass_over(file, 'has no "frames" with a "file_path" and a "transform_matrix"')
        elif folders := tuple(
            filter(None, (_images(scene, name, found) for name in answer["images"]))
        ):
            media = SceneImages(scene, file, folders, _read_views)
            depth = tuple(_depth_folder(scene, name) for name in answer["depth"])
            yield TransformsScene(clip_id, found.top, media, file, depth_files=depth, split=split)
            inside = (each for each in (*depth, *(f.path for f in folders)) if each != scene)
            claimed += [*companions(scene), *inside]
        else:
            found.pass_over(file, "none of the images that it names is there")
    found.claim(claimed)


def named_folders(file: Location) -> dict[str, list[str]]:
    """Those of its images and of its depth maps."""
    frames = _frames(read_json(file))
    return {
        kind: sorted({posixpath.dirname(path) for each in frames if (path := _path(each, keys))})
        for kind, keys in {"images": ("file_path",), "depth": _DEPTH_KEYS}.items()
    }


def _frames(content: Any) -> list[dict[str, Any]]:
    """Each with the values that all share."""
    frames = content.get("frames") if isinstance(content, dict) else None
    return [
        content | frame
        for frame in (frames if isinstance(frames, list) else ())
        if isinstance(frame, dict) and "transform_matrix" in frame and _path(frame, ("file_path",))
    ]


def _path(frame: dict[str, Any], keys: tuple[str, ...]) -> str:
    """From the scene's folder. An absolute one is another machine's, and only its end counts."""
    written = next((frame[key] for key in keys if isinstance(frame.get(key), str)), "")
    path = posixpath.normpath(written.replace("\\", "/")) if written else ""
    return (
        "/".join(path.split("/")[-2:]).lstrip("/") if path[:1] == "/" or path[1:3] == ":/" else path
    )


def _below(scene: Location, path: str) -> Location:
    for part in path.split("/"):
        scene = scene.parent if part == ".." else scene / part
    return scene


def _images(scene: Location, name: str, found: Found) -> ImageFolder | None:
    """The folder of that name or, as in DL3DV, the largest of its smaller copies."""
    names = dict.fromkeys(each + end for each in (name, "images") for end in DOWNSCALED)
    places = [_below(scene, each) for each in names]
    listed = next((place for place in places if place in found.image_folders), None)
    place = listed or next(filter(images_in, places), None)
    return ImageFolder(place, name, found.image_folders.get(place)) if place else None


def _depth_folder(scene: Location, name: str) -> Location:
    places = [_below(scene, name), *(scene / f"depths{end}" for end in DOWNSCALED)]
    return next((place for place in places if place.is_dir()), places[0])


def _read_views(scene: SceneImages) -> Views:
    content = read_json(scene.index)

    @cache
    def depth_files(name: str) -> dict[str, Location]:
        return {file.name: file for file in files_of(_depth_folder(scene.path, name))}

    def full_size(name: str) -> Size:
        image = scene.image_named(name) or next(iter(scene.images.values()))
        factor = next(
            f for end, f in reversed(DOWNSCALED.items()) if image.parent.name.endswith(end)
        )
        width, height = image_size(image)
        return width * factor, height * factor

    named = []
    for frame in _frames(content):
        name, (folder, depth) = (
            _path(frame, ("file_path",)),
            posixpath.split(_path(frame, _DEPTH_KEYS)),
        )
        place = f"{scene.index}, frame {name}"
        cameras = pose_of(frame, place), camera_of(frame, partial(full_size, name), place)
        named.append(
            (name, View(scene.path, *cameras, depth_files(folder).get(depth) if depth else None))
        )
    scale = content.get("integer_depth_scale", 1 / DEPTH_STEPS_PER_UNIT)
    if not isinstance(scale, int | float) or not 0 < scale < np.inf:
        raise InputError(f"{scene.index}: integer_depth_scale is not a positive number")
    views = photographs(scene, named, has_all=scene.index.name.lower() == WHOLE)
    turns = {n: view.depth_turns for n, view in enumerate(views.views) if view.depth_turns}
    return replace(views, sensor=ArrayOrImageDepth({}, scale, is_in_metres=False, turns=turns))


def export_nerfstudio(scene: Scene, folder: Path) -> None:
    clip, folder = scene.clip, folder / scene.name
    names = scene.write_images(folder / "images")
    masks = scene.write_masks(folder / "masks", names)
    lenses = in_pixels(scene.trajectory.intrinsics, clip.height, clip.width)
    world_from_opengl = invert(scene.trajectory.camera_from_world) @ OPENCV_FROM_OPENGL
    frames: list[dict[str, object]] = []
    for view, name in enumerate(names):
        (fl_x, _, cx), (_, fl_y, cy), _ = lenses[view].tolist()
        frames.append(
            {"file_path": f"images/{name}"}
            | {"fl_x": fl_x, "fl_y": fl_y, "cx": cx, "cy": cy}
            | {"transform_matrix": world_from_opengl[view].tolist()}
        )
    for view, name in enumerate(masks):
        frames[view]["mask_path"] = f"masks/{name}"
    for view, depth in enumerate(() if "no_depth" in clip.flags else scene.depth()):
        frames[view]["depth_file_path"] = path = f"depth/{Path(names[view]).stem}.npy"
        (folder / "depth").mkdir(exist_ok=True)
        np.save(folder / path, depth * np.float32(DEPTH_STEPS_PER_UNIT))
    transforms = {"camera_model": "OPENCV", "w": clip.width, "h": clip.height, "frames": frames}
    cloud = scene.cloud()
    if len(cloud.points):
        write_ply(folder / "points.ply", cloud)
        transforms["ply_file_path"] = "points.ply"
    write_json(folder / "transforms.json", transforms)


FORMAT = Format(
    find=find_transforms,
    markers=frozenset({WHOLE, *PARTS}),
    write_clip=export_nerfstudio,
    has_depth=True,
)
