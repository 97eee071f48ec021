"""A TUM RGB-D sequence: lists of colour and depth images, and a trajectory at its own rate."""

import math
import posixpath
import re
from collections.abc import Iterator

import numpy as np

from clipset.errors import InputError
from clipset.formats.calibration_file import read_calibration
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import Camera, opencv_camera
from clipset.formats.reading.scene_files import files_of
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.reading.views import ImageFolder, ImageScene, SceneImages, View, Views
from clipset.formats.trajectories import read_poses
from clipset.formats.trajectories.frames import poses_at
from clipset.formats.trajectories.pose_list import nearest_times
from clipset.store.storage import Location
from clipset.support.text import numbered_lines, read_text

COLOUR, DEPTH, POSES, CALIBRATION = "rgb.txt", "depth.txt", "groundtruth.txt", "calibration.txt"
DEPTH_STEPS_PER_METRE = 5000
# The benchmark's own limit for pairing colour with depth.
MAX_DEPTH_DELAY_S = 0.02
# The published fx fy cx cy and OpenCV coefficients of the three Kinects, at 640x480.
_KINECTS = {
    "1": ((517.3, 516.5, 318.6, 255.3), (0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "2": ((520.9, 521.0, 325.1, 249.7), (0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "3": ((535.4, 539.2, 320.1, 247.6), ()),
}


class TumScene(ImageScene):
    __slots__ = ()
    layout = "TUM RGB-D"


def find_sequences(found: Found) -> Iterator[Source]:
    claimed = []
    for index in found.marked({COLOUR}):
        scene, images = index.parent, index.parent / "rgb"
        if images not in found.image_folders:
            continue
        files = {file.name.lower(): file for file in files_of(scene)}
        folders = (ImageFolder(images, "rgb", found.image_folders[images]),)
        yield TumScene(
            found.id_of(scene),
            found.top,
            SceneImages(scene, index, folders, _read_views),
            files.get(POSES),
            side_files=tuple(files[name] for name in (COLOUR, CALIBRATION) if name in files),
            depth_files=(files[DEPTH], files["depth"]) if {DEPTH, "depth"} <= files.keys() else (),
        )
        own = COLOUR, DEPTH, POSES, CALIBRATION, "accelerometer.txt", "rgb", "depth"
        claimed += [files[name] for name in own if name in files]
    found.claim(claimed)


def _read_views(scene: SceneImages) -> Views:
    files = {file.name.lower(): file for file in files_of(scene.path)}
    listed = _read_list(scene.index)
    images = {time: file for time, name in listed.items() if (file := scene.image_named(name))}
    if not images:
        raise InputError(f"{scene.index}: names none of the images in rgb/")
    times_us = np.array(list(images))
    seconds, poses, depth = times_us / 1e6, {}, {}
    if POSES in files:
        if (trajectory := read_poses(files[POSES])).seconds is None:
            raise InputError(f"{files[POSES]}: its poses have no times")
        poses = dict(zip(*poses_at(trajectory, seconds), strict=True))
    if DEPTH in files and (maps := _depth_maps(files[DEPTH])):
        frames, nearest = nearest_times(seconds, np.array(list(maps)) / 1e6, MAX_DEPTH_DELAY_S)
        depth = dict(zip(frames, np.array(list(maps.values()), object)[nearest], strict=True))
    camera = _camera(scene, files.get(CALIBRATION))
    return Views(
        [View(file, poses.get(n), camera, depth.get(n)) for n, file in enumerate(images.values())],
        times_us,
        is_in_metres=True,
        missing_images=len(listed) - len(images),
        sensor=SensorDepth({}, 1 / DEPTH_STEPS_PER_METRE),
    )


def _read_list(path: Location) -> dict[int, str]:
    """The names of files, by rising microseconds."""
    names: dict[int, str] = {}
    for number, line in numbered_lines(read_text(path)):
        if not (line := line.partition("#")[0].replace('"', "").strip(" \t,;")):
            continue
        try:
            time, name = re.split(r"[\s,;]+", line, maxsplit=1)
            if not 0 <= (seconds := float(time)) < math.inf or seconds * 1e6 >= 2**53:
                raise ValueError
        except ValueError:
            raise InputError(f"{path}, line {number}: expected seconds and a file's name") from None
        names.setdefault(round(seconds * 1e6), posixpath.normpath(name.replace("\\", "/")))
    return dict(sorted(names.items()))


def _depth_maps(index: Location) -> dict[int, Location]:
    there = {f"depth/{file.name}": file for file in files_of(index.parent / "depth")}
    return {time: there[name] for time, name in _read_list(index).items() if name in there}


def _camera(scene: SceneImages, calibration: Location | None) -> Camera | None:
    """ETH3D has a file for it. TUM names its Kinect in the folder's name and the list's header."""
    if calibration:
        return read_calibration(calibration).cameras[0]
    header = " ".join(line for _, line in numbered_lines(read_text(scene.index))[:3])
    if not (kinect := re.search(r"freiburg([123])", f"{header} {scene.path.name}")):
        return None
    (fx, fy, cx, cy), lens = _KINECTS[kinect[1]]
    return opencv_camera(np.array([[fx, 0, cx], [0, fy, cy]]), (640, 480), str(scene.index), lens)


FORMAT = Format(find=find_sequences, markers=frozenset({COLOUR}))
